//! Predicts the names that a recording will give, by naming a sample of a binary's code.

use std::fs::File;
use std::path::Path;

use anyhow::Result;
use profiler_binary::Elf;
use profiler_symbols::{Described, LocalBinary, open_regular};

use super::finding::{Finding, Generalized};
use super::sample::Sample;
use super::toolchain::Toolchain;

const CHECK: &str = "symbols";
/// Assembly and linked-in libraries may have no debug information.
const ENOUGH_PERCENT: usize = 60;

/// Where a binary comes from, which decides how it gets its symbols.
pub(super) struct Origin<'a> {
    /// Of the process that it was found in.
    pub(super) root: &'a Path,
    pub(super) toolchain: Toolchain,
    pub(super) package: Option<&'a str>,
    pub(super) is_debian: bool,
}

pub(super) fn examine(elf: &Elf, file: &File, path: &Path, origin: &Origin) -> Finding {
    let (described, has_debug_file) = match describe(elf, file, path, origin.root) {
        Ok(described) => described,
        Err(error) => {
            return Finding::warn(CHECK, format!("they cannot be read: {error:#}"), "rebuild it");
        }
    };
    let percent = |count: usize| 100 * count / described.addresses.max(1);
    let [named, with_lines] = [described.named, described.with_lines].map(percent);
    let has_calls = with_lines >= ENOUGH_PERCENT && !described.lacks_files;
    let debug_package = origin.package.map(|name| match name {
        "libc6" => "libc6-dbg".to_owned(),
        _ => format!("{name}-dbgsym"),
    });
    let warn = |found: &str| Finding {
        debug_package: debug_package.clone(),
        ..Finding::warn(CHECK, found, fix(elf, origin, debug_package.as_deref()))
    };
    if origin.toolchain == Toolchain::Go
        && !elf.has_dwarf()
        && !has_debug_file
        && named >= ENOUGH_PERCENT
    {
        Finding::ok(CHECK, "in Go's own table, without inlined calls")
    } else if has_calls && has_debug_file {
        Finding::ok(CHECK, "in a separate debug file")
    } else if has_calls {
        Finding::ok(CHECK, "with files, lines and inlined calls")
    } else if with_lines >= ENOUGH_PERCENT {
        let fix = "put the .dwo, .dwp or dwz files of its debug information back, or beside it";
        Finding::warn(CHECK, "function names and lines, without inlined calls", fix)
    } else if named >= 95 {
        warn("function names only, without lines or inlined calls")
    } else {
        let general =
            Generalized { found: "stripped, so only part of the code has names", percent: named };
        Finding {
            general: Some(general),
            ..warn(&format!("stripped, so {named}% of its code has names"))
        }
    }
}

/// With whether there is a separate debug file.
fn describe(elf: &Elf, file: &File, path: &Path, root: &Path) -> Result<(Described, bool)> {
    let open = |candidate: &Path| {
        let roots =
            [root.join(candidate.strip_prefix("/").unwrap_or(candidate)), candidate.to_owned()];
        roots.iter().flat_map(|path| open_regular(path)).collect()
    };
    let mut binary = LocalBinary::new(file.try_clone()?, None, path, open)?;
    Ok((binary.describe(&Sample::of(elf, file).of_own_code())?, binary.has_debug_file))
}

fn fix(elf: &Elf, origin: &Origin, debug_package: Option<&str>) -> String {
    match (debug_package, origin.toolchain) {
        (Some(name), _) => install(name),
        (None, Toolchain::Rust) => {
            "set `debug = true` and `strip = false` under `[profile.release]` in Cargo.toml"
                .to_owned()
        }
        _ if !origin.is_debian && origin.root.join("usr/bin/dnf").exists() => {
            "build it with -g and do not strip it, or use `dnf debuginfo-install`".to_owned()
        }
        _ if elf.build_id.is_none() => {
            "build it with -g; if you strip it, link with -Wl,--build-id and keep a copy for `profctl --symbols`".to_owned()
        }
        _ => "build it with -g; if you strip it, keep a copy for `profctl --symbols`".to_owned(),
    }
}

pub(super) fn install(debug_packages: &str) -> String {
    format!("install {debug_packages}, or set DEBUGINFOD_URLS; either names earlier recordings too")
}
