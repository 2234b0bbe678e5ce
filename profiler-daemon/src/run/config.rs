//! The service's configuration file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use profiler_store::Retention;
use serde::Deserialize;

use super::flags::Unwind;
use crate::capture::SamplerKind;

const MAX_BYTES: u64 = 1 << 20;
const EXAMPLES: [&str; 18] = [
    "frequency = 19",
    r#"window = "10s""#,
    r#"unwind = "auto""#,
    "off_cpu = false",
    r#"sampler = "bpf""#,
    r#"store = "/var/lib/profilerd""#,
    r#"metrics = "127.0.0.1:9464""#,
    r#"changes_every = "1h""#,
    r#"push = ["clickhouse://db:8123/profiles"]"#,
    r#"cgroup = ["/kubepods.slice"]"#,
    r#"unit = ["nginx.service"]"#,
    r#"comm = ["^postgres$"]"#,
    r#"request_labels = ["route"]"#,
    "pod_images = false",
    r#"max_age = "30d""#,
    r#"max_size = "1.5 GB""#,
    r#"windows_for = "2h""#,
    r#"minutes_for = "2d""#,
];

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Config {
    pub(super) frequency: Option<u32>,
    #[serde(with = "humantime_serde")]
    pub(super) window: Option<Duration>,
    pub(super) unwind: Option<Unwind>,
    pub(super) off_cpu: bool,
    pub(super) sampler: Option<SamplerKind>,
    pub(super) store: Option<PathBuf>,
    pub(super) metrics: Option<SocketAddr>,
    #[serde(with = "humantime_serde")]
    pub(super) changes_every: Option<Duration>,
    pub(super) push: Urls,
    pub(super) cgroup: Vec<String>,
    pub(super) unit: Vec<String>,
    pub(super) comm: Vec<String>,
    pub(super) request_labels: Vec<String>,
    pub(super) pod_images: bool,
    pub(super) labels: BTreeMap<String, String>,
    retention: RetentionTable,
}

/// No error about it quotes the value, which may hold a password.
#[derive(Debug, Default, Deserialize)]
#[serde(untagged, expecting = "push takes a URL in quotes, or a list of them")]
pub(super) enum Urls {
    One(String),
    Several(Vec<String>),
    #[default]
    None,
}

impl Urls {
    pub(super) fn all(&self) -> &[String] {
        match self {
            Self::One(url) => std::slice::from_ref(url),
            Self::Several(urls) => urls,
            Self::None => &[],
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RetentionTable {
    #[serde(with = "humantime_serde")]
    max_age: Option<Duration>,
    max_size: Option<ByteSize>,
    #[serde(with = "humantime_serde")]
    windows_for: Option<Duration>,
    #[serde(with = "humantime_serde")]
    minutes_for: Option<Duration>,
}

impl Config {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let mut text = String::new();
        let read =
            File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_string(&mut text));
        read.with_context(|| format!("cannot read the configuration {path:?} as UTF-8 text"))?;
        ensure!(
            text.len() as u64 <= MAX_BYTES,
            "the configuration {path:?} is over 1 MiB; is it the right file?"
        );
        let config: Self = toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            let key = before.rsplit('\n').next().and_then(|start| start.split_once('='));
            let fix = key.and_then(|(key, _)| example_of(key.trim()));
            let fix = fix.map(|example| format!("; write it like `{example}`")).unwrap_or_default();
            anyhow!("{}, line {line}: {}{fix}", path.display(), error.message())
        })?;
        if let Some(key) = config.labels.keys().find(|key| example_of(key).is_some()) {
            bail!(
                "{}: `{key}` is a setting, but stands under [labels]; move it to its own section, or rename the label",
                path.display()
            );
        }
        let Retention { max_age, max_bytes, .. } = config.retention();
        // A slip of the unit would erase the history.
        ensure!(
            max_bytes >= 1_000_000 && max_age >= Duration::from_secs(3600),
            "{}: this retention would keep next to nothing; give max_size a unit (\"1 GB\"), and max_age an hour or more (\"30d\"; `m` means minutes)",
            path.display()
        );
        Ok(config)
    }

    pub(super) fn retention(&self) -> Retention {
        let (given, default) = (&self.retention, Retention::default());
        Retention {
            max_age: given.max_age.unwrap_or(default.max_age),
            max_bytes: given.max_size.map_or(default.max_bytes, |size| size.as_u64()),
            windows_for: given.windows_for.unwrap_or(default.windows_for),
            minutes_for: given.minutes_for.unwrap_or(default.minutes_for),
        }
    }
}

fn example_of(key: &str) -> Option<&'static str> {
    EXAMPLES.into_iter().find(|example| example.split(' ').next() == Some(key))
}
