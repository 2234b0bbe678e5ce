//! Builds the programs of the last release, which the tests of upgrades run beside today's.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{setup, target_dir};

const COMMIT: &str = "aea382399423247bdeb49be40982d06b99533794";
const PROGRAMS: [&str; 2] = ["profilerd", "profctl"];
/// The release's own crates, which are built without optimization to save minutes.
const CRATES: [&str; 8] = [
    "profctl",
    "profiler-binary",
    "profiler-common",
    "profiler-daemon",
    "profiler-model",
    "profiler-proto",
    "profiler-report",
    "profiler-store",
];

/// Returns the folder with the programs, which appears only when it is complete. Call it after
/// building the checkout, whose compiled dependencies it then reuses.
pub(crate) fn prepare(shell: &Shell) -> Result<PathBuf> {
    let cache = setup::cache_dir()?;
    let folder = cache.join(format!("released-{COMMIT:.7}"));
    if folder.exists() {
        return Ok(folder);
    }
    ensure!(
        cmd!(shell, "git cat-file -e {COMMIT}").quiet().ignore_stderr().run().is_ok(),
        "the tests of upgrades build commit {COMMIT:.7}, which this checkout lacks; run `git fetch --unshallow`, or use a full clone"
    );
    eprintln!("Building the programs of commit {COMMIT:.7} into {}", folder.display());
    // Outside the checkout, or Cargo would add the checkout's rustflags to the release's.
    let draft = tempfile::tempdir_in(&cache)?;
    let [archive, target, programs] =
        ["source.tar", "target", "programs"].map(|name| draft.path().join(name));
    cmd!(shell, "git archive --output {archive} {COMMIT}").quiet().run()?;
    copy_dependencies(shell, &target_dir()?.join("debug"), &target.join("debug"))?;

    let _inside = shell.push_dir(draft.path());
    cmd!(shell, "tar --extract --file {archive}").quiet().run()?;
    let unoptimized = CRATES.iter().flat_map(|name| {
        ["opt-level=0", "debug=false", "incremental=false"]
            .map(|setting| format!("--config=profile.dev.package.{name}.{setting}"))
    });
    // With an example, dependencies get the features that they have in a build of all targets.
    cmd!(shell, "cargo build --locked --workspace --bins --example manuals --target-dir {target}")
        .args(unoptimized)
        .quiet()
        .run()?;
    shell.create_dir(&programs)?;
    for program in PROGRAMS {
        shell.copy_file(target.join("debug").join(program), &programs)?;
    }
    std::fs::rename(programs, &folder)?;
    Ok(folder)
}

/// Copies what Cargo has built of other people's crates. In a shared target folder, the release's
/// crates would overwrite the checkout's.
fn copy_dependencies(shell: &Shell, from: &Path, to: &Path) -> Result<()> {
    for part in [".fingerprint", "build", "deps"] {
        let mut entries = shell.read_dir(from.join(part))?;
        entries.retain(|entry| {
            let name = entry.file_name().unwrap_or_default().to_string_lossy();
            let is_ours = ["profiler", "profctl", "xtask"].iter().any(|it| name.contains(it));
            let is_library = name.starts_with("lib");
            !is_ours && (part != "deps" || is_library)
        });
        let destination = shell.create_dir(to.join(part))?;
        // Cargo tells by the files' times whether they are fresh.
        cmd!(shell, "cp --archive --reflink=auto {entries...} {destination}").quiet().run()?;
    }
    Ok(())
}
