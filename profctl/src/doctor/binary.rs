//! Whether a binary gives whole stacks and names.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use profiler_binary::frame_pointers::Survey;
use profiler_binary::{Elf, Source};
use profiler_report::counted;

use super::finding::{Finding, Generalized, Subject};

#[derive(Clone, Copy, PartialEq)]
enum Toolchain {
    Rust,
    Go,
    C,
}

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

/// Opening a FIFO would block.
pub(super) fn open_regular(path: &Path) -> Result<File> {
    ensure!(path.metadata()?.is_file(), "it is not a regular file");
    Ok(File::open(path)?)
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
    let (survey, toolchain) = (Survey::of(&elf, file)?, Toolchain::of(&elf, file));
    let package = owning_package(path).filter(|_| root.join("var/lib/dpkg").exists());
    let open = |candidate: &Path| {
        let roots =
            [root.join(candidate.strip_prefix("/").unwrap_or(candidate)), candidate.to_owned()];
        roots.into_iter().flat_map(|path| open_regular(&path))
    };
    let has_debug_file = elf.find_debug_file(file, path, open).is_some();
    // A build gates on the files that it made. Nobody rebuilds a distribution's.
    let is_gate = process_root.is_none() && package.is_none();
    Ok(vec![
        frame_pointers(&survey, toolchain, is_gate),
        unwind_tables(&survey, toolchain),
        symbols(&elf, has_debug_file, toolchain, package.as_deref()),
    ])
}

impl Toolchain {
    fn of(elf: &Elf, file: &impl Source) -> Self {
        let comment =
            elf.section(".comment").and_then(|section| section.read(file).ok()).unwrap_or_default();
        if elf.section(".go.buildinfo").is_some() {
            Self::Go
        } else if String::from_utf8_lossy(&comment).contains("rustc version") {
            Self::Rust
        } else {
            Self::C
        }
    }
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
    if !survey.has_unwind_tables {
        let found = format!("{share}{own_code}; its stacks are cut");
        let general = general("too few functions keep one, so stacks are cut");
        return Finding { general, ..Finding::fail(CHECK, found, flag) };
    }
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

fn unwind_tables(survey: &Survey, toolchain: Toolchain) -> Finding {
    let flag = if toolchain == Toolchain::Rust {
        "-C force-unwind-tables=yes"
    } else {
        "-fasynchronous-unwind-tables"
    };
    match survey.has_unwind_tables {
        true => Finding::ok("unwind tables", "present"),
        false => Finding::warn(
            "unwind tables",
            "none, so a leaf function may lose its caller",
            format!("build it with {flag}"),
        ),
    }
}

fn symbols(
    elf: &Elf,
    has_debug_file: bool,
    toolchain: Toolchain,
    package: Option<&str>,
) -> Finding {
    const CHECK: &str = "symbols";
    let debug_package =
        package.filter(|&name| name != "libc6").map(|name| format!("{name}-dbgsym"));
    let fix = match (&debug_package, toolchain) {
        (Some(name), _) => install(name),
        _ if package.is_some() => "sudo apt install libc6-dbg".to_owned(),
        (None, Toolchain::Rust) => "set `debug = true` and `strip = false` under `[profile.release]` in Cargo.toml".to_owned(),
        (None, _) => "build it with -g and do not strip it, or install its debug package (`dnf debuginfo-install`)".to_owned(),
    };
    let warn = |found| Finding { debug_package, ..Finding::warn(CHECK, found, fix) };
    if elf.has_dwarf() || has_debug_file {
        Finding::ok(
            CHECK,
            if has_debug_file {
                "in a separate debug file"
            } else {
                "with files, lines and inlined calls"
            },
        )
    } else if toolchain == Toolchain::Go {
        Finding::ok(CHECK, "in Go's own table, without inlined calls")
    } else if elf.section(".symtab").or(elf.section(".gnu_debugdata")).is_some() {
        warn("function names only, without lines or inlined calls")
    } else {
        warn("stripped, so only exported functions have names")
    }
}

pub(super) fn install(debug_packages: &str) -> String {
    format!("install {debug_packages} from the debug archive, or set DEBUGINFOD_URLS")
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
