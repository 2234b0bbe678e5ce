//! A sample's labels as attributes of its resource and of itself, by the semantic conventions.

use std::collections::BTreeMap;

use profiler_model::cgroup::{PodPath, container_id};
use profiler_model::{LabelSetId, Labels, Profile, label};
use profiler_proto::otlp::{AnyValue, ArrayValue, any_value};

use crate::conventions::cut_to_size;

/// The version of the conventions that these names follow.
pub(super) const SCHEMA_URL: &str = "https://opentelemetry.io/schemas/1.44.0";

const OF_RESOURCE: [(&str, &str); 11] = [
    (label::HOST, "host.name"),
    (label::PID, "process.pid"),
    (label::UID, "process.user.id"),
    (label::COMM, "process.executable.name"),
    (label::CMDLINE, "process.command_line"),
    (label::CGROUP, "process.linux.cgroup"),
    (label::UNIT, "systemd.unit.name"),
    (label::CONTAINER, "container.id"),
    (label::POD, "k8s.pod.name"),
    (label::NAMESPACE, "k8s.namespace.name"),
    (label::CONTAINER_NAME, "k8s.container.name"),
];
const OF_SAMPLE: [(&str, &str); 2] = [(label::THREAD, "thread.name"), (label::TID, "thread.id")];
const NUMBERS: [&str; 3] = [label::PID, label::UID, label::TID];
/// The user's keys for a service, the best first. Pyroscope refuses `service_name` as an attribute.
const SERVICE_KEYS: [&str; 3] = ["service.name", "service_name", "service"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Value {
    Text(String),
    Number(i64),
    /// A list of one text.
    List(String),
}

pub(super) type Attributes = BTreeMap<String, Value>;

pub(super) struct Described {
    pub(super) resource: Attributes,
    pub(super) sample: Attributes,
}

impl Described {
    /// `own` are the labels that the user gave to every sample.
    pub(super) fn new(window: &Profile, set: LabelSetId, own: &Labels) -> Self {
        let get = |key: &str| window.label(set, key).filter(|value| !value.is_empty());
        let renamed = |names: &[(&str, &str)]| -> Attributes {
            let attribute = |&(ours, theirs): &(&str, &str)| {
                let value = get(ours)?;
                let number = value.parse().ok().filter(|_| NUMBERS.contains(&ours));
                Some((theirs.to_owned(), number.map_or_else(|| text(value), Value::Number)))
            };
            names.iter().filter_map(attribute).collect()
        };
        let (mut resource, mut sample) = (renamed(&OF_RESOURCE), renamed(&OF_SAMPLE));
        resource.extend(derived(get).into_iter().map(|(key, value)| (key.to_owned(), value)));
        for (key, value) in window.labels(set).filter(|(_, value)| !value.is_empty()) {
            let is_renamed = OF_RESOURCE.iter().chain(&OF_SAMPLE).any(|(ours, _)| *ours == key);
            if !is_renamed && key != label::IMAGE && !SERVICE_KEYS.contains(&key) {
                let attributes = if own.contains_key(key) { &mut resource } else { &mut sample };
                attributes.insert(key.to_owned(), text(value));
            }
        }
        Self { resource, sample }
    }
}

/// The attributes of a resource that no label has as they are.
fn derived<'a>(get: impl Fn(&str) -> Option<&'a str>) -> Vec<(&'static str, Value)> {
    let cgroup = get(label::CGROUP).unwrap_or_default();
    let unit = get(label::UNIT).and_then(|unit| unit.strip_suffix(".service"));
    // Kernel threads are numbered by CPU: `kworker/3:1`.
    let program = get(label::COMM).and_then(|comm| comm.split('/').find(|it| !it.is_empty()));
    let service = SERVICE_KEYS.into_iter().chain([label::CONTAINER_NAME]).find_map(&get);
    let image = get(label::IMAGE).map(Image::parse).unwrap_or_default();
    let list = |value: &str| Value::List(cut_to_size(value));
    let all = [
        ("service.name", service.or(unit).or(program).or(Some("unknown_service")).map(text)),
        ("service.namespace", get(label::NAMESPACE).map(text)),
        // A Collector finds the rest of a pod by these two.
        ("container.id", container_id(cgroup).map(text)),
        ("k8s.pod.uid", PodPath::of(cgroup).map(|pod| text(&pod.uid))),
        ("container.image.name", image.name.map(text)),
        ("container.image.tags", image.tag.map(list)),
        ("container.image.repo_digests", image.digest.as_deref().map(list)),
    ];
    all.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

#[derive(Debug, Default, PartialEq)]
struct Image<'a> {
    name: Option<&'a str>,
    tag: Option<&'a str>,
    /// With the name before it.
    digest: Option<String>,
}

impl<'a> Image<'a> {
    /// `HOST:PORT/NAME:TAG@DIGEST`
    fn parse(reference: &'a str) -> Self {
        let (tagged, digest) = reference.split_once('@').unzip();
        let tagged = tagged.unwrap_or(reference);
        let (name, tag) = tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unzip();
        let name = name.unwrap_or(tagged);
        Self { name: Some(name), tag, digest: digest.map(|digest| format!("{name}@{digest}")) }
    }
}

pub(super) fn text(value: &str) -> Value {
    Value::Text(cut_to_size(value))
}

impl Value {
    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Text(text) | Self::List(text) => text.len(),
            Self::Number(_) => size_of::<i64>(),
        }
    }
}

impl From<Value> for AnyValue {
    fn from(value: Value) -> Self {
        let value = match value {
            Value::Text(text) => any_value::Value::StringValue(text),
            Value::Number(number) => any_value::Value::IntValue(number),
            Value::List(text) => {
                any_value::Value::ArrayValue(ArrayValue { values: vec![Value::Text(text).into()] })
            }
        };
        Self { value: Some(value) }
    }
}

#[test]
fn the_port_of_a_registry_is_no_tag() {
    let image = |name, tag, digest: Option<&str>| Image {
        name: Some(name),
        tag,
        digest: digest.map(str::to_owned),
    };
    assert_eq!(Image::parse("r:5000/api"), image("r:5000/api", None, None));
    assert_eq!(Image::parse("r:5000/api:1.4"), image("r:5000/api", Some("1.4"), None));
    assert_eq!(Image::parse("api:2@sha256:ab"), image("api", Some("2"), Some("api@sha256:ab")));
}
