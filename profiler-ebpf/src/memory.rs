//! Whose user memory a walk reads.

use core::ffi::c_void;

use aya_ebpf::bindings::task_struct;
use aya_ebpf::helpers::generated::{
    bpf_copy_from_user_task, bpf_get_current_task_btf, bpf_get_stack, bpf_get_task_stack,
    bpf_probe_read_user, bpf_task_pt_regs,
};
use profiler_common::recipe::is_user_address;

pub trait UserMemory: Copy {
    /// # Safety
    /// `target` has room for `len` bytes. The kernel checks the source.
    unsafe fn read(self, target: *mut u8, len: u64, address: u64) -> bool;

    /// Returns how many bytes it wrote, or a negative error.
    ///
    /// # Safety
    /// `target` has room for `len` bytes.
    unsafe fn kernel_stack(self, context: *mut c_void, target: *mut u8, len: u32) -> i64;

    /// The `struct pt_regs` with which the task last left user space.
    fn saved_registers(self) -> *const u64;

    /// 0 if it cannot be read.
    #[inline(always)]
    fn word(self, address: u64) -> u64 {
        let mut word = 0_u64;
        if is_user_address(address) {
            // SAFETY: the target is a word.
            unsafe { self.read((&raw mut word).cast(), 8, address) };
        }
        word
    }
}

/// That of the task on this CPU.
#[derive(Clone, Copy)]
pub struct Current;

/// That of a task that is not running. Only a program that may sleep can read it.
#[derive(Clone, Copy)]
pub struct Resting(pub *mut task_struct);

impl UserMemory for Current {
    #[inline(always)]
    unsafe fn read(self, target: *mut u8, len: u64, address: u64) -> bool {
        // SAFETY: the caller vouches for the target.
        unsafe { bpf_probe_read_user(target.cast(), len as u32, address as *const _) == 0 }
    }

    #[inline(always)]
    unsafe fn kernel_stack(self, context: *mut c_void, target: *mut u8, len: u32) -> i64 {
        // SAFETY: the caller vouches for the target.
        unsafe { bpf_get_stack(context, target.cast(), len, 0) }
    }

    #[inline(always)]
    fn saved_registers(self) -> *const u64 {
        // SAFETY: the second helper takes what the first returns.
        unsafe { bpf_task_pt_regs(bpf_get_current_task_btf()) as *const u64 }
    }
}

impl UserMemory for Resting {
    #[inline(always)]
    unsafe fn read(self, target: *mut u8, len: u64, address: u64) -> bool {
        // SAFETY: the caller vouches for the target, and the verifier for the task.
        unsafe {
            bpf_copy_from_user_task(target.cast(), len as u32, address as *const _, self.0, 0) == 0
        }
    }

    #[inline(always)]
    unsafe fn kernel_stack(self, _: *mut c_void, target: *mut u8, len: u32) -> i64 {
        // SAFETY: the caller vouches for the target, and the verifier for the task.
        unsafe { bpf_get_task_stack(self.0, target.cast(), len, 0) }
    }

    #[inline(always)]
    fn saved_registers(self) -> *const u64 {
        // SAFETY: the verifier vouches for the task.
        unsafe { bpf_task_pt_regs(self.0) as *const u64 }
    }
}
