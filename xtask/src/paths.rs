//! Where the project and its builds lie.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub(crate) fn project_root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// Where Cargo puts what it builds: the folder above that of this program.
pub(crate) fn target_dir() -> Result<PathBuf> {
    let xtask = std::env::current_exe()?;
    Ok(xtask.ancestors().nth(2).context("xtask does not run from a target folder")?.to_owned())
}
