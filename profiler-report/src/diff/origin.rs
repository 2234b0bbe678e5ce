//! Whose code each name stands for: the user's own or a library's, and in which binary and language.

use std::sync::LazyLock;

use profiler_model::{FrameId, FunctionKind, Language, Profile, Table};
use regex::Regex;

use super::names::Names;
use super::scripts;
use crate::library::has_library_name;
use crate::tree::{Name, Tree};

/// Where packages and standard libraries are installed, in a file's path or a perf map's name.
static LIBRARY_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u)
          /(?:site|dist)-packages/ | /lib/python3 | <frozen\x20 | /node_modules/ | \bnode:[a-z_]
        | /gems/ | /lib/ruby/ | /\.cargo/(?:registry|git)/ | ^/rustc/ | /rustlib/ | ^/rust/deps/
        | /pkg/mod/ | /(?:local|lib|share)/go(?:-[0-9.]+)?/src/ | /vendor/
        | ^/usr/include/ | /include/c\+\+/
    ";
    Regex::new(pattern).expect("the pattern is valid")
});
/// Library code that is known by its name, since folded stacks have neither files nor binaries.
static LIBRARY_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u) ^(?:
        # C and C++
          __ [a-z] \w+ $ | _(?:int|IO|dl)_ | _start$ | start_thread$ | clone3?$ | operator\x20(?:new|delete)
        | (?:[cm]alloc|realloc|c?free|mem(?:cpy|move|set|cmp|chr)|str(?:len|n?cmp|n?cpy|chr))$
        | (?:qsort(?:_r)?|v?[fs]?n?printf|p?(?:read|write)v?(?:64)?|syscall)$ | pthread_ | je_
        # Go
        | (?:runtime|syscall|reflect|sync|sort|strings|strconv|bytes|bufio|fmt|io|os|net|regexp|time)[./][\w(]
        | (?:internal|encoding|compress|crypto)/
        # The JVM
        | (?:javax?|jdk|sun|com\.sun|kotlin|scala|io\.netty|com\.fasterxml)\.
        | org\.(?:springframework|hibernate|apache|eclipse)\.
    )";
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Owner {
    /// No frame: the name of a process, or a label's value.
    #[default]
    Process,
    /// The user's, as far as anything tells.
    User,
    /// A package, a standard or shared library, or the kernel.
    Library,
    /// Code that goes by the name of its binary, and frames that are no code.
    Nameless,
}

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

fn owner(profile: &Profile, frame: FrameId) -> Owner {
    let (function, name) = (profile.function(frame), profile.function_name(frame));
    // With line tables only, all of Rust's inlined closures are called `{closure#0}` and so on.
    if function.kind != FunctionKind::Named
        || name.starts_with('[') && name.ends_with(']')
        || name.starts_with("{closure#")
    {
        return Owner::Nameless;
    }
    let module = profile.module(function.module);
    let binary = profile.string(module.path);
    let is_installed =
        ["/usr/lib", "/lib", "/usr/local/lib"].iter().any(|it| binary.starts_with(it))
            || LIBRARY_FOLDER.is_match(binary);
    let is_library = function.language == Language::Kernel
        || function.language == Language::Native && is_installed && binary.contains(".so")
        || [profile.string(function.file), name].iter().any(|text| LIBRARY_FOLDER.is_match(text))
        || has_library_name(name)
        || LIBRARY_NAME.is_match(name);
    if is_library { Owner::Library } else { Owner::User }
}
