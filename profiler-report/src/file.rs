//! The files that a profile can be saved as, and saving one whole or not at all.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use profiler_model::Profile;
use profiler_model::format::pgo::{Caveat, Compiler, Unfit};
use profiler_model::format::{firefox, folded, pprof, speedscope, valgrind};

use crate::functions::{functions, write_table};
use crate::{flame, simplified};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileFormat {
    Folded,
    /// A flame graph.
    Svg,
    Pprof,
    /// A table of function, file, line, self and total.
    Csv,
    Speedscope,
    Firefox,
    Cachegrind,
    Pgo(Compiler),
}

const ENDINGS: [(&str, FileFormat); 9] = [
    (".folded", FileFormat::Folded),
    (".svg", FileFormat::Svg),
    (".pb.gz", FileFormat::Pprof),
    (".csv", FileFormat::Csv),
    (".speedscope.json", FileFormat::Speedscope),
    (".firefox.json.gz", FileFormat::Firefox),
    (".cachegrind", FileFormat::Cachegrind),
    (".pgo", FileFormat::Pgo(Compiler::Go)),
    (".llvm.prof", FileFormat::Pgo(Compiler::Clang)),
];

#[derive(Debug, thiserror::Error)]
#[error("cannot tell the format of {0:?}: end its name in one of {all}", all = ENDINGS.map(|(ending, _)| ending).join(", "))]
pub struct UnknownEnding(PathBuf);

impl FileFormat {
    pub fn from_path(path: &Path) -> Result<Self, UnknownEnding> {
        let name = path.to_string_lossy().to_ascii_lowercase();
        let known = ENDINGS.iter().find(|(ending, _)| name.ends_with(ending));
        known.map(|&(_, format)| format).ok_or_else(|| UnknownEnding(path.to_owned()))
    }

    /// Whether it holds single samples, where a profile has them.
    pub fn is_in_time_order(self) -> bool {
        matches!(self, Self::Speedscope | Self::Firefox)
    }

    /// Whether the profile can be written as this, and what its user should know. Call it first.
    pub fn check(self, profile: &Profile) -> Result<Vec<Caveat>, Unfit> {
        match self {
            Self::Pgo(compiler) => compiler.check(profile),
            _ => Ok(Vec::new()),
        }
    }

    /// The graph and the table are made readable, as in `profctl`; the others hold every frame.
    pub fn write(self, profile: &Profile, title: &str, out: &mut dyn Write) -> io::Result<()> {
        self.write_with(profile, title, false, out)
    }

    /// As [`Self::write`]; if `verbatim`, the graph and the table hold every frame too.
    pub fn write_with(
        self,
        profile: &Profile,
        title: &str,
        verbatim: bool,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let shown = || if verbatim { Cow::Borrowed(profile) } else { simplified(profile) };
        match self {
            Self::Folded => folded::write(profile, out),
            Self::Svg => flame::write(&shown(), title, verbatim, out),
            Self::Pprof => pprof::write(profile, out),
            Self::Csv => write_table(&functions(&shown()), out),
            Self::Speedscope => speedscope::write(profile, title, out),
            Self::Firefox => firefox::write(profile, title, out),
            Self::Cachegrind => valgrind::write_cachegrind(profile, title, out),
            Self::Pgo(compiler) => compiler.write(profile, out),
        }
    }
}

/// Makes `path` appear with all that `fill` writes, or leaves it as it was.
///
/// A link is followed, and a device or pipe is written to, not replaced.
pub fn write_whole(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let fill_file = |file: &File| {
        let mut out = BufWriter::with_capacity(1 << 16, file);
        fill(&mut out)?;
        out.flush()
    };
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fill_file(&File::options().write(true).open(path)?);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    // `create_new` gives the permissions of the umask, where a plain temporary file is private.
    let draft = tempfile::Builder::new()
        .prefix(".profilerd-")
        .make_in(path.parent().unwrap_or(&path), |draft| File::create_new(draft))?;
    if let Some(old) = old {
        // A private file stays private. Some filesystems have no permissions to set.
        _ = draft.as_file().set_permissions(old.permissions());
    }
    fill_file(draft.as_file())?;
    draft.persist(&path)?;
    Ok(())
}
