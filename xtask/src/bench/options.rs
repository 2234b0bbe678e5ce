//! The arguments of `cargo xtask bench`.

use std::path::PathBuf;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The suites to run [default: all that can take the flags]
    pub(super) suites: Vec<String>,
    /// Also measure the profilerd in this folder, in the same rounds, and print the ratios
    #[arg(long, value_name = "DIR", value_parser = folder)]
    pub(super) beside: Option<PathBuf>,
    /// Measure the profilerd and profctl in this folder, and build neither
    #[arg(long, value_name = "DIR", value_parser = folder)]
    pub(super) programs: Option<PathBuf>,
    /// Keep the store of the suite `causes` here; if it exists, judge that and record nothing
    #[arg(long, value_name = "DIR")]
    pub(super) recordings: Option<PathBuf>,
    /// Take under two minutes a suite, and leave out perf and profile-bee
    #[arg(long)]
    pub(super) quick: bool,
}

fn folder(path: &str) -> Result<PathBuf, String> {
    let path = std::path::absolute(path).map_err(|error| error.to_string())?;
    if path.join("profilerd").is_file() {
        Ok(path)
    } else {
        Err("it holds no profilerd".to_owned())
    }
}
