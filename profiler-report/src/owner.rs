//! Whose code a frame is: the user's own, or a library's.

use std::sync::LazyLock;

use profiler_model::{FrameId, FunctionKind, Language, Profile};
use regex::Regex;

use crate::library::has_library_name;

/// Where packages and standard libraries are installed, in a file's path or a perf map's name.
static LIBRARY_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u)
          /(?:site|dist)-packages/ | /lib/python3 | <frozen\x20 | /node_modules/ | \bnode:[a-z_]
        | /gems/ | /lib/ruby/ | /share/php/ | /(?:lib|share|[a-z0-9_]+-linux-gnu)/perl(?:5|-base)?/
        | /\.cargo/(?:registry|git)/ | ^/rustc/ | /rustlib/ | ^/rust/deps/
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
pub(crate) enum Owner {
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

pub(crate) fn owner(profile: &Profile, frame: FrameId) -> Owner {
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
