//! What the data of plain and differential graphs share. Frames are stored a column at a time.

use serde::Serialize;

use super::layout::LaidOutFrame;
use crate::amount;
use crate::shorten::without_generics;
use crate::tree::{Name, Tree};

/// A function as a graph names it.
#[derive(Debug, Serialize)]
pub(super) struct Drawn {
    id: String,
    name: String,
    /// The shortened name, where that differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    short_name: Option<String>,
}

impl Drawn {
    /// `key` is its name in the tree.
    pub(super) fn new(key: &str, name: &str) -> Self {
        let short_name = Some(without_generics(name).into_owned()).filter(|short| short != name);
        Self { id: id_of(key), name: name.to_owned(), short_name }
    }
}

/// Five characters that stand for a function among its siblings. They end up in links that people
/// keep, so the hash (FNV-1a) is one that cannot change with a library.
pub(super) fn id_of(key: &str) -> String {
    let hash = key.bytes().fold(0xcbf2_9ce4_8422_2325, |hash: u64, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    let digit = |place| char::from_digit((hash / 36u64.pow(place) % 36) as u32, 36);
    (0..5).filter_map(digit).collect()
}

#[derive(Debug, Serialize)]
pub(super) struct Shape {
    depth: Vec<usize>,
    /// An index into the list of functions.
    function: Vec<usize>,
}

impl Shape {
    /// Also gives the list of functions, in which the root has no name.
    pub(super) fn of(tree: &Tree, frames: &[LaidOutFrame]) -> (Self, Vec<Option<Name>>) {
        let (mut names, mut indexes) = (vec![None], vec![0; tree.name_count()]);
        let function = frames.iter().map(|frame| {
            let Some(name) = tree.name_of(frame.node) else { return 0 };
            if indexes[name] == 0 {
                indexes[name] = names.len();
                names.push(Some(name));
            }
            indexes[name]
        });
        let function = function.collect();
        (Self { depth: frames.iter().map(|frame| frame.depth).collect(), function }, names)
    }
}

#[derive(Debug, Serialize)]
pub(super) struct Amounts(Vec<Amount>);

#[derive(Debug, Serialize)]
struct Amount(#[serde(serialize_with = "amount::json")] f64);

impl FromIterator<f64> for Amounts {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        Self(values.into_iter().map(Amount).collect())
    }
}
