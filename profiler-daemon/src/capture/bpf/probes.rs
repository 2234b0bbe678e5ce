//! Loads the probes of `--memory`, and sets them on a process.
//!
//! They are `uprobe_multi` links, which are gone microseconds after they are closed. A probe that is a
//! perf event takes a tenth of a second to remove, and its target would stall all that while. aya
//! has such links only from a version on that needs a newer Rust, so the calls are made here.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use aya::Ebpf;
use aya::maps::{Map, MapData, RingBuf};
use aya_obj::Object;
use aya_obj::generated::{bpf_attach_type, bpf_attr, bpf_cmd, bpf_prog_type};
use profiler_common::heap::HeapEvent;

use super::load::{MISMATCH, OBJECT, take_map};
use crate::system::files::descriptor_path;

const UPROBE_MULTI: u32 = bpf_attach_type::BPF_TRACE_UPROBE_MULTI as u32;
const ON_RETURN: u32 = 1;

#[derive(Clone, Copy)]
pub(crate) enum Probe {
    Call,
    /// Set at a function's start, from where the kernel replaces its return address.
    Return,
    ReturnInstruction,
    Free,
}

/// Offsets in a file, each with its function's [`profiler_common::heap::signature`].
#[derive(Default)]
pub(crate) struct Sites {
    offsets: Vec<u64>,
    signatures: Vec<u64>,
}

/// Its probes last until it is closed, also by the end of the daemon.
pub(crate) struct Link {
    _descriptor: OwnedFd,
    /// Dropped second, so that it counts until the probes are gone.
    _count: Arc<()>,
}

pub(crate) struct Probes {
    on_call: OwnedFd,
    on_return: OwnedFd,
    on_free: OwnedFd,
    events: RingBuf<MapData>,
    /// Each link has a copy.
    links: Arc<()>,
}

