//! Installs the language runtimes that Debian lacks from conda-forge, and programs to run on them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::setup;

/// Each gets a folder of its own name.
pub(crate) const RUNTIMES: [&str; 27] = [
    "go-nocgo=1.22",
    "go-nocgo=1.26",
    "python=3.9",
    "python=3.10",
    "python=3.12",
    "python=3.13",
    "python-freethreading=3.13",
    "python=3.14",
    "python-freethreading=3.14",
    "python=3.15",
    "openjdk=8",
    "openjdk=11",
    "openjdk=21",
    "openjdk=25",
    "nodejs=18",
    "nodejs=20",
    "nodejs=22",
    "nodejs=24",
    "nodejs=26",
    "ruby=3.2",
    "ruby=3.3",
    "ruby=3.4",
    "ruby=4.0",
    "php=8.1",
    "php=8.5",
    "perl=5.32",
    "perl=5.44",
];
/// It also gets a web application's libraries, and the peer of the benchmarks.
const WITH_LIBRARIES: &str = "python=3.12";
const LIBRARIES: [&str; 5] =
    ["flask==3.*", "gevent", "sqlalchemy==2.*", "gunicorn", "py-spy==0.4.*"];

/// A compiler to record, and Mozilla's reader of profiles, each with its folder.
const NPM_PROGRAMS: [(&str, &str); 2] =
    [("typescript", "typescript@5"), ("profiler-cli", "@firefox-devtools/profiler-cli@0.10.0")];

/// Returns the folder that holds them.
pub(crate) fn prepare(shell: &Shell, runtimes: &[&str]) -> Result<PathBuf> {
    cmd!(shell, "micromamba --version").quiet().ignore_stdout().run().context(
        "this needs micromamba on the PATH; see https://mamba.readthedocs.io for how to install it",
    )?;
    let conda = shell.create_dir(setup::cache_dir()?.join("conda"))?;
    for runtime in runtimes {
        let folder = conda.join(runtime);
        install_once(shell, &folder, || {
            cmd!(shell, "micromamba create --quiet --yes --prefix {folder} --override-channels --channel conda-forge {runtime}")
                .quiet()
                .run()?;
            if *runtime == WITH_LIBRARIES {
                let pip = folder.join("bin/pip");
                cmd!(shell, "{pip} install --quiet --root-user-action ignore {LIBRARIES...}")
                    .quiet()
                    .run()?;
            }
            Ok(())
        })?;
    }
    setup::install_npm(shell)?;
    for (name, package) in NPM_PROGRAMS {
        let folder = conda.join(name);
        install_once(shell, &folder, || {
            Ok(cmd!(shell, "npm install --silent --prefix {folder} {package}").quiet().run()?)
        })?;
    }
    Ok(conda)
}

/// An environment has its path built in, so it cannot be made elsewhere and moved.
fn install_once(shell: &Shell, folder: &Path, install: impl FnOnce() -> Result<()>) -> Result<()> {
    let mark = folder.join("complete");
    if !mark.exists() {
        eprintln!("Installing {}", folder.display());
        shell.remove_path(folder)?;
        install()?;
        shell.write_file(mark, "")?;
    }
    Ok(())
}
