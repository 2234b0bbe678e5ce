//! `--comm`, `--unit` and `--cgroup`: descriptions of the processes to record.

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::system::cgroup::{self, Cgroup};
use crate::system::host::Host;

/// Descriptions of processes, which later ones may meet too.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selectors {
    /// Paths from the root of a hierarchy.
    cgroups: Vec<PathBuf>,
    units: Vec<String>,
    names: Vec<Regex>,
}

impl Selectors {
    /// Takes a cgroup by its folder too, and a service without `.service`, as `systemctl` does.
    pub(crate) fn new(cgroups: &[String], units: &[String], names: Vec<Regex>) -> Self {
        let unit = |name: &String| {
            if cgroup::is_unit(name) || name.ends_with(".slice") {
                name.clone()
            } else {
                format!("{name}.service")
            }
        };
        Self {
            cgroups: cgroups.iter().map(|path| cgroup::from_root(path)).collect(),
            units: units.iter().map(unit).collect(),
            names,
        }
    }

    pub(crate) fn describe(&self) -> impl Iterator<Item = String> {
        let cgroups = self.cgroups.iter().map(|path| format!("cgroup {}", path.display()));
        let units = self.units.iter().map(|unit| format!("unit {unit}"));
        cgroups
            .chain(units)
            .chain(self.names.iter().map(|pattern| format!("processes named /{pattern}/")))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.cgroups.is_empty() && self.units.is_empty() && self.names.is_empty()
    }

    pub(crate) fn has_names(&self) -> bool {
        !self.names.is_empty()
    }

    pub(crate) fn name_patterns(&self) -> Vec<String> {
        self.names.iter().map(|pattern| pattern.as_str().to_owned()).collect()
    }

    /// Regular expressions for the paths that [`Self::holds`] accepts.
    pub(crate) fn cgroup_patterns(&self) -> Vec<String> {
        let below = |cgroup: &PathBuf| {
            let parts = cgroup.iter().skip(1).map(|part| regex::escape(&part.to_string_lossy()));
            format!("^{}(/|$)", parts.map(|part| format!("/{part}")).collect::<String>())
        };
        let units = self.units.iter().map(|unit| format!("/{}(/|$)", regex::escape(unit)));
        self.cgroups.iter().map(below).chain(units).collect()
    }

    pub(crate) fn holds(&self, path: &str) -> bool {
        self.cgroups.iter().any(|cgroup| Path::new(path).starts_with(cgroup))
            || path.split('/').any(|part| self.units.iter().any(|unit| unit == part))
    }

    pub(crate) fn matches_name(&self, host: &(dyn Host + 'static), pid: u32, name: &str) -> bool {
        // The kernel keeps 15 bytes of a name.
        let program =
            (name.len() == 15 && !self.names.is_empty()).then(|| host.program_name(pid)).flatten();
        self.names.iter().any(|pattern| {
            pattern.is_match(name) || program.as_ref().is_some_and(|it| pattern.is_match(it))
        })
    }

    pub(crate) fn matches_cgroup(&self, host: &(dyn Host + 'static), pid: u32) -> bool {
        !(self.cgroups.is_empty() && self.units.is_empty())
            && Cgroup::all_of(host, pid).iter().any(|cgroup| self.holds(cgroup.path()))
    }
}
