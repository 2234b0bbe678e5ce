//! The collector's thread.

use std::io;

use super::collector::Collector;
use crate::system::mailbox::{Client, mailbox};
use crate::system::threads;
use crate::system::waker::{Sleeper, Waker};

pub(crate) fn spawn(mut collector: Collector, waker: Waker) -> io::Result<Client<Collector>> {
    let sleeper = Sleeper::new(&waker, collector.backlog())?;
    let (client, mailbox) = mailbox(waker);
    threads::spawn_urgent("collector", move || {
        while mailbox.serve(&mut collector) {
            sleeper.sleep(collector.work());
        }
    })?;
    Ok(client)
}
