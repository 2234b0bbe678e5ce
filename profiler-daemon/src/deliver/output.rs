//! One `-o` pattern, and the paths that it stands for.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use profiler_model::SampleType;
use profiler_report::FileFormat;

#[derive(Clone, Debug)]
pub(crate) struct Output {
    pub(super) format: FileFormat,
    /// None for every series.
    pub(super) shown: Option<SampleType>,
    /// The path, cut wherever a process ID goes.
    pieces: Vec<Vec<u8>>,
    /// Those who write patterns, such as job scripts, expect their folders to be made.
    makes_folders: bool,
}

impl Output {
    /// Unless a type is `chosen`, a format that holds only one has the `usual` one.
    pub(crate) fn new(
        pattern: &Path,
        host: &str,
        chosen: Option<SampleType>,
        usual: SampleType,
    ) -> Result<Self> {
        let (mut pieces, mut piece) = (Vec::new(), Vec::new());
        let mut rest = pattern.as_os_str().as_bytes();
        while let Some((&byte, after)) = rest.split_first() {
            rest = after;
            if byte != b'%' {
                piece.push(byte);
                continue;
            }
            match rest.split_off_first() {
                Some(b'%') => piece.push(b'%'),
                Some(b'h') => piece.extend(host.as_bytes()),
                Some(b'p') => pieces.push(std::mem::take(&mut piece)),
                Some(b'q') => {
                    piece.extend(variable(&mut rest).with_context(|| format!("in -o {pattern:?}"))?)
                }
                _ => bail!(
                    "-o {pattern:?} has an unknown `%` code; use %p, %h, %q{{VAR}}, or %% for a percent sign"
                ),
            }
        }
        let format = FileFormat::from_path(pattern)?;
        pieces.push(piece);
        let shown = match format {
            FileFormat::Pprof => chosen,
            FileFormat::Pgo(_) => Some(SampleType::CPU),
            _ => chosen.or(Some(usual)),
        };
        Ok(Self {
            format,
            shown,
            pieces,
            makes_folders: pattern.as_os_str().as_bytes().contains(&b'%'),
        })
    }

    pub(super) fn is_per_process(&self) -> bool {
        self.pieces.len() > 1
    }

    /// The path for a process, with its folder in place.
    pub(super) fn prepare(&self, pid: &str) -> Result<PathBuf> {
        let path = PathBuf::from(OsStr::from_bytes(&self.pieces.join(pid.as_bytes())));
        if let Some(folder) = path.parent().filter(|_| self.makes_folders) {
            std::fs::create_dir_all(folder).with_context(|| unwritable(&path))?;
        }
        Ok(path)
    }

    /// Fails if the file could not be written now.
    pub(super) fn check(&self) -> Result<()> {
        // A process ID may name a folder, so what follows the first is left out.
        let mut pieces: Vec<_> = self.pieces.iter().take(2).cloned().collect();
        pieces.iter_mut().skip(1).for_each(Vec::clear);
        let path = Self { pieces, shown: None, ..*self }.prepare("PID")?;
        ensure!(!path.is_dir(), "{path:?} is a folder; give -o a file's name");
        let folder = std::path::absolute(&path)?.parent().map(Path::to_owned).unwrap_or_default();
        if path.exists() {
            rustix::fs::access(&path, rustix::fs::Access::WRITE_OK)
                .map_err(std::io::Error::from)
                .with_context(|| unwritable(&path))?;
        }
        // A device or a pipe is written to as it is; a file is replaced.
        if path.is_file() || !path.exists() {
            tempfile::tempfile_in(folder)
                .map_err(|error| std::io::Error::from(error.kind()))
                .with_context(|| unwritable(&path))?;
        }
        Ok(())
    }
}

pub(super) fn unwritable(path: &Path) -> String {
    format!(
        "cannot write {path:?} (choose a folder that exists, has room, and that you may write to)"
    )
}

/// Takes `{NAME}` from the front of `rest`.
fn variable(rest: &mut &[u8]) -> Result<Vec<u8>> {
    let end = rest
        .iter()
        .position(|&byte| byte == b'}')
        .filter(|_| rest.starts_with(b"{"))
        .context("%q needs a name in braces: %q{VAR}")?;
    let name = OsStr::from_bytes(&rest[1..end]);
    *rest = &rest[end + 1..];
    let value = std::env::var_os(name).with_context(|| {
        format!("{name:?} is not set; export it, and under sudo keep it with `sudo -E`")
    })?;
    Ok(value.into_encoded_bytes())
}
