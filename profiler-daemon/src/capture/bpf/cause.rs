//! Tells why a thread has blocked, from the system call that it is in.

use std::num::NonZeroUsize;

use libc::c_long;
use lru::LruCache;
use profiler_common::scheduler::{Cause, state};
use profiler_model::schedule::Wait;

use crate::capture::event::ThreadState;
use crate::capture::registers;

const MOST_COUNTERS: NonZeroUsize = NonZeroUsize::new(4096).unwrap();
/// The word of a three-state mutex that has waiters, in glibc, Rust and Go alike.
const CONTENDED: u32 = 2;
/// Set in musl's mutexes and in robust ones while they have waiters.
const WAITERS: u32 = 1 << 31;
const FUTEX_LOCK_PI2: i32 = 13;
const SYS_FUTEX_WAITV: c_long = 449;
const SYS_FUTEX_WAIT: c_long = 455;
/// Calls that only x86-64 has: pause, select, poll, epoll_wait and vfork.
const OLD_CALLS: [c_long; 5] =
    if cfg!(target_arch = "x86_64") { [34, 23, 7, 232, 58] } else { [-2; 5] };

pub(super) struct Classifier {
    /// Futex words that were waited on below 2. They count rounds, and pass through 2 on the way.
    counters: LruCache<u64, ()>,
}

impl Default for Classifier {
    fn default() -> Self {
        Self { counters: LruCache::sparse(MOST_COUNTERS) }
    }
}

impl Classifier {
    pub(super) fn classify(&mut self, cause: &Cause) -> ThreadState {
        let [pause, select, poll, epoll_wait, vfork] = OLD_CALLS;
        ThreadState::Blocked(match c_long::from(cause.syscall) {
            _ if cause.state & (state::STOPPED_OR_TRACED | state::IDLE_WORKER) != 0 => Wait::Sleep,
            _ if cause.is_kernel_thread != 0 && cause.state & state::UNINTERRUPTIBLE != 0 => {
                Wait::Io
            }
            _ if cause.is_kernel_thread != 0 => Wait::Sleep,
            _ if registers::is_32_bit(cause.mode.into()) => Wait::Other,
            // A page fault waits for the disk, or for the lock of the address space.
            -1 if cause.waits_for_disk != 0 => Wait::Io,
            -1
            | libc::SYS_mmap
            | libc::SYS_munmap
            | libc::SYS_mprotect
            | libc::SYS_mremap
            | libc::SYS_madvise
            | libc::SYS_brk => Wait::Lock,
            libc::SYS_flock | libc::SYS_fcntl | libc::SYS_semop | libc::SYS_semtimedop => {
                Wait::Lock
            }
            libc::SYS_futex => return self.classify_futex(cause),
            SYS_FUTEX_WAITV | SYS_FUTEX_WAIT => Wait::Peer,
            libc::SYS_wait4 | libc::SYS_waitid | libc::SYS_clone | libc::SYS_clone3 => {
                return ThreadState::Joining;
            }
            call if call == vfork => return ThreadState::Joining,
            libc::SYS_nanosleep
            | libc::SYS_clock_nanosleep
            | libc::SYS_rt_sigsuspend
            | libc::SYS_rt_sigtimedwait
            | libc::SYS_restart_syscall => Wait::Sleep,
            call if call == pause => Wait::Sleep,
            // With no descriptors to watch.
            call if (call == select || call == libc::SYS_pselect6)
                && cause.first_argument as u32 == 0 =>
            {
                Wait::Sleep
            }
            call if (call == poll || call == libc::SYS_ppoll) && cause.second_argument == 0 => {
                Wait::Sleep
            }
            libc::SYS_pselect6
            | libc::SYS_ppoll
            | libc::SYS_epoll_pwait
            | libc::SYS_epoll_pwait2 => Wait::Poll,
            call if [select, poll, epoll_wait].contains(&call) => Wait::Poll,
            _ => Wait::Io,
        })
    }

    /// Locks and condition variables use the same call, and differ in the value that they expect.
    fn classify_futex(&mut self, cause: &Cause) -> ThreadState {
        let (word, operation, expected) =
            (cause.first_argument, cause.second_argument as i32, cause.third_argument);
        let command = operation & !(libc::FUTEX_PRIVATE_FLAG | libc::FUTEX_CLOCK_REALTIME);
        let is_shared = operation & libc::FUTEX_PRIVATE_FLAG == 0;
        ThreadState::Blocked(match expected {
            _ if matches!(command, libc::FUTEX_LOCK_PI | FUTEX_LOCK_PI2) => Wait::Lock,
            // From glibc 2.43, a join waits for the state "joinable". A shared mutex sets no bits.
            CONTENDED if is_shared && command == libc::FUTEX_WAIT_BITSET => {
                return ThreadState::Joining;
            }
            CONTENDED if !self.counters.contains(&word) => Wait::Lock,
            0 | 1 => {
                self.counters.put(word, ());
                Wait::Peer
            }
            // Rust parks a thread on -1, with a bit set; libgomp's mutex waits for it without.
            u32::MAX if command == libc::FUTEX_WAIT_BITSET => Wait::Peer,
            WAITERS.. => Wait::Lock,
            // The kernel clears a thread's ID when it ends, and wakes its joiner as if across processes.
            _ if is_shared => return ThreadState::Joining,
            _ => Wait::Peer,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_barriers_second_round_is_not_a_lock() {
        let mut classifier = Classifier::default();
        let mut wait = |word, expected| {
            classifier.classify(&Cause {
                syscall: libc::SYS_futex as i16,
                first_argument: word,
                second_argument: libc::FUTEX_PRIVATE_FLAG as u32,
                third_argument: expected,
                state: 1,
                ..Cause::default()
            })
        };
        assert_eq!(
            [0, 2, 4].map(|round| wait(0x1000, round)),
            [ThreadState::Blocked(Wait::Peer); 3]
        );
        assert_eq!(wait(0x2000, 2), ThreadState::Blocked(Wait::Lock));
    }
}
