//! Builds the BPF object, to the same bytes on every machine.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{project_root, setup, target_dir};

/// Each with its features. The second has the programs that only benchmarks run too.
const OBJECTS: [(&str, &str); 2] = [
    ("profiler-daemon/bpf/profiler.bpf.o", "bpf"),
    ("profiler-daemon/bpf/experiments.bpf.o", "bpf,experiments"),
];
const TARGET: &str = "bpfel-unknown-none";
/// The compiler of the committed object; another one makes other bytes.
const RUSTC: &str = "rustc 1.95.0";
const LLVM_BIN: &str = "/usr/lib/llvm-22/bin";

pub(crate) fn build(shell: &Shell, check: bool) -> Result<()> {
    let version = cmd!(shell, "rustc --version").quiet().read()?;
    ensure!(version.starts_with(RUSTC), "the BPF object is built with {RUSTC}, not {version}");
    OBJECTS.into_iter().try_for_each(|(path, features)| build_object(shell, path, features, check))
}

fn build_object(shell: &Shell, path: &str, features: &str, check: bool) -> Result<()> {
    cargo(shell, "build", &["--features", features])?;
    let linked = target_dir()?.join("ebpf").join(TARGET).join("bpf/profiler-ebpf");
    let stripped = linked.with_extension("o");
    cmd!(shell, "{LLVM_BIN}/llvm-objcopy --strip-debug {linked} {stripped}").quiet().run()?;
    let object = shell.read_binary_file(&stripped)?;
    if check {
        ensure!(
            shell.read_binary_file(path)? == object,
            "{path} does not match its source; run `cargo xtask build-ebpf` and commit it"
        );
        eprintln!("{path} matches its source");
        return Ok(());
    }
    Ok(shell.write_file(path, object)?)
}

/// Runs a Cargo command on the BPF crate, after installing its toolchain.
pub(crate) fn cargo(shell: &Shell, command: &str, trailing: &[&str]) -> Result<()> {
    setup::install_packages(shell, &["llvm-22", "llvm-22-dev"])?;
    let _path = shell.push_env("PATH", format!("{LLVM_BIN}:{}", shell.var("PATH")?));
    let linker = "bpf-linker --version 0.13.0 --debug --no-default-features --features llvm-22";
    let linker = setup::install_crate(shell, "bpf-linker", &linker.split(' ').collect::<Vec<_>>())?;
    let sysroot = cmd!(shell, "rustc --print sysroot").quiet().read()?;
    let library = format!("{sysroot}/lib/rustlib/src/rust/library");
    if !shell.path_exists(&library) {
        cmd!(shell, "rustup component add rust-src").run()?;
    }

    let mut flags = vec![
        // The programs use nothing that depends on this choice: one object serves every host.
        "--cfg=bpf_target_arch=\"x86_64\"".to_owned(),
        "-Clink-arg=--btf".to_owned(),
        format!("-Clinker={}", linker.display()),
        format!("--remap-path-prefix={}=.", project_root().display()),
        format!("--remap-path-prefix={library}=library"),
    ];
    // Fetching first makes the registry's folder exist.
    cmd!(shell, "cargo fetch --quiet --locked --target {TARGET}").quiet().run()?;
    for registry in shell.read_dir(setup::cargo_home()?.join("registry/src"))? {
        flags.push(format!("--remap-path-prefix={}=crates", registry.display()));
    }
    let out = target_dir()?.join("ebpf");
    cmd!(shell, "cargo {command} --quiet --package profiler-ebpf --features bpf --profile bpf --locked -Zbuild-std=core --target {TARGET} --target-dir {out} {trailing...}")
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .run()?;
    Ok(())
}
