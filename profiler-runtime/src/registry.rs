//! The runtimes that are known.

use crate::cpython::CPython;
use crate::dotnet::DotNet;
use crate::hotspot::HotSpot;
use crate::runtime::Runtime;
use crate::v8::V8;

/// Those that generate most code come first, since a process may embed several.
const RUNTIMES: [&dyn Runtime; 4] = [&HotSpot, &V8, &DotNet, &CPython];

/// The runtime of a process that has mapped these files, with the place of its own binary among them.
pub fn detect(file_names: &[impl AsRef<str>]) -> Option<(&'static dyn Runtime, usize)> {
    RUNTIMES.into_iter().find_map(|runtime| {
        let mut stems = file_names.iter().map(|name| name.as_ref().split('.').next().unwrap_or(""));
        Some((runtime, stems.position(|stem| runtime.is_binary(stem))?))
    })
}

#[test]
fn a_runtime_is_known_by_its_binary_and_not_by_a_similar_name() {
    let found = |names: &[&str]| detect(names).map(|(runtime, at)| (runtime.name(), at));
    assert_eq!(found(&["java", "libjvm.so", "libpython3.11.so.1.0"]), Some(("The JVM", 1)));
    assert_eq!(found(&["app", "libnode.so.108"]), Some(("Node", 1)));
    assert_eq!(found(&["python3.12", "libc.so.6"]), Some(("Python", 0)));
    assert_eq!(found(&["node_exporter", "libc.so.6"]), None);
}
