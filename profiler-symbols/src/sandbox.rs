//! Gives up everything that naming an address does not take.

use std::collections::BTreeMap;

use anyhow::Result;
use rustix::process::{Gid, Resource, Rlimit, Uid, getrlimit, setrlimit};
use rustix::thread::{self, CapabilitySet, CapabilitySets};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::scratch;

const NOBODY: u32 = 65_534;
/// On the heap. Mapped files do not count.
const MAX_MEMORY: u64 = 4 << 30;
/// The largest file that is copied because the child may not open it again.
pub(crate) const MAX_COPY_BYTES: u64 = 1 << 30;

pub(crate) fn enter() -> Result<()> {
    thread::set_name(c"profilerd-syms")?;
    for (resource, most) in
        [(Resource::Data, MAX_MEMORY), (Resource::Fsize, scratch::MOST_BYTES), (Resource::Core, 0)]
    {
        let most = Some(getrlimit(resource).maximum.map_or(most, |allowed| allowed.min(most)));
        setrlimit(resource, Rlimit { current: most, maximum: most })?;
    }
    // When memory runs out, the child should go before the daemon and before what it profiles.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    drop_privileges()?;
    thread::set_no_new_privs(true)?;
    Ok(seccompiler::apply_filter(&system_call_filter()?)?)
}

fn drop_privileges() -> Result<()> {
    let held = thread::capabilities(None)?.effective;
    if held.contains(CapabilitySet::SETPCAP) {
        // An old kernel does not know the newest ones.
        for capability in CapabilitySet::all() {
            let _ = thread::remove_capability_from_bounding_set(capability);
        }
    }
    if held.contains(CapabilitySet::SETUID | CapabilitySet::SETGID) {
        let (user, group) = (Uid::from_raw(NOBODY), Gid::from_raw(NOBODY));
        thread::set_thread_groups(&[])?;
        thread::set_thread_res_gid(group, group, group)?;
        thread::set_thread_res_uid(user, user, user)?;
    }
    thread::clear_ambient_capability_set()?;
    let none = CapabilitySet::empty();
    Ok(thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )?)
}

fn system_call_filter() -> Result<BpfProgram> {
    #[rustfmt::skip]
    let always = [
        libc::SYS_read, libc::SYS_pread64, libc::SYS_recvmsg, libc::SYS_recvfrom,
        libc::SYS_write, libc::SYS_sendmsg, libc::SYS_sendto, libc::SYS_close, libc::SYS_lseek,
        libc::SYS_fstat, libc::SYS_newfstatat, libc::SYS_statx, libc::SYS_readlinkat,
        #[cfg(target_arch = "x86_64")] libc::SYS_readlink,
        libc::SYS_mmap, libc::SYS_munmap, libc::SYS_mremap, libc::SYS_brk, libc::SYS_madvise,
        libc::SYS_memfd_create, libc::SYS_getrandom, libc::SYS_futex, libc::SYS_clock_gettime,
        // Rust's handler of SIGBUS resets the signal, and returns to die of it.
        libc::SYS_rt_sigaction, libc::SYS_rt_sigreturn, libc::SYS_exit_group,
    ];
    let only_if = |argument, mask: i32, value: i32| -> Result<Vec<SeccompRule>> {
        let test = SeccompCmpOp::MaskedEq(mask as u32 as u64);
        Ok(vec![SeccompRule::new(vec![SeccompCondition::new(
            argument,
            SeccompCmpArgLen::Dword,
            test,
            value as u64,
        )?])?])
    };
    let mut allowed: BTreeMap<_, _> = always.into_iter().map(|call| (call, Vec::new())).collect();
    allowed.insert(
        libc::SYS_openat,
        only_if(2, libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC, libc::O_RDONLY)?,
    );
    allowed.insert(libc::SYS_fcntl, only_if(1, -1, libc::F_GETFD)?);
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    Ok(SeccompFilter::new(
        allowed,
        refuse,
        SeccompAction::Allow,
        std::env::consts::ARCH.try_into()?,
    )?
    .try_into()?)
}
