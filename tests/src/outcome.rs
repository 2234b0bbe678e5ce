//! How a process ended, and what it printed.

#[derive(Debug)]
pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn expect_success(self, what: &str) -> Self {
        assert_eq!(self.status, 0, "{what}\n{}{}", self.stdout, self.stderr);
        self
    }
}

impl From<std::process::Output> for Outcome {
    fn from(output: std::process::Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { status: output.status.code().unwrap_or(-1), stdout, stderr }
    }
}

/// The samples that profilerd's summary counts as taken, and as lost to a full buffer.
pub fn taken_and_lost(said: &str) -> (u64, u64) {
    let number_before = |words| {
        let (before, _) = said.split_once(words)?;
        before.split_whitespace().last()?.replace(',', "").parse().ok()
    };
    (number_before(" samples in").unwrap_or(0), number_before(" buffer-full").unwrap_or(0))
}
