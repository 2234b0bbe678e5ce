//! Profiles two versions of a small program, prints what changed, and draws the graphs.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{setup, target_dir};

pub(crate) fn run(shell: &Shell) -> Result<()> {
    cmd!(shell, "cargo build --release --package profiler-daemon --package profctl").run()?;
    let (programs, out) = (target_dir()?.join("release"), target_dir()?.join("demo"));
    shell.remove_path(&out)?;
    shell.create_dir(&out)?;
    for (version, flags) in [("old", &[][..]), ("new", &["--cfg", "new"])] {
        cmd!(
            shell,
            "rustc -O -g --edition 2024 {flags...} -o {out}/{version} tests/workloads/app.rs"
        )
        .run()?;
    }

    let _inside = shell.push_dir(&out);
    let record = "--store store --name demo -F 997 --repeat 10 --vary bin=./old,./new -- {bin}";
    setup::as_root(shell, &programs.join("profilerd").to_string_lossy())
        .args(record.split(' '))
        .run()?;
    cmd!(shell, "{programs}/profctl diff --store store demo").run()?;
    cmd!(shell, "{programs}/profctl flamegraph --store store demo@bin=./new -o flame.svg")
        .quiet()
        .run()?;
    cmd!(shell, "{programs}/profctl flamegraph --store store --diff demo -o diff.svg")
        .quiet()
        .run()?;
    eprintln!("Open the graphs in a browser: they are in {}", out.display());
    Ok(())
}
