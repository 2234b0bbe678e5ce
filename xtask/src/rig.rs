//! Fetches what the tests run beside: QEMU, kernels, Debian, ClickHouse, containerd and Python
//! packages. They are unpacked, not installed: that would change the machine's boot menu, and start services.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::apt::Archive;
use crate::setup;

/// A folder of the rig, Debian's releases and architecture, and the package that depends on the
/// newest kernel of the series.
const KERNELS: [[&str; 4]; 5] = [
    ["5.10-amd64", "bullseye", "amd64", "linux-image-cloud-amd64"],
    ["6.1-amd64", "bookworm", "amd64", "linux-image-cloud-amd64"],
    ["6.12-amd64", "bookworm bookworm-security", "amd64", "linux-image-6.12-cloud-amd64"],
    ["6.1-arm64", "bookworm", "arm64", "linux-image-cloud-arm64"],
    ["6.12-arm64-16k", "bookworm bookworm-security", "arm64", "linux-image-6.12-arm64-16k"],
];

/// Python and Java for the aarch64 guest, with the libraries that the cross compiler lacks.
const ARM_RUNTIMES: [&str; 6] = [
    "python3.11-minimal",
    "libpython3.11-minimal",
    "openjdk-17-jre-headless",
    "libexpat1",
    "libstdc++6",
    "zlib1g",
];

/// Runs the unpacked QEMU: `qemu ARCHITECTURE ARGUMENTS...`.
const LAUNCHER: &str = r#"#!/bin/sh
root=$(dirname "$0")/emulators architecture=$1; shift
export LD_LIBRARY_PATH="$root/usr/lib/x86_64-linux-gnu:$root/lib/x86_64-linux-gnu" QEMU_MODULE_DIR="$root/usr/lib/x86_64-linux-gnu/qemu"
exec "$root/usr/bin/qemu-system-$architecture" -L "$root/usr/share/qemu" -L "$root/usr/share/seabios" "$@"
"#;

/// Returns the rig's folder.
pub(crate) fn prepare(shell: &Shell) -> Result<PathBuf> {
    let rig = shell.create_dir(setup::cache_dir()?.join("rig"))?;
    let fetch = |name: &str, fill: &dyn Fn(&Path) -> Result<()>| fetch_once(&rig, name, fill);
    let emulators =
        ["qemu-system-x86", "qemu-system-arm", "qemu-system-common", "qemu-system-data", "seabios"];
    fetch("emulators", &|folder| {
        Archive::own(shell)?.unpack_with_dependencies(&emulators, folder)
    })?;
    clickhouse(shell)?;
    for [name, releases, architecture, series] in KERNELS {
        fetch(name, &|folder| {
            let archive =
                Archive::of(shell, &releases.split(' ').collect::<Vec<_>>(), architecture)?;
            archive.unpack(&[&archive.newest_kernel(series)?, "busybox-static"], folder)
        })?;
    }
    fetch("runtimes-arm64", &|folder| {
        Archive::of(shell, &["bookworm", "bookworm-security"], "arm64")?
            .unpack(&ARM_RUNTIMES, folder)
    })?;
    // Today's ClickHouse, as a library for Python. Its dependencies serve data frames only.
    fetch("chdb", &|folder| pip(shell, &["--no-deps", "chdb-core==26.11.1"], folder))?;
    fetch("reframe", &|folder| pip(shell, &["reframe-hpc==4.10.4"], folder))?;
    fetch("otlp", &|folder| {
        pip(shell, &["opentelemetry-proto==1.46.2", "protobuf==7.37.1"], folder)
    })?;
    fetch("containerd", &|folder| Archive::own(shell)?.unpack(&["containerd", "runc"], folder))?;
    if !rig.join("debian.tar").exists() {
        eprintln!("Laying out Debian 12 with systemd in {}", rig.display());
        let arguments = [
            "--quiet",
            "--variant=apt",
            "--include=systemd,systemd-sysv,udev,dbus,procps",
            "bookworm",
        ];
        setup::as_root(shell, "mmdebstrap").args(arguments).arg(rig.join("draft.tar")).run()?;
        std::fs::rename(rig.join("draft.tar"), rig.join("debian.tar"))?;
    }
    shell.write_file(rig.join("qemu"), LAUNCHER)?;
    std::fs::set_permissions(rig.join("qemu"), std::fs::Permissions::from_mode(0o755))?;
    Ok(rig)
}

/// Fetches no more than the server, and returns the rig's folder.
pub(crate) fn clickhouse(shell: &Shell) -> Result<PathBuf> {
    let rig = shell.create_dir(setup::cache_dir()?.join("rig"))?;
    let packages = ["clickhouse-server", "clickhouse-common"];
    let unpack = |folder: &Path| Archive::own(shell)?.unpack_with_dependencies(&packages, folder);
    fetch_once(&rig, "clickhouse", &unpack).map(|()| rig.clone())
}

/// Fills the folder `name` unless it exists. It appears only when it is complete.
pub(crate) fn fetch_once(rig: &Path, name: &str, fill: &dyn Fn(&Path) -> Result<()>) -> Result<()> {
    if !rig.join(name).exists() {
        eprintln!("Fetching {name} into {}", rig.display());
        let draft = tempfile::tempdir_in(rig)?;
        fill(&draft.path().join(name)).with_context(|| format!("cannot fetch {name}"))?;
        std::fs::rename(draft.path().join(name), rig.join(name))?;
    }
    Ok(())
}

pub(crate) fn pip(shell: &Shell, arguments: &[&str], folder: &Path) -> Result<()> {
    Ok(cmd!(shell, "python3 -m pip install --quiet --target {folder} {arguments...}")
        .quiet()
        .run()?)
}
