//! Corrects the reason of a wait, which the system call gave, by the functions on its stack.

use profiler_model::schedule::Wait;
use profiler_model::{Language, Profile, StackId};

/// Locks that wait as condition variables do, and are known by these parts of a name alone.
const LOCK_FUNCTIONS: [&str; 14] = [
    "pthread_mutex_",
    "pthread_rwlock_",
    "lock_contended",
    "::read_contended",
    "::write_contended",
    "::lock_slow",
    "::lock_exclusive_slow",
    "::lock_shared_slow",
    "Mutex::LockSlow",
    "ObjectMonitor::enter",
    "runtime.lock2",
    "take_gil",
    "LWLockAcquire",
    "LWLockWaitForVar",
];
/// PostgreSQL waits for everything in `epoll`. These are the functions that say what for.
const POLLING_FUNCTIONS: [(&str, Wait); 6] = [
    ("ProcSleep", Wait::Lock),
    ("LockAcquireExtended", Wait::Lock),
    ("LockBufferForCleanup", Wait::Lock),
    ("ConditionVariableTimedSleep", Wait::Peer),
    ("pg_sleep", Wait::Sleep),
    ("SyncRepWaitForLSN", Wait::Io),
];

/// Functions further out than this may hold a lock, and wait for none.
const MOST_WAITING_FRAMES: usize = 16;

pub(super) fn reason_by_stack(profile: &Profile, stack: StackId, by_call: Wait) -> Wait {
    let frames = || profile.frames_from_leaf(stack);
    let mut waiting_functions = frames()
        .filter(|&frame| profile.function(frame).language != Language::Kernel)
        .take(MOST_WAITING_FRAMES)
        .map(|frame| profile.function_name(frame));
    // A call that a signal or a debugger interrupted goes on under another number.
    let is_restarted_poll = by_call == Wait::Sleep
        && frames().any(|frame| profile.function_name(frame) == "do_restart_poll");
    match by_call {
        _ if by_call == Wait::Poll || is_restarted_poll => {
            waiting_functions.find_map(reason_for_polling).unwrap_or(Wait::Poll)
        }
        Wait::Peer if waiting_functions.any(is_lock) => Wait::Lock,
        Wait::Lock if is_condition_of_musl(profile, stack) => Wait::Peer,
        _ => by_call,
    }
}

fn is_lock(function: &str) -> bool {
    LOCK_FUNCTIONS.iter().any(|part| function.contains(part))
}

fn reason_for_polling(function: &str) -> Option<Wait> {
    POLLING_FUNCTIONS.iter().find(|(known, _)| *known == function).map(|&(_, reason)| reason)
}

/// musl's condition variables and joins expect the value that marks a contended lock elsewhere.
fn is_condition_of_musl(profile: &Profile, stack: StackId) -> bool {
    profile.frames_from_leaf(stack).any(|frame| {
        let name = profile.function_name(frame);
        profile.module_name(profile.function(frame).module).starts_with("ld-musl")
            && (name.contains("pthread_cond_") || name.contains("join"))
    })
}
