//! Which language runtime a process has, and whether its frames can be read.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use profiler_binary::Elf;
use profiler_model::Language;
use profiler_model::reasons::Unnamed;
use profiler_runtime::{Memory, Runtime};

use super::finding::{Finding, Subject};
use super::proc;

const CHECK: &str = "functions";

/// None if it may not be opened.
struct ProcessMemory(Option<File>);

/// The runtime in a binary that the process has mapped at an address, from an offset in the file.
pub(super) fn examine(pid: u32, file: &File, (address, offset): (u64, u64)) -> Option<Subject> {
    let elf = Elf::parse(file).ok()?;
    let runtime = profiler_runtime::detect(&elf, file)?;
    let mut reader = runtime.clone().reader(address.wrapping_sub(elf.address_of(offset)?));
    let checked = reader.check(&ProcessMemory(File::open(format!("/proc/{pid}/mem")).ok()));
    let name = match &checked {
        Ok(Some(version)) => format!("{} {}", runtime.name(), version.escape_debug()),
        _ => runtime.name(),
    };
    let finding = match checked {
        Ok(_) if runtime.language().is_interpreted() => {
            Finding::ok(CHECK, "read from its memory, with lines, when profilerd samples with BPF")
        }
        Ok(_) if runtime.language() == Language::JavaScript => Finding::ok(
            CHECK,
            "read from its memory, with lines and inlined calls; those of WebAssembly need --perf-basic-prof",
        ),
        Ok(_) => Finding::ok(CHECK, "read from its memory, with lines and inlined calls"),
        Err(Unnamed::MemoryForbidden) => Finding::warn(
            CHECK,
            "you may not read its memory, where their names are",
            "run profilerd with sudo, or give it the command to start",
        ),
        Err(reason) => by_perf_map(pid, &*runtime, reason),
    };
    Some(Subject::new(name, vec![finding]))
}

fn by_perf_map(pid: u32, runtime: &dyn Runtime, reason: Unnamed) -> Finding {
    let Some(fix) = runtime.perf_map_fix() else {
        return Finding::warn(
            CHECK,
            "this version or build cannot be read, so only its native frames have names",
            "use a version that the manual lists under Language runtimes",
        );
    };
    // A process in a container names its perf map by its ID there.
    let inner_pid = proc::status(pid).and_then(|status| status.nstgid?.pop());
    let inner_pid = inner_pid.map_or(pid, i32::unsigned_abs);
    if Path::new(&format!("/proc/{pid}/root/tmp/perf-{inner_pid}.map")).is_file() {
        return Finding::ok(CHECK, "named by its perf map");
    }
    let found = match reason {
        Unnamed::NoPerfMap => "it has no perf map, so they have no names",
        _ => "this version or build cannot be read, and it has no perf map, so they have no names",
    };
    Finding::warn(CHECK, found, fix)
}

impl Memory for ProcessMemory {
    fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        self.0.as_ref()?.read_exact_at(bytes, address).ok()
    }

    fn is_forbidden(&self) -> bool {
        self.0.is_none()
    }

    fn now(&self) -> u64 {
        0
    }
}
