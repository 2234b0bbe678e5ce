//! The signs of a deploy: a restart, a new build, or a label with a new value. Out-of-memory kills
//! are marked in the same way.
//!
//! The serialized form is part of the store and fleet formats.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::label;
use crate::service::Service;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Deploy {
    pub time: Timestamp,
    pub kind: DeployKind,
    /// The binary's file name, or the label's key. For a kill, the program that ended then, if any.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Its build ID or its value, before and after. For a kill, `from` is the program's last size in bytes.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub from: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub to: String,
    /// Those of the service's samples; for a label, those of the recording.
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeployKind {
    Restart,
    Build,
    Label,
    /// The kernel killed a process of this cgroup for lack of memory. It does not say which.
    #[serde(rename = "oom-kill")]
    OomKill,
    /// It killed one somewhere on the host, and no cgroup that is left tells where.
    #[serde(rename = "host-oom-kill")]
    HostOomKill,
}

impl Deploy {
    pub fn restart(time: Timestamp, labels: BTreeMap<String, String>) -> Self {
        let [name, from, to] = Default::default();
        Self { time, kind: DeployKind::Restart, name, from, to, labels }
    }

    pub fn is_kill(&self) -> bool {
        matches!(self.kind, DeployKind::OomKill | DeployKind::HostOomKill)
    }

    /// Where a kill is known to have happened, and what ended at that time.
    fn write_kill(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let label = |key| self.labels.get(key).map(String::as_str);
        match label(label::UNIT).or(label(label::CGROUP)).filter(|&place| place != "/") {
            _ if self.kind == DeployKind::HostOomKill => {
                write!(f, "out-of-memory kill on the host")?
            }
            Some(place) => write!(f, "out-of-memory kill in {place}")?,
            None => write!(f, "out-of-memory kill")?,
        }
        let Some((pid, bytes)) = label(label::PID).zip(self.from.parse::<u64>().ok()) else {
            return Ok(());
        };
        write!(
            f,
            ", as {} ({pid}) ended, last seen with {} MiB",
            self.name,
            bytes.div_ceil(1 << 20)
        )
    }

    /// None if it concerns all services of its host.
    pub fn service(&self) -> Option<Service> {
        Service::of(|key| self.labels.get(key).map(String::as_str))
    }

    /// `restarted, new build of api`. What many hosts did is said once.
    pub fn describe<'a>(deploys: impl IntoIterator<Item = &'a Self>) -> String {
        let mut all: Vec<_> = deploys.into_iter().map(|it| (it.kind, it.to_string())).collect();
        all.sort();
        all.dedup();
        let mut words: Vec<_> = all.into_iter().map(|(_, words)| words).collect();
        if words.len() > 4 {
            let more = words.split_off(3).len();
            words.push(format!("{more} more"));
        }
        words.join(", ")
    }
}

impl fmt::Display for Deploy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, from, to, .. } = self;
        match self.kind {
            DeployKind::Restart => write!(f, "restarted"),
            DeployKind::Build => write!(f, "new build of {name}"),
            DeployKind::Label => write!(f, "{name} {from} -> {to}"),
            DeployKind::OomKill | DeployKind::HostOomKill => self.write_kill(f),
        }
    }
}
