//! Whose code each name stands for: the user's own or a library's, and in which binary and language.

use profiler_model::{FrameId, Language, Profile, Table};

use super::names::Names;
use super::scripts;
use crate::owner::{Owner, owner};
use crate::tree::{Name, Tree};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Origin {
    pub(super) owner: Owner,
    pub(super) language: Language,
    /// Numbers that stand for its binary, the name of its source file, and the script in its name.
    pub(super) module: Option<u32>,
    pub(super) file: Option<u32>,
    pub(super) script: Option<u32>,
    /// Whether only its name tells whose it is.
    pub(super) lacks_path: bool,
}

impl Origin {
    /// Whether a compiler could have made one of the other.
    pub(super) fn is_built_with(&self, other: &Self) -> bool {
        let is_kernel = |it: &Self| it.language == Language::Kernel;
        let is_process = |it: &Self| it.owner == Owner::Process;
        is_kernel(self) == is_kernel(other)
            && is_process(self) == is_process(other)
            && self.module.zip(other.module).is_none_or(|(one, other)| one == other)
    }
}

#[derive(Default)]
pub(super) struct Origins {
    by_name: Vec<Origin>,
    words: Table<Box<str>>,
}

impl Origins {
    pub(super) fn of(&self, name: Name) -> &Origin {
        &self.by_name[name]
    }

    pub(super) fn is_users(&self, name: Name) -> bool {
        self.of(name).owner == Owner::User
    }

    /// `rows` are the names that `tree` has for the frames of `profile`.
    pub(super) fn learn(
        &mut self,
        tree: &Tree,
        profile: &Profile,
        rows: &[Option<String>],
        names: &Names,
    ) {
        self.by_name.resize(tree.name_count(), Origin::default());
        for (frame, row) in profile.frame_ids().zip(rows) {
            if let Some(name) = row.as_ref().and_then(|row| tree.find(row))
                && self.by_name[name].owner == Owner::Process
            {
                self.by_name[name] = self.describe(profile, frame, names);
            }
        }
    }

    fn describe(&mut self, profile: &Profile, frame: FrameId, names: &Names) -> Origin {
        let (function, name) =
            (profile.function(frame), &*names.function(profile.function_name(frame)));
        let path = profile.string(function.file);
        let script = function.language.is_managed().then(|| scripts::place(name)).flatten();
        let mut number = |word: &str| {
            let word = word.rsplit('/').next().filter(|word| !word.is_empty())?;
            Some(self.words.intern(word, |word| word.into()))
        };
        let is_native = !function.language.is_managed();
        Origin {
            owner: owner(profile, frame),
            language: function.language,
            module: number(&names.module(profile.module_name(function.module)))
                .filter(|_| is_native),
            file: number(path),
            script: script.and_then(|place| number(&name[place])),
            lacks_path: !path.contains('/') && !name.contains('/'),
        }
    }
}
