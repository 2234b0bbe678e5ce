//! Whether a running process profiles well: each of its binaries, and its runtime.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use profiler_binary::Elf;
use profiler_binary::maps::{self, Mapping};
use profiler_symbols::open_regular;

use super::finding::{Finding, Subject};
use super::{binary, proc, runtime};

pub(super) fn examine(pid: u32) -> Result<Vec<Subject>> {
    let folder = PathBuf::from(format!("/proc/{pid}"));
    ensure!(folder.exists(), "there is no process {pid}; find the right ID with `pgrep NAME`");
    let listed = std::fs::read(folder.join("maps"))
        .with_context(|| format!("cannot look into process {pid}; {}", access_fix()))?;
    let root = folder.join("root");

    let mut subjects: Vec<Subject> = Vec::new();
    let mut runtimes = Vec::new();
    for Mapping { addresses, offset, path, .. } in maps::executable(&listed) {
        let name = path.display().to_string();
        if let Ok(below_root) = path.strip_prefix("/")
            && subjects.iter().all(|subject| subject.name != name)
        {
            let link = format!("map_files/{:x}-{:x}", addresses.start, addresses.end);
            let file =
                open_regular(&folder.join(link)).or_else(|_| open_regular(&root.join(below_root)));
            let start = (addresses.start, offset);
            runtimes.extend(file.as_ref().ok().and_then(|file| runtime::examine(pid, file, start)));
            // The process's `exe` would be `ld.so`, if it was run through that.
            let is_library =
                !file.as_ref().is_ok_and(|it| Elf::parse(it).is_ok_and(|elf| elf.is_program));
            let unchecked = |error, fix| {
                vec![Finding::warn("file", format!("it cannot be checked: {error:#}"), fix)]
            };
            let findings = match file
                .map_err(anyhow::Error::from)
                .map(|file| binary::examine(&file, path, Some(&root)))
            {
                Ok(Ok(findings)) => findings,
                Ok(Err(error)) => {
                    unchecked(error, "reinstall it, if its stacks are cut or lack names")
                }
                Err(error) => unchecked(error, access_fix()),
            };
            subjects.push(Subject { name, findings, is_library });
        }
    }
    ensure!(
        !subjects.is_empty(),
        "process {pid} runs no program: it is a kernel thread, or has ended"
    );

    subjects.append(&mut runtimes);
    Ok(subjects)
}

fn access_fix() -> &'static str {
    if proc::status("self").is_some_and(|own| own.euid == 0) {
        "in a container, start it with --privileged"
    } else {
        "use `sudo profctl doctor`"
    }
}
