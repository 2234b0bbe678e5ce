//! Whether a binary gives whole stacks and names.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use profiler_binary::frame_pointers::Survey;
use profiler_binary::{Elf, Section};
use profiler_report::counted;
use profiler_symbols::open_regular;

use super::finding::{Finding, Generalized, Subject};
use super::sample::Sample;
use super::symbols::{self, Origin};
use super::toolchain::Toolchain;

const START_UP_BYTES: u64 = 200;

pub(super) fn examine_path(path: &Path) -> Result<Subject> {
    let file = open_regular(path).with_context(|| {
        format!("cannot read {}; give the path of a program or a library", path.display())
    })?;
    let real_path = path.canonicalize()?;
    let findings = examine(&file, &real_path, None).with_context(|| {
        format!("cannot check {} (for a script, check its process with --pid)", path.display())
    })?;
    Ok(Subject::new(path.display().to_string(), findings))
}

/// The file lies at `path`, under the root of the process that it was found in, if any.
pub(super) fn examine(
    file: &File,
    path: &Path,
    process_root: Option<&Path>,
) -> Result<Vec<Finding>> {
    let root = process_root.unwrap_or(Path::new("/"));
    let elf = Elf::parse(file)?;
    if elf.arch.is_none() {
        return Ok(vec![Finding::fail(
            "architecture",
            "only x86-64 and aarch64 code is walked",
            "build it as 64-bit code",
        )]);
    }
    // Such a library has only data, and the compiler's start-up routines.
    let is_small = |text: &Section| text.size <= START_UP_BYTES;
    if process_root.is_some()
        && elf.section(".dynsym").is_some()
        && elf.section(".text").is_none_or(is_small)
    {
        return Ok(vec![Finding::ok("file", "it holds no code to speak of")]);
    }
    let (survey, toolchain) = (Survey::of(&elf, file)?, Toolchain::of(&elf, file));
    let is_debian = root.join("var/lib/dpkg").exists();
    let package = owning_package(path).filter(|_| is_debian);
    let origin = Origin { root, toolchain, package: package.as_deref(), is_debian };
    // A build gates on the files that it made. Nobody rebuilds a distribution's.
    let is_gate = process_root.is_none() && package.is_none();
    Ok(vec![
        frame_pointers(&survey, toolchain, is_gate),
        unwind_tables(toolchain == Toolchain::Go || Sample::of(&elf, file).has_tables(), toolchain),
        symbols::examine(&elf, file, path, &origin),
    ])
}

fn frame_pointers(survey: &Survey, toolchain: Toolchain, is_gate: bool) -> Finding {
    const CHECK: &str = "frame pointers";
    let functions = survey.kept + survey.omitted;
    if toolchain == Toolchain::Go {
        return Finding::ok(CHECK, "Go always keeps them");
    } else if functions == 0 {
        return Finding::warn(
            CHECK,
            "there is no function to judge by",
            "build it with unwind tables or symbols",
        );
    }
    let percent = 100 * survey.kept / functions;
    let share = format!("{percent}% of {} keep one", counted(functions as u64, "function"));
    let general = |found| Some(Generalized { found, percent });
    if !survey.omits_frame_pointers() {
        return Finding { general: general("kept"), ..Finding::ok(CHECK, share) };
    }
    let own_code = if survey.main_omits && survey.kept > survey.omitted {
        ", but not the program's own"
    } else {
        ""
    };
    let flag = match toolchain {
        Toolchain::Rust => {
            "put `rustflags = [\"-C\", \"force-frame-pointers=yes\"]` under `[build]` in .cargo/config.toml, or set RUSTFLAGS=\"-C force-frame-pointers=yes\""
        }
        _ => "add -fno-omit-frame-pointer to CFLAGS and CXXFLAGS",
    };
    let found = format!("{share}{own_code}; stacks are still whole, and cost more to record");
    let finding = if is_gate {
        Finding::fail(CHECK, format!("{found}. This fails so that a build can gate on it"), flag)
    } else {
        Finding::warn(CHECK, found, format!("none is needed; if you build it, {flag}"))
    };
    let general =
        general("too few functions keep one; stacks are still whole, and cost more to record");
    Finding { general, ..finding }
}

fn unwind_tables(are_present: bool, toolchain: Toolchain) -> Finding {
    let flag = if toolchain == Toolchain::Rust {
        "-C force-unwind-tables=yes"
    } else {
        "-fasynchronous-unwind-tables"
    };
    match are_present {
        true => Finding::ok("unwind tables", "present"),
        false => Finding::warn(
            "unwind tables",
            "none, so frames are worked out from its instructions, and a few stacks may be cut",
            format!("build it with {flag}"),
        ),
    }
}

/// On Debian and its kin, which may know the file from before `/lib` moved under `/usr`.
fn owning_package(path: &Path) -> Option<String> {
    let before_move = Path::new("/").join(path.strip_prefix("/usr").ok()?);
    let listed =
        Command::new("dpkg-query").arg("--search").args([path, &before_move]).output().ok()?;
    let listed = String::from_utf8_lossy(&listed.stdout);
    // The other lines tell of diversions.
    let mut owners = listed.lines().filter_map(|line| Some(line.split_once(':')?.0));
    owners.find(|owner| !owner.contains(' ')).map(str::to_owned)
}
