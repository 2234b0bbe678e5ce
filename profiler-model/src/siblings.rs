//! Profiles that share their tables, as the blocks of one time range do.
//!
//! Blocks have mostly the same stacks, which are then built, filtered and counted once for all.
//! The handles of one sibling are valid in the others, and its tables hold what any of them uses.

use crate::profile::Profile;

impl Profile {
    /// Gives this profile's tables to `parts`, whose samples must have this profile's handles.
    pub fn share_tables(self, parts: &mut [Profile]) {
        if let [only] = parts {
            only.tables = self.tables;
        } else {
            let tables = self.tables.into_shared();
            parts.iter_mut().for_each(|part| part.tables = tables.clone());
        }
    }

    pub fn is_sibling_of(&self, other: &Profile) -> bool {
        std::ptr::eq(&*self.tables, &*other.tables)
    }

    /// Whether only its series refer to its tables.
    pub(crate) fn has_only_sums(&self) -> bool {
        self.events.is_empty() && self.wait_counts.is_empty()
    }

    /// Replaces each profile by what `edit` makes of it. That must treat all series alike, and keep
    /// them in order: it is given siblings as one profile, with the series of all.
    pub fn edit_each(profiles: &mut [Profile], edit: impl Fn(Profile) -> Profile) {
        let are_joined = |one: &Profile, next: &Profile| {
            one.is_sibling_of(next) && one.has_only_sums() && next.has_only_sums()
        };
        for siblings in profiles.chunk_by_mut(are_joined) {
            if let [only] = siblings {
                *only = edit(std::mem::take(only));
                continue;
            }
            let lengths: Vec<_> = siblings.iter().map(|it| it.series.len()).collect();
            let series = siblings.iter_mut().flat_map(|it| it.series.drain(..)).collect();
            let mut joint = edit(Profile { series, ..siblings[0].clone() });
            for (sibling, length) in siblings.iter_mut().zip(lengths) {
                sibling.series.extend(joint.series.drain(..length));
            }
            joint.share_tables(siblings);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Cost, FunctionKind, LabelSetId, Profile};

    /// `main;read 1` and `main;parse 2`, then `main;parse 30`.
    fn siblings() -> [Profile; 2] {
        let (mut tables, mut parts) = (Profile::default(), <[Profile; 2]>::default());
        for (part, leaf, value) in [(0, "read", 1), (0, "parse", 2), (1, "parse", 30)] {
            let frames = ["main", leaf].map(|it| tables.intern_stand_in(it, FunctionKind::Named));
            let stack = tables.intern_stack(frames);
            parts[part].add(stack, LabelSetId::default(), Cost { count: 1, value });
        }
        tables.share_tables(&mut parts);
        parts
    }

    fn leaves(profile: &Profile) -> Vec<(&str, u64)> {
        let leaf = |stack| profile.function_name(profile.split_leaf(stack).unwrap().1);
        profile.samples().map(|sample| (leaf(sample.stack), sample.cost.value)).collect()
    }

    #[test]
    fn siblings_that_are_edited_together_keep_their_own_samples() {
        let mut parts = siblings();
        Profile::edit_each(&mut parts, |it| {
            it.retain(|_| true, |frame| it.function_name(frame) != "read")
        });
        assert_eq!(leaves(&parts[0]), [("main", 1), ("parse", 2)]);
        assert_eq!(leaves(&parts[1]), [("parse", 30)]);
        assert!(parts[0].is_sibling_of(&parts[1]));
    }

    #[test]
    fn a_sibling_that_gets_a_new_stack_leaves_the_others_as_they_are() {
        let [mut one, other] = siblings();
        one.merge(&other);
        assert_eq!(leaves(&one), [("read", 1), ("parse", 32)]);
        assert!(one.is_sibling_of(&other));
        one.intern_stand_in("write", FunctionKind::Named);
        assert_eq!([one.frame_ids().len(), other.frame_ids().len()], [4, 3]);
        assert_eq!(leaves(&one), [("read", 1), ("parse", 32)]);
    }
}
