//! The command line.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use profiler_model::SampleKind;
use regex::Regex;

use crate::capture::{PerfEvent, SamplerKind};

const EXAMPLES: &str = "\
Examples:
  sudo profilerd --pid 1234 --duration 30s --name before
  sudo profilerd -o flame.svg -- ./app --flag
  sudo profilerd --name ab --repeat 10 --vary bin=./old,./new -- {bin} input
  sudo profilerd --name scale --off-cpu --vary threads=1,2,4 -- ./app -j {threads}

With a command, profilerd exits with its status. 125 is profilerd's own failure.";

/// Samples where processes spend their CPU time. Without a target, it samples every process.
#[derive(Parser, Clone, Debug)]
#[command(name = "profilerd", version, after_help = EXAMPLES)]
pub(crate) struct Flags {
    /// A running process, with its threads and descendants
    #[arg(short, long, value_delimiter = ',', help_heading = "Targets", value_parser = clap::value_parser!(u32).range(1..1 << 22))]
    pub(crate) pid: Vec<u32>,
    /// The processes in a control group and below it, now and later
    #[arg(long, value_name = "PATH", help_heading = "Targets")]
    pub(crate) cgroup: Vec<String>,
    /// The processes of a systemd unit, through its restarts
    #[arg(long, help_heading = "Targets")]
    pub(crate) unit: Vec<String>,
    /// The processes whose name matches, now and later
    #[arg(long, value_name = "REGEX", help_heading = "Targets")]
    pub(crate) comm: Vec<Regex>,
    /// A command to run, sampled from its first instruction. With another target, that is sampled
    /// in its place, while the command runs
    #[arg(last = true, help_heading = "Targets")]
    pub(crate) command: Vec<OsString>,

    /// Samples a second on each CPU [default: 97, or 19 as a service]
    #[arg(short = 'F', long, value_name = "HZ")]
    pub(crate) frequency: Option<u32>,
    /// Stop after this long: 500ms, 30s, 5m
    #[arg(short, long, value_parser = duration)]
    pub(crate) duration: Option<Duration>,
    /// The unit of time that is stored [default: 10s]
    #[arg(long, value_parser = duration)]
    pub(crate) window: Option<Duration>,
    /// How stacks are walked [default: auto]
    #[arg(long)]
    pub(crate) unwind: Option<Unwind>,
    /// Also record waiting: on locks, I/O, sleep, other threads, and for a CPU
    #[arg(long)]
    pub(crate) off_cpu: bool,
    /// Also sample allocations, and find those that stay
    #[arg(long)]
    pub(crate) memory: bool,
    /// How much of a target's CPU time that may cost; 100% probes every call [default: 1%]
    #[arg(long, value_name = "PERCENT", requires = "memory", value_parser = share)]
    pub(crate) memory_budget: Option<f64>,
    /// Also sample a perf event
    #[arg(long, value_name = "NAME", ignore_case = true)]
    pub(crate) event: Option<PerfEvent>,
    /// What takes the samples [default: bpf, or perf where that is not to be had]
    #[arg(long)]
    pub(crate) sampler: Option<SamplerKind>,
    /// Run the command this many times, labelled `run`
    #[arg(long, value_name = "N", requires = "command", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    pub(crate) repeat: Option<u32>,
    /// Run the command with each value in place of {KEY}, interleaved and labelled KEY
    #[arg(long, value_name = "KEY=A,B", requires = "command", value_parser = pair)]
    pub(crate) vary: Vec<(String, String)>,

    /// A name for the recording, which is then kept until it is deleted
    #[arg(long, help_heading = "Results")]
    pub(crate) name: Option<String>,
    /// A label for every sample
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair, help_heading = "Results")]
    pub(crate) label: Vec<(String, String)>,
    /// Label samples with this key of Go's pprof labels, or of OpenTelemetry's thread context
    #[arg(long, value_name = "KEY", value_delimiter = ',', help_heading = "Results")]
    pub(crate) request_label: Vec<String>,
    /// Label each process with the start of its command line, which may hold secrets
    #[arg(long, help_heading = "Results")]
    pub(crate) cmdline: bool,
    /// Label the processes of Kubernetes pods with their image, from the container runtime's files
    #[arg(long, help_heading = "Results")]
    pub(crate) pod_images: bool,
    /// Where recordings go [default: $PROFILERD_STORE, or ~/.local/share/profilerd]
    #[arg(long, value_name = "DIR", help_heading = "Results")]
    pub(crate) store: Option<PathBuf>,
    /// A file to write: .folded, .svg, .pb.gz, .csv, .speedscope.json, .firefox.json.gz,
    /// .cachegrind, .pgo (for Go) or .llvm.prof (for clang). %p is the process ID (one file each), %h
    /// the host, %q{VAR} a variable. With only this, nothing is stored
    #[arg(short, long, value_name = "FILE", help_heading = "Results")]
    pub(crate) output: Vec<PathBuf>,
    /// What those files show: cpu, off-cpu, wall, allocated or retained [default: all in .pb.gz; else
    /// retained, the event, wall or cpu, whichever is recorded]
    #[arg(long, requires = "output", help_heading = "Results")]
    pub(crate) kind: Option<SampleKind>,

    /// Settings in TOML, read again on SIGHUP. Flags win over them
    #[arg(long, value_name = "FILE", help_heading = "Service")]
    pub(crate) config: Option<PathBuf>,
    /// Serve Prometheus metrics and /healthz, for example on 127.0.0.1:9464
    #[arg(long, value_name = "ADDR", help_heading = "Service")]
    pub(crate) metrics: Option<SocketAddr>,
    /// Serve no metrics, whatever the configuration says
    #[arg(long, conflicts_with = "metrics", help_heading = "Service")]
    pub(crate) no_metrics: bool,
    /// Also send each window to clickhouse://HOST:PORT/DATABASE, pyroscope://HOST:PORT or
    /// otlp://HOST:PORT. +https after the scheme means TLS; ?credentials=FILE and ca=FILE may follow
    #[arg(long, value_name = "URL", help_heading = "Service")]
    pub(crate) push: Vec<String>,
    /// Show diagnostics, those of the BPF programs too
    #[arg(short, long)]
    pub(crate) verbose: bool,
    /// For the project's tests and benchmarks; not a stable interface
    #[cfg(feature = "experiments")]
    #[arg(long, hide = true)]
    pub(crate) experiment: Option<crate::capture::Experiment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Unwind {
    /// Frame pointers, with unwind tables wherever code has none
    Auto,
    /// The kernel's frame-pointer chain alone; copies no stack bytes
    Fp,
}

fn duration(text: &str) -> Result<Duration, String> {
    // In capitals, `M` would be months.
    let parsed = humantime::parse_duration(&text.trim().to_lowercase())
        .ok()
        .filter(|duration| !duration.is_zero());
    parsed.ok_or_else(|| "give a length with its unit, such as 500ms, 30s or 5m".to_owned())
}

fn share(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim().strip_suffix('%').and_then(|number| number.trim().parse().ok());
    let percent = percent.filter(|percent: &f64| (0.01..=100.0).contains(percent));
    percent.map(|percent| percent / 100.0).ok_or("give a share from 0.01% to 100%, such as 5%")
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("it needs a `=` after the key")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}
