//! Whether a running process profiles well: each of its binaries, and its runtime.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use profiler_binary::maps::{self, Mapping};
use profiler_model::Language;

use super::finding::{Finding, Subject};
use super::{binary, proc};

pub(super) fn examine(pid: u32) -> Result<Vec<Subject>> {
    let folder = PathBuf::from(format!("/proc/{pid}"));
    ensure!(folder.exists(), "there is no process {pid}; find the right ID with `pgrep NAME`");
    let listed = std::fs::read(folder.join("maps"))
        .with_context(|| format!("cannot look into process {pid}; {}", access_fix()))?;
    let root = folder.join("root");
    let program = folder.join("exe").read_link().unwrap_or_default();

    let mut subjects: Vec<Subject> = Vec::new();
    for Mapping { addresses, path, .. } in maps::executable(&listed) {
        let name = path.display().to_string();
        if let Ok(below_root) = path.strip_prefix("/")
            && subjects.iter().all(|subject| subject.name != name)
        {
            let link = format!("map_files/{:x}-{:x}", addresses.start, addresses.end);
            let file = binary::open_regular(&folder.join(link))
                .or_else(|_| binary::open_regular(&root.join(below_root)));
            let unchecked = |error, fix| {
                vec![Finding::warn("file", format!("it cannot be checked: {error:#}"), fix)]
            };
            let findings = match file.map(|file| binary::examine(&file, path, Some(&root))) {
                Ok(Ok(findings)) => findings,
                Ok(Err(error)) => {
                    unchecked(error, "reinstall it, if its stacks are cut or lack names")
                }
                Err(error) => unchecked(error, access_fix()),
            };
            // The link's text ends in ` (deleted)` after an upgrade.
            let is_library = !program.to_string_lossy().starts_with(&name);
            subjects.push(Subject { name, findings, is_library });
        }
    }
    ensure!(
        !subjects.is_empty(),
        "process {pid} runs no program: it is a kernel thread, or has ended"
    );

    // A process in a container names its perf map by its ID there.
    let inner_pid = proc::status(pid).and_then(|status| status.nstgid?.pop());
    let inner_pid = inner_pid.map_or(pid, i32::unsigned_abs);
    let has_perf_map = root.join(format!("tmp/perf-{inner_pid}.map")).is_file();
    let options: String =
        ["cmdline", "environ"].iter().flat_map(|it| proc::text(pid, it)).collect();
    subjects.extend(runtime(&subjects, &options, has_perf_map));
    Ok(subjects)
}

fn access_fix() -> &'static str {
    if proc::status("self").is_some_and(|own| own.euid == 0) {
        "in a container, start it with --privileged"
    } else {
        "use `sudo profctl doctor`"
    }
}

/// `options` are the process's arguments and environment.
fn runtime(binaries: &[Subject], options: &str, has_perf_map: bool) -> Option<Subject> {
    let file_names: Vec<_> = binaries.iter().map(Subject::file_name).collect();
    let (runtime, _) = profiler_runtime::detect(&file_names)?;
    let mut findings = Vec::new();
    if runtime.language() == Language::Jvm {
        findings.push(if options.contains("-XX:+PreserveFramePointer") {
            Finding::ok("frame pointers", "compiled methods keep them")
        } else {
            Finding::fail(
                "frame pointers",
                "compiled methods omit them, so stacks are cut or lack callers",
                "start java with -XX:+PreserveFramePointer",
            )
        });
    }
    findings.push(if has_perf_map {
        Finding::ok("perf map", "present")
    } else {
        let found = "none, so the program's own functions have no names";
        Finding::warn("perf map", found, runtime.perf_map_fix())
    });
    Some(Subject::new(runtime.name(), findings))
}
