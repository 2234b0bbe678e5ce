//! Starts the daemon's threads.

use std::io;
use std::thread::{Builder, JoinHandle};

pub(crate) fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    Builder::new().name(name.to_owned()).spawn(work)
}

/// For threads that do little, but lose data when a busy host keeps them waiting.
pub(crate) fn spawn_urgent<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    spawn(name, || {
        // Without the privilege, it runs at the usual priority.
        let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), -10);
        work()
    })
}

/// A panic ends the process before it gets here.
pub(crate) fn join<T>(thread: JoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
