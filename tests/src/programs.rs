//! Where the programs under test lie, and those that run beside them.

use std::path::PathBuf;

/// A binary of this workspace, from the same build as the running test.
pub fn binary(name: &str) -> PathBuf {
    let test = std::env::current_exe().expect("a running program has a path");
    let built = test
        .ancestors()
        .skip(1)
        .take(2)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file());
    built.unwrap_or_else(|| panic!("{name} is not built; run the tests with `cargo xtask test`"))
}

/// `profilerd` or `profctl` as released at commit aea3823.
pub fn released(name: &str) -> PathBuf {
    let program = folder_from_xtask("PROFILERD_RELEASED").join(name);
    assert!(program.is_file(), "{} is missing", program.display());
    program
}

/// Where `cargo xtask test` keeps QEMU, the kernels and the other programs that it fetches.
pub fn rig() -> PathBuf {
    folder_from_xtask("PROFILERD_RIG")
}

/// Where `cargo xtask test-runtimes` keeps conda-forge's runtimes, each in a folder such as `nodejs=22`.
pub fn conda() -> PathBuf {
    folder_from_xtask("PROFILERD_CONDA")
}

fn folder_from_xtask(variable: &str) -> PathBuf {
    let missing = || panic!("{variable} is not set; run the tests with `cargo xtask test`");
    std::env::var_os(variable).unwrap_or_else(missing).into()
}
