//! The service that a sample belongs to: what stays the same through restarts and deploys.

use std::fmt;

use crate::label;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Service {
    /// One of [`Self::KEYS`].
    pub key: &'static str,
    pub name: String,
}

impl Service {
    /// The labels that may name it, the best first.
    pub const KEYS: [&str; 3] = [label::UNIT, label::CONTAINER_NAME, label::COMM];

    /// `label` looks up a label of the sample.
    pub fn of<'a>(label: impl Fn(&str) -> Option<&'a str>) -> Option<Self> {
        Self::KEYS.into_iter().find_map(|key| {
            let name = label(key).filter(|name| key != label::UNIT || !is_instance(name))?;
            Some(Self { key, name: name.to_owned() })
        })
    }
}

/// The scope of a login or a container has another name each time, as `session-42.scope` does.
fn is_instance(unit: &str) -> bool {
    unit.ends_with(".scope") && unit.contains(|c: char| c.is_ascii_digit())
}

/// As a label filter.
impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={}", self.key, self.name)
    }
}

#[test]
fn a_service_is_a_unit_with_a_steady_name_or_else_a_container_or_a_program() {
    let of = |labels: &[(&str, &'static str)]| {
        let label = |key: &str| labels.iter().find(|it| it.0 == key).map(|it| it.1);
        Service::of(label).map(|it| it.to_string()).unwrap_or_default()
    };
    assert_eq!(of(&[("unit", "php8.2-fpm.service"), ("comm", "php")]), "unit=php8.2-fpm.service");
    assert_eq!(of(&[("unit", "session-42.scope"), ("comm", "cc1")]), "comm=cc1");
    let pod = [("unit", "docker-3f9a.scope"), ("container_name", "api"), ("comm", "node")];
    assert_eq!(of(&pod), "container_name=api");
}
