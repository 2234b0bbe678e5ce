//! Finds the files that describe a binary, in the root of its process and then in the daemon's.

use std::path::Path;

use profiler_binary::{Elf, find_companions};

use crate::system::files::{Root, TargetFile};

#[derive(Default)]
pub(crate) struct DebugFiles {
    pub(crate) debug: Option<TargetFile>,
    /// Its `dwz` and `.dwp` files.
    pub(crate) companions: Vec<TargetFile>,
}

impl DebugFiles {
    pub(crate) fn find(elf: &Elf, file: &TargetFile, path: &Path, root: Option<&Root>) -> Self {
        let open = in_each_root(root);
        let debug = elf.find_debug_file(file, path, &open);
        Self { companions: find_companions(debug.as_ref().unwrap_or(file), path, open), debug }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.debug.is_none() && self.companions.is_empty()
    }
}

pub(crate) fn in_each_root(root: Option<&Root>) -> impl Fn(&Path) -> Vec<TargetFile> {
    let own = std::cell::LazyCell::new(Root::own);
    move |path| root.into_iter().chain(&*own).flat_map(|root| root.open(path)).collect()
}
