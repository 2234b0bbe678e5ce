//! Makes the Debian package and the tarball.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::{setup, target_dir};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const UNITS: &str = "usr/lib/systemd/system";

/// `programs` is a folder with both programs and `examples/manuals`. Without it, they are built.
pub(crate) fn run(
    shell: &Shell,
    programs: Option<PathBuf>,
    aarch64: bool,
    out: Option<PathBuf>,
) -> Result<()> {
    setup::install_packages(shell, &["binutils"])?;
    let architecture = if aarch64 { "aarch64" } else { std::env::consts::ARCH };
    let (programs, manuals) = match programs {
        Some(programs) => (programs.clone(), programs),
        None => (build(shell, aarch64)?, build_manuals(shell)?),
    };
    let out = shell.create_dir(out.unwrap_or(target_dir()?.join("dist")))?;
    let work = tempfile::tempdir()?;
    let root = work.path().join("root");
    lay_out(shell, architecture, [&programs, &manuals], &root)?;

    let tarball = out.join(format!("profilerd-{VERSION}-{architecture}-linux.tar.gz"));
    cmd!(
        shell,
        "tar --create --gzip --owner=0 --group=0 --file {tarball} --directory {root} etc usr"
    )
    .run()?;
    add_debian_files(shell, architecture, &root)?;
    Ok(cmd!(shell, "dpkg-deb --root-owner-group -Zgzip --build {root} {out}").run()?)
}

/// Returns the folder with the programs.
fn build(shell: &Shell, aarch64: bool) -> Result<PathBuf> {
    let build =
        cmd!(shell, "cargo build --release --locked --package profiler-daemon --package profctl");
    if aarch64 {
        setup::aarch64_toolchain(shell)?;
        build.args(["--target", setup::AARCH64]).run()?;
    } else {
        build.run()?;
    }
    Ok(target_dir()?.join(if aarch64 { setup::AARCH64 } else { "" }).join("release"))
}

/// The program that writes the manuals runs on this machine, whatever the package is for.
fn build_manuals(shell: &Shell) -> Result<PathBuf> {
    cmd!(shell, "cargo build --locked --workspace --example manuals").run()?;
    Ok(target_dir()?.join("debug"))
}

fn lay_out(
    shell: &Shell,
    architecture: &str,
    [programs, manuals]: [&Path; 2],
    root: &Path,
) -> Result<()> {
    let bin = shell.create_dir(root.join("usr/bin"))?;
    for program in ["profilerd", "profctl"] {
        // The symbol table stays, so that the profiler has names in its own profile.
        cmd!(
            shell,
            "{architecture}-linux-gnu-strip --strip-debug -o {bin}/{program} {programs}/{program}"
        )
        .quiet()
        .run()?;
    }
    cmd!(shell, "{manuals}/examples/manuals {root}/usr/share").quiet().run()?;
    cmd!(shell, "gzip -9 --no-name --recursive {root}/usr/share/man").quiet().run()?;

    let service = shell.read_file("packaging/profilerd.service")?;
    for (path, contents) in [
        (format!("{UNITS}/profilerd@.service"), for_one_unit(&service)),
        (format!("{UNITS}/profilerd.service"), service),
        ("usr/lib/sysusers.d/profilerd.conf".into(), shell.read_file("packaging/sysusers.conf")?),
        ("etc/profilerd/profilerd.toml".into(), shell.read_file("packaging/profilerd.toml")?),
        ("usr/share/doc/profilerd/copyright".into(), notices(shell)?),
    ] {
        shell.write_file(root.join(path), contents)?;
    }
    cmd!(
        shell,
        "cp -r README.md CHANGELOG.md docs packaging/alerts.yaml {root}/usr/share/doc/profilerd/"
    )
    .quiet()
    .run()?;
    Ok(cmd!(shell, "chmod -R u=rwX,go=rX {root}").quiet().run()?)
}

