//! Installs what the tests and benchmarks need, and says so. Downloads outlive the checkout.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

/// Debian's packages for the tests, one a line.
#[rustfmt::skip]
pub(crate) const TEST_PACKAGES: &[&str] = &[
    "bindfs",
    "binutils",
    "busybox-static",
    "chromium",
    "clang-14",
    "cpio",
    "curl",
    "debuginfod",
    "default-jdk-headless",
    "dwz",
    "e2fsprogs",
    "firefox-esr",
    "g++",
    "gcc",
    "golang-go",
    "libc6-dbg",
    "libboost-context-dev",
    "libfaketime",
    "libimage-exiftool-perl",
    "libpython3-dev",
    "linux-perf",
    "lld",
    "llvm-14",
    "libjemalloc2",
    "libmimalloc2.0",
    "libopenmpi-dev",
    "libtcmalloc-minimal4",
    "mmdebstrap",
    "mold",
    "musl-tools",
    "nginx-light",
    "nodejs",
    "openmpi-bin",
    "openssl",
    "perl",
    "php-twig",
    "php8.2-cli",
    "php8.2-fpm",
    "php8.2-opcache",
    "postgresql",
    "puma",
    "python3",
    "python3-pip",
    "python3-yaml",
    "redis-server",
    "redis-tools",
    "ruby",
    "ruby-rack",
    "sudo",
    "unzip",
    "valgrind",
    "xz-utils",
];

pub(crate) const AARCH64: &str = "aarch64-unknown-linux-gnu";

/// Makes Cargo able to build for aarch64 Linux, on any machine.
pub(crate) fn aarch64_toolchain(shell: &Shell) -> Result<()> {
    install_packages(shell, &["gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"])?;
    shell.set_var("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc");
    add_rust_target(shell, AARCH64)
}

pub(crate) fn add_rust_target(shell: &Shell, target: &str) -> Result<()> {
    let library = cmd!(shell, "rustc --print target-libdir --target {target}").quiet().read()?;
    if !shell.path_exists(library) {
        cmd!(shell, "rustup target add {target}").run()?;
    }
    Ok(())
}

pub(crate) fn is_root() -> bool {
    // SAFETY: the call has no preconditions.
    unsafe { libc::geteuid() == 0 }
}

/// `program`, through sudo unless this is root already.
pub(crate) fn as_root<'a>(shell: &'a Shell, program: &str) -> Cmd<'a> {
    if is_root() { shell.cmd(program) } else { cmd!(shell, "sudo {program}") }
}

pub(crate) fn cache_dir() -> Result<PathBuf> {
    let dir = std::env::home_dir()
        .context("set HOME: tools are kept under it")?
        .join(".cache/profilerd-tools");
    std::fs::create_dir_all(&dir)?;
    Ok(dir)
}

pub(crate) fn cargo_home() -> Result<PathBuf> {
    let default = || Some(std::env::home_dir()?.join(".cargo"));
    std::env::var_os("CARGO_HOME").map(PathBuf::from).or_else(default).context("set CARGO_HOME")
}

/// Runs `apt-get update`, at most once in a run.
pub(crate) fn update_package_lists(shell: &Shell) -> Result<()> {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    if !IS_DONE.swap(true, Ordering::Relaxed) {
        as_root(shell, "apt-get").args(["update", "-qq"]).run()?;
    }
    Ok(())
}

pub(crate) fn install_packages(shell: &Shell, packages: &[&str]) -> Result<()> {
    let format = "${Package} ${db:Status-Status}\n";
    let states = cmd!(shell, "dpkg-query --show --showformat {format}")
        .quiet()
        .read()
        .with_context(|| format!("this needs Debian, to install {}", packages.join(", ")))?;
    let installed: Vec<&str> =
        states.lines().filter_map(|line| line.strip_suffix(" installed")).collect();
    let missing: Vec<&str> =
        packages.iter().copied().filter(|name| !installed.contains(name)).collect();
    if !missing.is_empty() {
        eprintln!("Installing Debian packages: {}", missing.join(", "));
        update_package_lists(shell)?;
        let install = "DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends";
        // A new machine may still be installing packages of its own.
        let wait_for_lock = ["--option", "DPkg::Lock::Timeout=600"];
        let apt = as_root(shell, "env").args(install.split(' ')).args(wait_for_lock);
        without_starting_services(shell, apt.args(missing).ignore_stdout())?;
    }
    Ok(())
}

/// Debian starts a server as it installs it, nginx on every interface. The tests start their own.
fn without_starting_services(shell: &Shell, apt: Cmd) -> Result<()> {
    const POLICY: &str = "/usr/sbin/policy-rc.d";
    if shell.path_exists(POLICY) {
        return Ok(apt.run()?);
    }
    as_root(shell, "tee").arg(POLICY).stdin("#!/bin/sh\nexit 101\n").ignore_stdout().run()?;
    let installed = as_root(shell, "chmod").args(["755", POLICY]).run().and_then(|()| apt.run());
    as_root(shell, "rm").arg(POLICY).run()?;
    Ok(installed?)
}

pub(crate) fn install_npm(shell: &Shell) -> Result<()> {
    // Debian's npm conflicts with the Node packages that bring their own.
    let is_there = cmd!(shell, "npm --version").quiet().ignore_stdout().run().is_ok();
    if is_there { Ok(()) } else { install_packages(shell, &["npm"]) }
}

/// Installs the locked playwright-core into the cache, and returns the folder for `NODE_PATH`.
pub(crate) fn install_browser_driver(shell: &Shell) -> Result<PathBuf> {
    install_npm(shell)?;
    let folder = shell.create_dir(cache_dir()?.join("browser"))?;
    for file in ["package.json", "package-lock.json"] {
        shell.copy_file(file, &folder)?;
    }
    cmd!(shell, "npm ci --silent --omit dev --prefix {folder}").quiet().run()?;
    Ok(folder.join("node_modules"))
}

/// Installs a crate's programs into the cache unless `program` is there, and returns its path.
pub(crate) fn install_crate(shell: &Shell, program: &str, arguments: &[&str]) -> Result<PathBuf> {
    let cache = cache_dir()?;
    let path = cache.join("bin").join(program);
    if !path.exists() {
        eprintln!("Building {program} into {}", cache.display());
        cmd!(shell, "cargo install --quiet --locked --root {cache} {arguments...}").run()?;
    }
    Ok(path)
}
