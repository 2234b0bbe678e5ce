//! Servers with a planted leak amid churn and a steady cache, and what `--memory` makes of them.

use std::time::Duration;

use crate::{Folded, Lab, Running, numbers, wait_until};

/// A program in C, one in Rust, and an extension of Python.
pub const SERVERS: [&str; 3] = ["./leak-c", "./leak-rust", "/usr/bin/python3 leak.py"];
/// The size of a leaked block, and how many requests pass between two.
pub const LEAKS: [(u32, u32); 3] = [(64, 1), (1024, 10), (262_144, 1000)];

/// What a server says of itself, since its start.
pub struct Counts {
    pub leaked: f64,
    pub served: f64,
    pub asked: f64,
    /// In microseconds, if it was built with `-DSTALLS`.
    pub stalled: f64,
    pub longest_stall: f64,
}

pub struct Found {
    /// In bytes, by the server's own count.
    pub leaked: f64,
    pub retained: Folded,
}

pub fn build(lab: &Lab) {
    lab.build_as("leak-c", "leak.c", "-g");
    lab.build_as("leak-rust", "leak.rs", "-g");
    lab.build_as("leaky.so", "leaky.c", "-g -shared -fPIC -I/usr/include/python3.11");
    lab.run("cp $W/leak.py .");
}

pub fn start(lab: &Lab, server: &str, (size, between): (u32, u32), threads: u32) -> Running {
    let server = lab.start(&format!("{server} {size} {between} 0 {threads}"));
    server.wait_for("up\n");
    server
}

pub fn counts(server: &mut Running) -> Counts {
    let lines = |server: &Running| server.said().matches('\n').count();
    let before = lines(server);
    server.send_line();
    wait_until(|| server.said(), || lines(server) > before);
    let [leaked, served, asked, stalled, longest_stall] =
        numbers(server.said().lines().last().unwrap());
    Counts { leaked, served, asked, stalled, longest_stall }
}

/// Records a server of two threads as `m`.
pub fn record(lab: &Lab, server: &str, leak: (u32, u32), flags: &str, length: Duration) -> Found {
    let mut server = start(lab, server, leak, 2);
    let daemon = lab.start_profilerd(&format!("--memory {flags} --pid {} --name m", server.pid()));
    let before = counts(&mut server).leaked;
    std::thread::sleep(length);
    let leaked = counts(&mut server).leaked - before;
    daemon.stop();
    Found {
        leaked,
        retained: Folded::parse(&lab.attempt("profctl folded m --kind retained").stdout),
    }
}

impl Found {
    /// The leak's percentage of the retained bytes, and its bytes over those that were leaked.
    pub fn share_and_rate(&self) -> (f64, f64) {
        let leak = self.retained.only(|stack| stack.mentions("remember_session")).total() as f64;
        (100.0 * leak / self.retained.total().max(1) as f64, leak / self.leaked)
    }
}