/// The template shares the service's settings, whose retention governs their common store.
fn for_one_unit(service: &str) -> String {
    service
        .replace(
            "Description=Continuous CPU profiler",
            "Description=Continuous CPU profiler for %i",
        )
        .replace("profilerd.toml\n", "profilerd.toml --no-metrics --unit %i\n")
}

fn add_debian_files(shell: &Shell, architecture: &str, root: &Path) -> Result<()> {
    for unit in ["profilerd.service", "profilerd@.service"] {
        shell.copy_file(
            "packaging/debian/debian-kernel.conf",
            shell.create_dir(root.join(format!("{UNITS}/{unit}.d")))?,
        )?;
    }
    let control = shell.create_dir(root.join("DEBIAN"))?;
    for file in ["conffiles", "postinst", "prerm", "postrm"] {
        shell.copy_file(format!("packaging/debian/{file}"), &control)?;
    }
    let size = cmd!(shell, "du --summarize --apparent-size -k {root}").quiet().read()?;
    let fields = shell
        .read_file("packaging/debian/control")?
        .replace("@VERSION@", VERSION)
        .replace("@ARCHITECTURE@", if architecture == "aarch64" { "arm64" } else { "amd64" })
        .replace("@KILOBYTES@", size.split('\t').next().unwrap_or_default())
        .replace("@GLIBC@", &newest_glibc_needed(shell, root)?);
    shell.write_file(control.join("control"), fields)?;
    Ok(cmd!(shell, "chmod -R go=rX {root}").quiet().run()?)
}

/// Reads the version from the programs; dpkg-shlibdeps works only for the machine's own architecture.
fn newest_glibc_needed(shell: &Shell, root: &Path) -> Result<String> {
    let versions =
        cmd!(shell, "readelf --version-info {root}/usr/bin/profilerd {root}/usr/bin/profctl")
            .quiet()
            .read()?;
    let minor =
        |text: &str| text.split(|it: char| !it.is_ascii_digit()).next()?.parse::<u32>().ok();
    let newest = versions.split("GLIBC_2.").filter_map(minor).max();
    Ok(format!("2.{}", newest.context("the programs do not use glibc")?))
}

/// Our licence, each library's licence and source, and every distinct text of theirs.
fn notices(shell: &Shell) -> Result<String> {
    let format = "{p}|{l}|{r}";
    let tree = "--offline --prefix none --edges normal,no-proc-macro --package profiler-daemon --package profctl".split(' ');
    let listed = cmd!(shell, "cargo tree {tree...} --format {format}").quiet().read()?;
    let mut libraries: Vec<&str> = listed
        .lines()
        .map(|line| line.trim_end_matches(" (*)"))
        .filter(|line| !line.is_empty() && !line.contains(" (/"))
        .collect();
    libraries.sort_unstable();
    libraries.dedup();

    let registries = shell.read_dir(setup::cargo_home()?.join("registry/src"))?;
    let mut notices = shell.read_file("LICENSE")?;
    notices += "\nThe programs contain these libraries, unmodified. Each one's source, that of the\nCDDL-licensed inferno included, is at the address given.\n\n";
    let mut texts: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for library in libraries {
        writeln!(notices, "{}", library.replace('|', "  "))?;
        let name = library.split('|').next().unwrap_or(library);
        let folder = registries
            .iter()
            .map(|registry| registry.join(name.replace(" v", "-")))
            .find(|folder| folder.exists());
        for file in shell
            .read_dir(folder.with_context(|| format!("the source of {name} is not unpacked"))?)?
        {
            let file_name = file.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
            if file.is_file()
                && ["LICEN", "COPYING", "NOTICE"].iter().any(|start| file_name.starts_with(start))
            {
                texts
                    .entry(
                        String::from_utf8_lossy(&shell.read_binary_file(file)?).trim().to_owned(),
                    )
                    .or_default()
                    .push(name);
            }
        }
    }
    texts.iter().try_for_each(|(text, users)| {
        writeln!(notices, "\n---- {} ----\n\n{text}", users.join(", "))
    })?;
    Ok(notices)
}
