//! Writes one version's column of a runtime's table of offsets, from that version's headers.
//!
//! The C file of the runtime's name says what is wanted. It is only compiled, never run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use xshell::{Shell, cmd};

const HEADING: &str = "# Written by `cargo xtask runtime-offsets`, from each version's headers.";
/// Starts a line of the assembly that has a name and its value.
const MARK: &str = "# value ";

#[derive(clap::Args)]
pub(crate) struct Options {
    runtime: Runtime,
    /// The folders of its headers
    #[arg(required = true)]
    folders: Vec<PathBuf>,
    /// The C compiler; another machine's shows whether the offsets differ there
    #[arg(long, default_value = "gcc")]
    compiler: String,
}

#[derive(Clone, Copy, ValueEnum)]
enum Runtime {
    Ruby,
    Php,
    Perl,
}

/// By major and minor version, its value of each name.
type Columns = BTreeMap<(u64, u64), BTreeMap<String, u64>>;

pub(crate) fn run(shell: &Shell, Options { runtime, folders, compiler }: &Options) -> Result<()> {
    let runtime = runtime.to_possible_value().context("the runtime has no name")?;
    let runtime = runtime.get_name();
    let folders = folders.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
    let includes = folders.iter().map(|folder| format!("-I{}", folder.display()));
    let source = format!("xtask/src/offsets/{runtime}.c");
    let assembly = cmd!(shell, "{compiler} -w -S -o - {includes...} {source}").quiet().read()?;
    let mut values = Vec::new();
    for line in assembly.lines().filter_map(|line| line.trim().strip_prefix(MARK)) {
        let (name, value) = line.split_once(' ').context("a name has no value")?;
        values.push((name.to_owned(), value.parse::<u64>()?));
    }
    let [(_, major), (_, minor), values @ ..] = &values[..] else {
        anyhow::bail!("{source} does not start with the version");
    };

    let path = format!("profiler-runtime/src/{runtime}/offsets.txt");
    let mut columns = parse(&shell.read_file(&path).unwrap_or_default())?;
    columns.insert((*major, *minor), values.iter().cloned().collect());
    let names: Vec<_> = values.iter().map(|(name, _)| name.as_str()).collect();
    shell.write_file(&path, format(&names, &columns))?;
    eprintln!("Wrote the column {major}.{minor} of {path}");
    let is_complete = |column: &BTreeMap<_, _>| names.iter().all(|&name| column.contains_key(name));
    ensure!(columns.values().all(is_complete), "run this for the versions that have a `-` too");
    Ok(())
}

fn parse(table: &str) -> Result<Columns> {
    let mut rows = table.lines().filter(|line| !line.starts_with('#')).map(str::split_whitespace);
    let mut columns = Vec::new();
    for version in rows.next().into_iter().flatten().skip(1) {
        let (major, minor) = version.split_once('.').context("a version has no dot")?;
        columns.push(((major.parse()?, minor.parse()?), BTreeMap::new()));
    }
    for mut row in rows {
        let name = row.next().context("a row is empty")?;
        for ((_, column), value) in columns.iter_mut().zip(row).filter(|&(_, value)| value != "-") {
            column.insert(name.to_owned(), value.parse()?);
        }
    }
    Ok(columns.into_iter().collect())
}

fn format(names: &[&str], columns: &Columns) -> String {
    let row = |name: &str, cells: Vec<String>| {
        cells.iter().fold(format!("{name:24}"), |row, cell| format!("{row}{cell:>10}")) + "\n"
    };
    let versions = columns.keys().map(|(major, minor)| format!("{major}.{minor}"));
    let mut table = format!("{HEADING}\n{}", row("version", versions.collect()));
    for &name in names {
        let cells = columns.values().map(|it| it.get(name).map_or("-".to_owned(), u64::to_string));
        table += &row(name, cells.collect());
    }
    table
}
