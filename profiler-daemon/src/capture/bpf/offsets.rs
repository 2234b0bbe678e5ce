//! Finds in the running kernel's BTF where it keeps the members that the BPF programs read.

use std::fs::File;

use anyhow::{Context, Result};
use btf_rs::{Backend, Btf, Member, Struct, Type};
use profiler_binary::Arch;
use profiler_common::KernelOffsets;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::capture::registers::HOST_ARCH;
use crate::system::files::descriptor_path;

const KERNEL_BTF: &str = "/sys/kernel/btf/vmlinux";

pub(super) struct KernelTypes(Btf);

impl KernelTypes {
    /// The mapped backend parses only what it is asked for.
    pub(super) fn read() -> Result<Self> {
        if let Ok(btf) = Btf::from_file_with_backend(KERNEL_BTF, Backend::Mmap) {
            return Ok(Self(btf));
        }
        // Before Linux 6.16, the file cannot be mapped.
        let mut published = File::open(KERNEL_BTF).with_context(|| {
            format!("this kernel has no BTF; BPF needs one built with CONFIG_DEBUG_INFO_BTF=y, with /sys mounted ({KERNEL_BTF})")
        })?;
        let mut copy = File::from(memfd_create("btf", MemfdFlags::CLOEXEC)?);
        std::io::copy(&mut published, &mut copy)?;
        Ok(Self(Btf::from_file_with_backend(descriptor_path(&copy), Backend::Mmap)?))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.resolve_ids_by_name(name).is_ok_and(|ids| !ids.is_empty())
    }

    pub(super) fn offsets(&self) -> Result<KernelOffsets> {
        let lacks = |what: &str| format!("this kernel's BTF lacks {what}");
        let member = |structure: &Struct, path: &str| {
            self.member(structure, path).with_context(|| lacks(path))
        };
        let bits = |structure, path| member(structure, path).map(|(bits, _)| bits);
        let bytes = |structure, path| bits(structure, path).map(|bits| bits / 8);
        // A look-up by name reads every type, so the others are reached through their members.
        let behind = |structure: &Struct, path: &str| {
            self.structure_of(&member(structure, path)?.1).with_context(|| lacks(path))
        };
        let task = self.named("task_struct").with_context(|| lacks("task_struct"))?;
        let (memory, credentials) = (behind(&task, "mm")?, behind(&task, "cred")?);
        let pid = behind(&task, "thread_pid")?;
        let upid = behind(&pid, "numbers")?;
        let namespace = behind(&upid, "ns")?;
        let memberships = behind(&task, "cgroups")?;
        let cgroup = behind(&memberships, "dfl_cgrp")?;
        let folder = behind(&cgroup, "kn")?;
        let file = behind(&memory, "exe_file")?;
        let (hierarchy, entry) = (behind(&cgroup, "root")?, behind(&file, "f_path.dentry")?);
        let thread_pointer =
            if HOST_ARCH == Arch::X86_64 { "thread.fsbase" } else { "thread.uw.tp_value" };
        Ok(KernelOffsets {
            task_pid: bytes(&task, "pid")?,
            task_tgid: bytes(&task, "tgid")?,
            task_comm: bytes(&task, "comm")?,
            task_mm: bytes(&task, "mm")?,
            task_group_leader: bytes(&task, "group_leader")?,
            task_thread_pid: bytes(&task, "thread_pid")?,
            task_thread_pointer: bytes(&task, thread_pointer)?,
            task_in_execve: bits(&task, "in_execve")?,
            task_in_iowait: bits(&task, "in_iowait")?,
            task_state: bytes(&task, "__state")?,
            task_on_cpu: bytes(&task, "on_cpu")?,
            task_cpu_time: bytes(&task, "se.sum_exec_runtime")?,
            task_blocks: bytes(&task, "nvcsw")?,
            task_preemptions: bytes(&task, "nivcsw")?,
            task_credentials: bytes(&task, "cred")?,
            credentials_uid: bytes(&credentials, "uid")?,
            task_cgroups: bytes(&task, "cgroups")?,
            cgroups_unified: bytes(&memberships, "dfl_cgrp")?,
            cgroup_root: bytes(&cgroup, "root")?,
            cgroup_root_id: bytes(&hierarchy, "hierarchy_id")?,
            cgroup_folder: bytes(&cgroup, "kn")?,
            // Linux 6.15 renamed it.
            folder_parent: bytes(&folder, "__parent").or_else(|_| bytes(&folder, "parent"))?,
            folder_name: bytes(&folder, "name")?,
            folder_id: bytes(&folder, "id")?,
            mm_start_stack: bytes(&memory, "start_stack")?,
            mm_arguments_start: bytes(&memory, "arg_start")?,
            mm_arguments_end: bytes(&memory, "arg_end")?,
            mm_environment_start: bytes(&memory, "env_start")?,
            mm_environment_end: bytes(&memory, "env_end")?,
            mm_program: bytes(&memory, "exe_file")?,
            file_entry: bytes(&file, "f_path.dentry")?,
            entry_name: bytes(&entry, "d_name.name")?,
            pid_level: bytes(&pid, "level")?,
            pid_numbers: bytes(&pid, "numbers")?,
            upid_size: upid.size() as u32,
            upid_namespace: bytes(&upid, "ns")?,
            namespace_inode: bytes(&namespace, "ns.inum")?,
        })
    }

    fn named(&self, name: &str) -> Option<Struct> {
        self.0.resolve_types_by_name(name).ok()?.into_iter().find_map(|kind| match kind {
            Type::Struct(structure) => Some(structure),
            _ => None,
        })
    }

    /// What a member is, points to, or is an array of.
    fn structure_of(&self, member: &Member) -> Option<Struct> {
        self.0.chained_type_iter(member).find_map(|kind| match kind {
            Type::Struct(structure) | Type::Union(structure) => Some(structure),
            Type::Fwd(declared) => self.named(&self.0.resolve_name(&declared).ok()?),
            _ => None,
        })
    }

    /// With its offset in bits. It may lie inside anonymous structures and unions.
    fn member(&self, structure: &Struct, path: &str) -> Option<(u32, Member)> {
        let (first, rest) = path.split_once('.').unwrap_or((path, ""));
        structure.members.iter().find_map(|member| {
            let inner_path = match self.0.resolve_name(member).unwrap_or_default().as_str() {
                "" => path,
                name if name != first => return None,
                _ if rest.is_empty() => return Some((member.bit_offset(), member.clone())),
                _ => rest,
            };
            let (bits, inner) = self.member(&self.structure_of(member)?, inner_path)?;
            Some((member.bit_offset() + bits, inner))
        })
    }
}
