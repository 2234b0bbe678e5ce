//! Numbers the parts of a pool. Each frame of each stack looks one up, so most take no hashing.

use foldhash::HashMap;

use super::scene::Part;

const NONE: u32 = u32::MAX;

pub(super) struct Numbers {
    /// By name, those of its self cost and of its total.
    of_names: Vec<[u32; 2]>,
    of_calls: HashMap<(u32, u32), u32>,
}

impl Numbers {
    pub(super) fn new(names: usize) -> Self {
        Self { of_names: vec![[NONE; 2]; names], of_calls: HashMap::default() }
    }

    pub(super) fn get(&self, part: Part) -> Option<usize> {
        let number = match part {
            Part::Own(name) => self.of_names[name][0],
            Part::Total(name) => self.of_names[name][1],
            Part::Call(caller, callee) => *self.of_calls.get(&(caller as u32, callee as u32))?,
        };
        (number != NONE).then_some(number as usize)
    }

    /// A part that has none yet gets `next`.
    pub(super) fn get_or(&mut self, part: Part, next: usize) -> usize {
        let number = match part {
            Part::Own(name) => &mut self.of_names[name][0],
            Part::Total(name) => &mut self.of_names[name][1],
            Part::Call(caller, callee) => {
                self.of_calls.entry((caller as u32, callee as u32)).or_insert(NONE)
            }
        };
        *number = (*number).min(next as u32);
        *number as usize
    }
}
