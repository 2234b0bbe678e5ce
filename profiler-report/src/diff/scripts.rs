//! Finds the script in a function's name, and pairs scripts that a build renamed, as bundlers do.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::Side;

/// The file in `total (shop.py)`, or in a perf map's `py::total:shop.py` and `JS:total shop.js:3`.
static SCRIPT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)[ :(]([\w./-]+\.(?:py|[cm]?js|ts|rb|php))[:0-9]*\)?$")
        .expect("the pattern is valid")
});
/// Any two scripts can share a few names, such as `main` and `<module>`.
const FEWEST_SHARED: usize = 5;
/// Pairing takes the square of this.
const MOST_SCRIPTS: usize = 200;

/// Where the path of its script stands in a function's name.
pub(super) fn place(name: &str) -> Option<Range<usize>> {
    Some(SCRIPT.captures(name)?.get(1)?.range())
}

/// By each script that only the first side has, the new one that has most of its functions.
pub(super) fn renamed(sides: &[Side; 2]) -> BTreeMap<String, String> {
    let scripts = sides.each_ref().map(functions_by_script);
    let [gone, mut new] = [0, 1].map(|side| {
        let mut own: Vec<_> =
            scripts[side].iter().filter(|it| !scripts[1 - side].contains_key(it.0)).collect();
        own.sort_by_key(|(_, functions)| std::cmp::Reverse(functions.len()));
        own.truncate(MOST_SCRIPTS);
        own
    });
    let pair = |(old, functions): (&&str, &BTreeSet<&str>)| {
        let shared = new.iter().map(|(_, others)| functions.intersection(others).count());
        let (at, shared) = shared.enumerate().max_by_key(|&(_, shared)| shared)?;
        let is_same = shared >= FEWEST_SHARED && 3 * shared > functions.len().min(new[at].1.len());
        is_same.then(|| (old.to_string(), new.remove(at).0.to_string()))
    };
    gone.into_iter().filter_map(pair).collect()
}

fn functions_by_script(side: &Side) -> BTreeMap<&str, BTreeSet<&str>> {
    let names = side.profiles.iter().flat_map(|profile| {
        let managed = profile.frame_ids().filter(|&id| profile.function(id).language.is_managed());
        managed.map(|id| profile.function_name(id))
    });
    let mut scripts = BTreeMap::<_, BTreeSet<_>>::new();
    for name in names.collect::<BTreeSet<_>>() {
        if let Some(place) = place(name) {
            scripts.entry(&name[place.clone()]).or_default().insert(&name[..place.start]);
        }
    }
    scripts
}
