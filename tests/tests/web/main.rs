//! `profctl serve` and its page, in headless Chromium, on stores that the real daemon recorded.

mod memory;
mod page;
mod routes;
mod windows;

use profiler_tests::{Lab, Running};

struct Server {
    _process: Running,
    /// With the token.
    url: String,
}

impl Server {
    fn start(lab: &Lab, arguments: &str) -> Self {
        Self::start_with(lab, "", arguments)
    }

    fn start_with(lab: &Lab, variables: &str, arguments: &str) -> Self {
        let process = lab.start(&format!("env {variables} profctl serve {arguments}"));
        process.wait_for("?token=");
        let url = process.said().lines().next().unwrap().to_owned();
        Self { _process: process, url }
    }
}
