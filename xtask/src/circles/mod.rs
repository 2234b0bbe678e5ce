//! Finds files that import each other in a circle.

mod graph;
mod javascript;
mod rust;

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use graph::Imports;

/// Checks the checkout that `shell` is in, and prints each circle with the imports that make it.
pub(crate) fn check(shell: &Shell) -> Result<()> {
    let files = cmd!(shell, "git ls-files --cached --others --exclude-standard").quiet().read()?;
    let read = |file: &Path| shell.read_file(file).ok();
    let mut imports = Imports::default();
    for file in files.lines().map(Path::new) {
        if file.ends_with("lib.rs") || file.ends_with("main.rs") {
            rust::add_crate(file, &read, &mut imports)?;
        } else if file.starts_with("profctl/web") && file.extension() == Some("js".as_ref()) {
            javascript::add_file(file, &read(file).unwrap_or_default(), &mut imports);
        }
    }
    let circles = imports.circles();
    for circle in &circles {
        eprintln!("{circle}");
    }
    ensure!(
        circles.is_empty(),
        "import circles: {}; move what the files of each share into a file of its own",
        circles.len()
    );
    eprintln!("No files import each other in a circle");
    Ok(())
}
