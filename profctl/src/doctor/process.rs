//! Whether a running process profiles well: each of its binaries, and its runtime.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use profiler_binary::maps::{self, Mapping};

use super::{Finding, Subject, binary};

pub(super) fn examine(pid: u32) -> Result<Vec<Subject>> {
    let folder = PathBuf::from(format!("/proc/{pid}"));
    ensure!(folder.exists(), "there is no process {pid}; find the right ID with `pgrep NAME`");
    let read = |name| {
        std::fs::read(folder.join(name)).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    };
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

    let status = read("status").unwrap_or_default();
    let inner_pid = status
        .lines()
        .find_map(|line| line.strip_prefix("NStgid:")?.split_whitespace().last())
        .map_or(pid.to_string(), str::to_owned);
    let options = read("cmdline").unwrap_or_default() + &read("environ").unwrap_or_default();
    subjects.extend(runtime(
        &subjects,
        &options,
        root.join(format!("tmp/perf-{inner_pid}.map")).is_file(),
    ));
    Ok(subjects)
}

fn access_fix() -> &'static str {
    if std::fs::metadata("/proc/self").is_ok_and(|own| own.uid() == 0) {
        "in a container, start it with --privileged"
    } else {
        "use `sudo profctl doctor`"
    }
}

fn runtime(binaries: &[Subject], options: &str, has_perf_map: bool) -> Option<Subject> {
    // `python3.12` and `libnode.so.108` count, and `node_exporter` does not.
    let maps = |wanted: &[&str]| {
        let names = binaries.iter().map(Subject::file_name);
        names.filter_map(|name| name.split('.').next()).any(|stem| wanted.contains(&stem))
    };
    let mut findings = Vec::new();
    let (name, fix) = if maps(&["libjvm"]) {
        findings.push(match options.contains("-XX:+PreserveFramePointer") {
            true => Finding::ok("frame pointers", "compiled methods keep them"),
            false => Finding::fail(
                "frame pointers",
                "compiled methods omit them, so stacks are cut or lack callers",
                "start java with -XX:+PreserveFramePointer",
            ),
        });
        (
            "The JVM",
            "run `jcmd PID Compiler.perfmap` while recording, or start java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
        )
    } else if maps(&["node", "nodejs", "libnode"]) {
        ("Node", "start node with --perf-basic-prof --interpreted-frames-native-stack")
    } else if maps(&["python3", "libpython3"]) {
        ("Python", "use Python 3.12 or later with `-X perf` or PYTHONPERFSUPPORT=1")
    } else if maps(&["libcoreclr"]) {
        (".NET", "set DOTNET_PerfMapEnabled=1")
    } else {
        return None;
    };
    findings.push(match has_perf_map {
        true => Finding::ok("perf map", "present"),
        false => {
            Finding::warn("perf map", "none, so the program's own functions have no names", fix)
        }
    });
    Some(Subject::new(name, findings))
}