impl Sites {
    /// Functions have aliases, and share their last instructions.
    pub(crate) fn add(&mut self, offset: u64, signature: u8) {
        if !self.iter().any(|site| site == (offset, signature)) {
            self.offsets.push(offset);
            self.signatures.push(signature.into());
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (u64, u8)> {
        self.offsets.iter().zip(&self.signatures).map(|(&offset, &it)| (offset, it as u8))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.offsets.is_empty()
    }
}

impl Probes {
    /// `programs` still has all its maps.
    pub(super) fn load(programs: &mut Ebpf) -> Result<Self> {
        let (object, types) = relocated_object(programs)?;
        let [on_call, on_return, on_free] =
            ["note_call", "note_return", "note_free"].map(|name| load(&object, &types, name));
        let on_free = on_free?;
        // Only a kernel that probes all threads of a process refuses this ID before the path.
        let mut site = Sites::default();
        site.add(0, 0);
        let refusal = |pid| link(&on_free, "/", &site, pid, 0).err()?.raw_os_error();
        ensure!(
            (refusal(0), refusal(u32::MAX)) == (Some(libc::EBADF), Some(libc::EINVAL)),
            "it needs Linux 6.10 or later, or 6.6.35, with CONFIG_UPROBES; `profctl top --kind resident` shows who grows without it"
        );
        let events = take_map(programs, "HEAP_EVENTS")?;
        Ok(Self {
            on_call: on_call?,
            on_return: on_return?,
            on_free,
            events,
            links: Arc::default(),
        })
    }

    pub(crate) fn attach(
        &self,
        probe: Probe,
        file: &File,
        sites: &Sites,
        pid: u32,
    ) -> io::Result<Link> {
        let (program, flags) = match probe {
            Probe::Call => (&self.on_call, 0),
            Probe::Return => (&self.on_return, ON_RETURN),
            Probe::ReturnInstruction => (&self.on_return, 0),
            Probe::Free => (&self.on_free, 0),
        };
        let descriptor = link(program, &descriptor_path(file), sites, pid, flags)?;
        Ok(Link { _descriptor: descriptor, _count: self.links.clone() })
    }

    /// Whether any link is open, or still being closed.
    pub(crate) fn has_links(&self) -> bool {
        Arc::strong_count(&self.links) > 1
    }

    pub(crate) fn readable(&self) -> BorrowedFd<'_> {
        self.events.as_fd()
    }

    pub(crate) fn next_event(&mut self) -> Option<HeapEvent> {
        bytemuck::try_pod_read_unaligned(&self.events.next()?).ok()
    }
}

/// The object's functions, made to use the maps of `programs`; and its types, in the kernel.
fn relocated_object(programs: &Ebpf) -> Result<(Object, OwnedFd)> {
    let mut object = Object::parse(OBJECT)?;
    let features = aya::features().btf().context("this kernel takes no BTF")?;
    let types = object.fixup_and_sanitize_btf(features)?.context(MISMATCH)?.to_bytes();
    let types = bpf(bpf_cmd::BPF_BTF_LOAD, |request| {
        request.__bindgen_anon_7.btf = types.as_ptr() as u64;
        request.__bindgen_anon_7.btf_size = types.len() as u32;
    })?;
    let maps = std::mem::take(&mut object.maps);
    let loaded = maps.iter().filter_map(|(name, map)| match programs.map(name)? {
        Map::Array(data) | Map::PerCpuArray(data) | Map::HashMap(data) | Map::RingBuf(data) => {
            Some((name.as_str(), data.fd().as_fd().as_raw_fd(), map))
        }
        _ => None,
    });
    let code = object.functions.keys().map(|&(section, _)| section).collect();
    object.relocate_maps(loaded, &code)?;
    object.relocate_calls(&code)?;
    Ok((object, types))
}

fn load(object: &Object, types: &OwnedFd, name: &str) -> Result<OwnedFd> {
    let program = object.programs.get(name).context(MISMATCH)?;
    let function = object.functions.get(&program.function_key()).context(MISMATCH)?;
    let functions = function.func_info.func_info_bytes();
    let mut log = vec![0_u8; if tracing::enabled!(tracing::Level::DEBUG) { 1 << 20 } else { 0 }];
    let loaded = bpf(bpf_cmd::BPF_PROG_LOAD, |request| {
        // SAFETY: the union is made of integers.
        let load = unsafe { &mut request.__bindgen_anon_3 };
        load.prog_type = bpf_prog_type::BPF_PROG_TYPE_KPROBE as u32;
        load.expected_attach_type = UPROBE_MULTI;
        load.insns = function.instructions.as_ptr() as u64;
        load.insn_cnt = function.instructions.len() as u32;
        load.license = program.license.as_ptr() as u64;
        load.prog_btf_fd = types.as_raw_fd() as u32;
        load.func_info = functions.as_ptr() as u64;
        load.func_info_cnt = function.func_info.len() as u32;
        load.func_info_rec_size = function.func_info_rec_size as u32;
        if !log.is_empty() {
            (load.log_level, load.log_buf, load.log_size) =
                (1, log.as_mut_ptr() as u64, log.len() as u32);
        }
    });
    loaded.with_context(|| String::from_utf8_lossy(&log).trim_end_matches('\0').to_owned())
}

fn link(program: &OwnedFd, path: &str, sites: &Sites, pid: u32, flags: u32) -> io::Result<OwnedFd> {
    let path = CString::new(path)?;
    bpf(bpf_cmd::BPF_LINK_CREATE, |request| {
        request.link_create.__bindgen_anon_1.prog_fd = program.as_raw_fd() as u32;
        request.link_create.attach_type = UPROBE_MULTI;
        // SAFETY: the union is made of integers.
        let probes = unsafe { &mut request.link_create.__bindgen_anon_3.uprobe_multi };
        probes.path = path.as_ptr() as u64;
        probes.offsets = sites.offsets.as_ptr() as u64;
        probes.cookies = sites.signatures.as_ptr() as u64;
        (probes.cnt, probes.flags, probes.pid) = (sites.offsets.len() as u32, flags, pid);
    })
}

/// For a command that makes a descriptor. What `fill` points to outlives the call.
fn bpf(command: bpf_cmd, fill: impl FnOnce(&mut bpf_attr)) -> io::Result<OwnedFd> {
    // SAFETY: the union is made of integers.
    let mut request: bpf_attr = unsafe { std::mem::zeroed() };
    fill(&mut request);
    // SAFETY: each pointer in the request comes with its length, and a result that is no error is a
    // new descriptor.
    unsafe {
        match libc::syscall(libc::SYS_bpf, command as u32, &raw mut request, size_of::<bpf_attr>())
        {
            ..0 => Err(io::Error::last_os_error()),
            descriptor => Ok(OwnedFd::from_raw_fd(descriptor as i32)),
        }
    }
}
