//! A folder in which a test builds workloads and runs shell lines.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;

use crate::{Folded, Outcome, Running, Times};

pub const FRAME_POINTERS: &str = "-g -fno-omit-frame-pointer";
/// Frame pointers, and a workload that measures itself: see [`Lab::times`].
pub const TIMED: &str = "-g -fno-omit-frame-pointer -DTIMED";
const WORKLOADS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/workloads");

pub struct Lab {
    folder: TempDir,
    programs: PathBuf,
}

pub struct Recorded {
    pub stacks: Folded,
    pub stdout: String,
    pub stderr: String,
}

impl Default for Lab {
    fn default() -> Self {
        // SAFETY: the call has no preconditions.
        let user = unsafe { libc::geteuid() };
        assert_eq!(user, 0, "live tests need root; run them with `cargo xtask test`");
        Self::with_programs_in(crate::binary("profilerd").parent().unwrap())
    }
}

impl Lab {
    pub fn with_programs_in(programs: &Path) -> Self {
        let folder = tempfile::Builder::new().prefix("profilerd-").tempdir().unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        Self { folder, programs: programs.to_owned() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn folded(&self, name: &str) -> Folded {
        Folded::parse(&self.read(name))
    }

    /// What each run of a workload that was built with `TIMED` has measured, in order of their ends.
    pub fn times(&self) -> Vec<Times> {
        self.read("times").lines().map(Times::parse).collect()
    }

    /// The report of `profctl` with these arguments.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> serde_json::Value {
        serde_json::from_str(&self.run(&format!("profctl {arguments} --format json"))).unwrap()
    }

    /// A line for bash, in the folder. It finds our programs on its PATH, the workloads' sources
    /// in `$W`, and a store of its own.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new("bash");
        command.args(["-ec", line]).current_dir(&self.folder).stdin(Stdio::null());
        command
            .env("PATH", format!("{}:{}", self.programs.display(), std::env::var("PATH").unwrap()));
        command.env("W", WORKLOADS).env("PROFILERD_STORE", self.path("store"));
        command.env_remove("SUDO_UID").env_remove("DEBUGINFOD_URLS").env("NO_PROXY", "*");
        command
    }

    pub fn attempt(&self, line: &str) -> Outcome {
        Outcome::from(self.command(line).output().unwrap())
    }

    /// Returns standard output.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        self.attempt(line).expect_success(line).stdout
    }

    pub fn start(&self, line: &str) -> Running {
        Running::start(self.command(&format!("exec {line}")))
    }

    /// Returns once profilerd is sampling.
    pub fn start_profilerd(&self, arguments: &str) -> Running {
        let daemon = self.start(&format!("profilerd {arguments}"));
        daemon.wait_for("Recording ");
        daemon
    }

    /// Records a workload that says `up`, waits for a line, and says `done`, from before its work to
    /// after it. Returns what profilerd said.
    #[track_caller]
    pub fn record_between_lines(&self, flags: &str, command: &str) -> String {
        let mut workload = self.start(command);
        workload.wait_for("up\n");
        let daemon = self.start_profilerd(&format!("{flags} --pid {}", workload.pid()));
        workload.send_line();
        workload.wait_for("done\n");
        daemon.stop().stderr
    }

    /// A busy process, and a configuration that selects it.
    pub fn start_busy(&self) -> (Running, String) {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let name = format!("b{}-{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
        self.build_as(&name, "brief.c", FRAME_POINTERS);
        (
            self.start(&format!("nice ./{name} 120000")),
            format!("comm = ['^{name}$']\nwindow = '200ms'\n"),
        )
    }

    /// Compiles a workload into a program named after it.
    #[track_caller]
    pub fn build(&self, source: &str, flags: &str) {
        self.build_as(source.split('.').next().unwrap(), source, flags);
    }

    #[track_caller]
    pub fn build_as(&self, program: &str, source: &str, flags: &str) {
        let compiler = match source.rsplit('.').next().unwrap() {
            "c" => "gcc -O2 -pthread",
            "cc" => "g++ -O2",
            "rs" => "rustc -O --edition 2024",
            "go" => "go build",
            other => panic!("no compiler for .{other}"),
        };
        self.run(&format!("{compiler} {flags} -o {program} $W/{source}"));
    }

    /// Records a command at 2,999 Hz.
    #[track_caller]
    pub fn record(&self, command: &str) -> Recorded {
        self.record_with("", command)
    }

    #[track_caller]
    pub fn record_with(&self, flags: &str, command: &str) -> Recorded {
        let line = format!("profilerd -F 2999 -o out.folded {flags} -- {command}");
        let Outcome { stdout, stderr, .. } = self.attempt(&line).expect_success(&line);
        Recorded { stacks: self.folded("out.folded"), stdout, stderr }
    }
}
