//! The service that a sample belongs to: what stays the same through restarts and deploys.

use std::fmt;

use crate::label;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Service {
    /// The label that names it.
    pub key: &'static str,
    pub name: String,
    /// Containers of one name are different services in different namespaces.
    pub namespace: Option<String>,
}

impl Service {
    /// The labels that tell services apart.
    pub const KEYS: [&str; 4] = [label::UNIT, label::CONTAINER_NAME, label::NAMESPACE, label::COMM];

    /// `label` looks up a label of the sample.
    pub fn of<'a>(label: impl Fn(&str) -> Option<&'a str>) -> Option<Self> {
        // All pods of a node may lie in the unit of their runtime.
        if let Some((name, namespace)) = label(label::CONTAINER_NAME).zip(label(label::NAMESPACE)) {
            let namespace = Some(namespace.to_owned());
            return Some(Self { key: label::CONTAINER_NAME, name: name.to_owned(), namespace });
        }
        [label::UNIT, label::CONTAINER_NAME, label::COMM].into_iter().find_map(|key| {
            let name = label(key).filter(|name| key != label::UNIT || !is_instance(name))?;
            Some(Self { key, name: name.to_owned(), namespace: None })
        })
    }

    /// What people call it: `shop/api` for a container in a namespace.
    pub fn title(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{namespace}/{}", self.name),
            None => self.name.clone(),
        }
    }

    /// The labels that select its samples.
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        let namespace = self.namespace.as_deref().map(|name| (label::NAMESPACE, name));
        [(self.key, self.name.as_str())].into_iter().chain(namespace)
    }
}

/// The scope of a login or a container has another name each time, as `session-42.scope` does.
fn is_instance(unit: &str) -> bool {
    unit.ends_with(".scope") && unit.contains(|c: char| c.is_ascii_digit())
}

/// As label filters, without the first `@`.
impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let filters: Vec<_> = self.labels().map(|(key, value)| format!("{key}={value}")).collect();
        f.write_str(&filters.join("@"))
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
    let pod = [("unit", "containerd.service"), ("container_name", "api"), ("namespace", "shop")];
    assert_eq!(of(&pod), "container_name=api@namespace=shop");
}
