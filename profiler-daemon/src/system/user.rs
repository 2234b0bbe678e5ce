//! The user who ran `sudo profilerd`, in whose name commands run and files are written.

use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::process::{Gid, Uid};
use rustix::thread;

use super::linux::LINUX;

#[derive(Clone, Debug)]
pub(crate) struct User {
    uid: Uid,
    gid: Gid,
    groups: Vec<Gid>,
    pub(crate) name: String,
    pub(crate) home: Option<PathBuf>,
}

impl User {
    pub(crate) fn behind_sudo() -> Option<Self> {
        let uid = profiler_store::sudo_uid()?;
        let gid = std::env::var("SUDO_GID").ok().and_then(|gid| gid.parse().ok());
        // Without an account, as when a directory is down, the numbers still keep the command from root.
        let account = nix::unistd::User::from_uid(uid.into()).ok().flatten();
        let gid = gid
            .filter(|&gid| gid != u32::MAX)
            .or(account.as_ref().map(|it| it.gid.as_raw()))
            .unwrap_or(uid);
        let (name, home) = account.map_or((uid.to_string(), None), |it| (it.name, Some(it.dir)));
        let groups = CString::new(name.clone())
            .ok()
            .and_then(|name| nix::unistd::getgrouplist(&name, gid.into()).ok());
        let groups =
            groups.into_iter().flatten().map(|group| Gid::from_raw(group.as_raw())).collect();
        Some(Self { uid: Uid::from_raw(uid), gid: Gid::from_raw(gid), groups, name, home })
    }

    pub(crate) fn home_or_own(user: Option<&Self>) -> Option<PathBuf> {
        user.map_or_else(std::env::home_dir, |user| user.home.clone())
    }

    /// Does nothing without a user.
    pub(crate) fn act_as(user: Option<&Self>) -> io::Result<()> {
        user.map_or(Ok(()), Self::act_as_on_this_thread)
    }

    /// For good. The kernel keeps credentials by thread, so the others stay root.
    /// It makes system calls only, and may be used between `fork` and `exec`.
    fn act_as_on_this_thread(&self) -> io::Result<()> {
        thread::set_thread_groups(&self.groups)?;
        thread::set_thread_res_gid(self.gid, self.gid, self.gid)?;
        Ok(thread::set_thread_res_uid(self.uid, self.uid, self.uid)?)
    }

    /// The user's PATH, which sudo has replaced. The sudo process still has it as it was.
    pub(crate) fn search_path(&self) -> Option<OsString> {
        let ancestors =
            std::iter::successors(LINUX.parent(std::process::id()), |&pid| LINUX.parent(pid));
        let sudo =
            ancestors.take(8).find(|&pid| LINUX.name(pid).is_some_and(|name| name == "sudo"))?;
        let environment = std::fs::read(format!("/proc/{sudo}/environ")).ok()?;
        let path = environment
            .split(|&byte| byte == 0)
            .find_map(|variable| variable.strip_prefix(b"PATH="))?;
        Some(OsStr::from_bytes(path).to_owned())
    }
}
