//! Runs the property tests of the parsers again and again, each time with another seed.
//!
//! They are those whose names start with `fuzz_`. `proptest!` takes their seed and their number of
//! cases from the environment.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

const FIRST_CASES: u64 = 128;
/// Rounds get more cases until they take this long, so that a test's set-up counts for little.
const ROUND: Duration = Duration::from_secs(10);
/// A round that goes over one of these has hung, or has allocated without bound.
const LIMITS: [&str; 2] = ["--cpu=120", "--data=2000000000"];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A part of a test's name, or of its program's
    name: Option<String>,
    /// For each test
    #[arg(long, default_value_t = 2.0)]
    minutes: f64,
}

pub(crate) fn run(shell: &Shell, options: &Options) -> Result<()> {
    let length = Duration::try_from_secs_f64(options.minutes * 60.0)?;
    let (mut tests, mut failures) = (0, 0);
    for (target, program) in programs(shell)? {
        let list = cmd!(shell, "{program} --list --format terse fuzz_").read()?;
        for test in list.lines().filter_map(|line| line.strip_suffix(": test")) {
            let name = format!("{target} {test}");
            if options.name.as_ref().is_none_or(|part| name.contains(part)) {
                println!("{name}");
                tests += 1;
                failures += u32::from(!passes(shell, &program, test, length)?);
            }
        }
    }
    ensure!(tests > 0, "no test has such a name; `git grep 'fn fuzz_'` lists them");
    ensure!(failures == 0, "{failures} of {tests} tests failed");
    Ok(())
}

/// Builds the test programs, and returns the name and the path of each.
fn programs(shell: &Shell) -> Result<Vec<(String, String)>> {
    let format = "--message-format=json-render-diagnostics";
    let messages = cmd!(shell, "cargo test --workspace --tests --no-run {format}").read()?;
    let program = |line| {
        let message: Value = serde_json::from_str(line).ok()?;
        let path = message["executable"].as_str().filter(|_| message["profile"]["test"] == true)?;
        Some((message["target"]["name"].as_str()?.to_owned(), path.to_owned()))
    };
    Ok(messages.lines().filter_map(program).collect())
}

fn passes(shell: &Shell, program: &str, test: &str, length: Duration) -> Result<bool> {
    let (began, mut cases, mut all_cases) = (Instant::now(), FIRST_CASES, 0);
    loop {
        let settings =
            [format!("PROPTEST_RNG_SEED={}", fastrand::u64(..)), format!("PROPTEST_CASES={cases}")];
        let round = cmd!(shell, "prlimit {LIMITS...} env {settings...} {program} --exact {test}");
        let (line, round_began) = (round.to_string(), Instant::now());
        let output = round.ignore_status().output()?;
        if !output.status.success() {
            let [out, errors] =
                [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
            println!("{out}{errors}  FAILED ({}). To repeat it:\n  {line}", output.status);
            return Ok(false);
        }
        all_cases += cases;
        if began.elapsed() >= length {
            println!("  passed {all_cases} cases in {:.0?}", began.elapsed());
            return Ok(true);
        }
        if round_began.elapsed() < ROUND {
            cases *= 2;
        }
    }
}
