//! Files that are read once, before any request, so that no request can name another.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;

use crate::error::{Error, Result};
use crate::import::{self, ImportedFile};
use crate::spec::Origin;

pub struct Preloaded {
    /// The contents of each file or folder, by its path as text.
    files: BTreeMap<String, Vec<ImportedFile>>,
    /// False if only files were given: whoever is shown those is not shown the store.
    pub(crate) allows_store: bool,
}

impl Preloaded {
    /// Reads those of the sources that are files or folders.
    pub(crate) fn read(
        sources: impl ExactSizeIterator<Item = Origin>,
        event: Option<&str>,
    ) -> Result<Self> {
        let mut preloaded = Self { files: BTreeMap::new(), allows_store: sources.len() == 0 };
        for source in sources {
            match source {
                Origin::Path(path) if preloaded.has(path.as_ref()) => {}
                Origin::Path(path) => {
                    let files = import::all(&path, event)?;
                    preloaded.files.insert(path.to_string_lossy().into_owned(), files);
                }
                Origin::Store(_) => preloaded.allows_store = true,
            }
        }
        Ok(preloaded)
    }

    pub(crate) fn has(&self, path: &OsStr) -> bool {
        self.files.contains_key(&*path.to_string_lossy())
    }

    pub(crate) fn copy_of(&self, path: &Path) -> Result<Vec<ImportedFile>> {
        let path = path.to_string_lossy();
        self.files.get(&*path).cloned().ok_or_else(|| Error::NotPreloaded(path.into_owned()))
    }
}
