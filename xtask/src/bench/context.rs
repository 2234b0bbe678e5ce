//! What a suite works with: the programs that it measures, and a scratch folder.

use std::path::PathBuf;

use anyhow::Result;
use tempfile::TempDir;
use xshell::{Shell, cmd};

use crate::{setup, target_dir};

pub(super) struct Bench<'a> {
    /// In the project's root.
    pub(super) shell: &'a Shell,
    pub(super) scratch: TempDir,
}

impl Bench<'_> {
    /// The release build of `profilerd`, `profctl`, or `examples/NAME` of the store or the remotes.
    pub(super) fn binary(&self, name: &str) -> Result<PathBuf> {
        // Built apart, profctl and the examples would each get their own build of the libraries.
        let targets = match name {
            "profilerd" => "--package profiler-daemon",
            _ => {
                "--package profiler-store --package profiler-remote --examples --package profctl --bin profctl"
            }
        };
        cmd!(self.shell, "cargo build --quiet --release").args(targets.split(' ')).quiet().run()?;
        Ok(target_dir()?.join("release").join(name))
    }

    /// One of inferno's programs, such as `inferno-flamegraph`.
    pub(super) fn inferno(&self, program: &str) -> Result<PathBuf> {
        setup::install_crate(self.shell, program, &["inferno", "--version", "0.12.8"])
    }

    /// A path in a folder that is removed after the suite.
    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }
}
