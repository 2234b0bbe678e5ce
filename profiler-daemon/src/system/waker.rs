//! Lets a thread sleep until one of some descriptors has news, or another thread wakes it.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{EventfdFlags, Timespec, epoll, eventfd};

#[derive(Clone)]
pub(crate) struct Waker(Arc<OwnedFd>);

pub(crate) struct Sleeper(OwnedFd);

impl Waker {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(Arc::new(eventfd(0, EventfdFlags::CLOEXEC)?)))
    }

    pub(crate) fn wake(&self) {
        let _ = rustix::io::write(&self.0, &1_u64.to_ne_bytes());
    }
}

impl Sleeper {
    /// The sources are edge-triggered: nobody reads the waker, and a ring is seldom empty.
    pub(crate) fn new<'a>(
        waker: &'a Waker,
        sources: impl IntoIterator<Item = BorrowedFd<'a>>,
    ) -> io::Result<Self> {
        let events = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        for source in sources.into_iter().chain([waker.0.as_fd()]) {
            let flags = epoll::EventFlags::IN | epoll::EventFlags::ET;
            epoll::add(&events, source, epoll::EventData::new_u64(0), flags)?;
        }
        Ok(Self(events))
    }

    pub(crate) fn sleep(&self, at_most: Option<Duration>) {
        let limit = at_most.and_then(|limit| Timespec::try_from(limit).ok());
        let _ = epoll::wait(&self.0, &mut [MaybeUninit::uninit(); 4], limit.as_ref());
    }
}
