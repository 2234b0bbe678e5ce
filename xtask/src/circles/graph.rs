//! Which file imports what from which, and the circles in that graph.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

/// The imported names, by the file that imports them and the file that defines them.
#[derive(Default)]
pub(super) struct Imports(BTreeMap<PathBuf, BTreeMap<PathBuf, BTreeSet<String>>>);

impl Imports {
    pub(super) fn add(&mut self, importer: &Path, source: &Path, name: &str) {
        if importer != source {
            let sources = self.0.entry(importer.to_owned()).or_default();
            sources.entry(source.to_owned()).or_default().insert(name.to_owned());
        }
    }

    /// For each largest set of files that all reach each other, the imports between them.
    pub(super) fn circles(&self) -> Vec<Self> {
        let reach: BTreeMap<_, _> =
            self.0.keys().map(|file| (file, self.reached_from(file))).collect();
        let circle_of = |file: &PathBuf| -> BTreeSet<&PathBuf> {
            let leads_back =
                |other: &&PathBuf| reach.get(other).is_some_and(|it| it.contains(file));
            reach[file].iter().copied().filter(leads_back).collect()
        };
        let circles: BTreeSet<_> = self.0.keys().map(circle_of).collect();
        circles.iter().filter(|files| !files.is_empty()).map(|files| self.between(files)).collect()
    }

    fn reached_from<'a>(&'a self, start: &'a PathBuf) -> BTreeSet<&'a PathBuf> {
        let mut reached = BTreeSet::new();
        let mut pending = vec![start];
        while let Some(file) = pending.pop() {
            for source in self.0.get(file).into_iter().flat_map(BTreeMap::keys) {
                if reached.insert(source) {
                    pending.push(source);
                }
            }
        }
        reached
    }

    fn between(&self, files: &BTreeSet<&PathBuf>) -> Self {
        let mut imports = self.0.clone();
        imports.retain(|importer, _| files.contains(importer));
        for sources in imports.values_mut() {
            sources.retain(|source, _| files.contains(source));
        }
        Self(imports)
    }
}

impl fmt::Display for Imports {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{} files import each other:", self.0.len())?;
        for (importer, sources) in &self.0 {
            for (source, names) in sources {
                let names = Vec::from_iter(names.iter().map(String::as_str)).join(", ");
                writeln!(out, "  {} -> {}: {names}", importer.display(), source.display())?;
            }
        }
        Ok(())
    }
}
