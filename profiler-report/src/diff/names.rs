//! Gives the same code the same name on both sides, whatever the build or the process did to it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use foldhash::HashMap;
use profiler_model::{FrameId, Profile};
use regex::Regex;

use super::{Options, Side, Substitution, scripts};
use crate::By;
use crate::group::FrameText;

/// What differs from build to build or from process to process. Groups are kept.
static BUILD_DETAILS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u)
          ::h[0-9a-f]{16}\b                                   # Rust's legacy hash
        | \[[0-9a-f]{12,16}\](::)                             # the hash of a crate
        | \x20\[clone\x20\.[\w.]+\] | \x20\(\.[a-z_]+[\w.]*\) # a suffix, demangled
        | \.(?:llvm|isra|part|constprop|lto_priv|specialized|__uniq|cold)\.\d+
        | \.(?:cold|localalias)(?:\.[a-z_]+\.\d+)*$
        | \b(perf)-\d+(\.map) | \b(jitted)-\d+-\d+(\.so) | (\[JIT\])\x20tid\x20\d+
        | (\$\$Lambda)(?:\$\d+)?[/.](?:0x)?[0-9a-f]+          # Java
        | ^((?:JS|LazyCompile|Function|InterpretedFunction):)[*~^+]'?  # V8's tier
        | ([\x20:(])(?:file://)?/(?u:[^/\x20:()]+/)+                    # the folder of a script
        | -[0-9a-f]{16}(\.so|\]|$)                            # Cargo's hash in a file name
    ";
    Regex::new(pattern).expect("the pattern is valid")
});

/// A function's name without what differs from build to build.
pub fn normalized(name: &str) -> String {
    // Matching is much quicker than capturing, and few names match.
    if !BUILD_DETAILS.is_match(name) {
        return name.to_owned();
    }
    let kept = |found: &regex::Captures| {
        found.iter().skip(1).flatten().map(|group| group.as_str()).collect::<String>()
    };
    BUILD_DETAILS.replace_all(name, kept).into_owned()
}

fn edited(name: &str, edits: &[Substitution]) -> String {
    edits.iter().fold(name.to_owned(), |name, edit| edit.apply(&name).into_owned())
}

pub(super) struct Names<'a> {
    options: &'a Options,
    /// By side, the paths that differ only in their build folder, with what they have in common.
    files: [HashMap<String, String>; 2],
    /// The main executable before and after, where its name changed.
    main: Option<[String; 2]>,
    /// The new name of each script that was renamed.
    scripts: BTreeMap<String, String>,
}

impl<'a> Names<'a> {
    pub(super) fn new(sides: &[Side; 2], options: &'a Options) -> Self {
        let shows_files = matches!(options.by, By::File | By::FileFunction | By::Line);
        let files = if shows_files && !options.verbatim {
            common_ends(sides, options)
        } else {
            Default::default()
        };
        let scripts = if options.verbatim { BTreeMap::new() } else { scripts::renamed(sides) };
        Self { options, files, main: renamed_main(sides), scripts }
    }

    /// A binary's name, as both sides know it.
    pub(super) fn module(&self, name: &str) -> String {
        match &self.main {
            Some([old, new]) if name == old => normalized(new),
            _ => normalized(name),
        }
    }

    /// A function's name, as both sides know its script.
    pub(super) fn function<'n>(&self, name: &'n str) -> Cow<'n, str> {
        let place = if self.scripts.is_empty() { None } else { scripts::place(name) };
        match place.and_then(|place| Some((self.scripts.get(&name[place.clone()])?, place))) {
            Some((new, place)) => [&name[..place.start], new, &name[place.end..]].concat().into(),
            None => name.into(),
        }
    }

    pub(super) fn row_of(&self, side: usize, profile: &Profile, frame: FrameId) -> Option<String> {
        let text = FrameText::of(profile, frame);
        let mut function = edited(&self.function(text.function), &self.options.function_edits);
        let mut module = text.module.to_owned();
        if let Some([old, new]) = &self.main
            && module == *old
        {
            function = if function == format!("[{old}]") { format!("[{new}]") } else { function };
            module.clone_from(new);
        }
        if !self.options.verbatim {
            function = normalized(&function);
            module = normalized(&module);
        }
        let file = edited(text.file, &self.options.file_edits);
        let file = self.files[side].get(&file).unwrap_or(&file);
        self.options.by.row_of(&FrameText { function: &function, file, module: &module, ..text })
    }
}

/// Several executables that come and go, as on a whole host, are not one program renamed.
fn renamed_main(sides: &[Side; 2]) -> Option<[String; 2]> {
    let [before, after] = sides.each_ref().map(|side| {
        let each = side.profiles.iter().flat_map(|profile| {
            profile
                .module_ids()
                .filter(|&id| profile.module(id).is_main)
                .map(|id| profile.module_name(id))
        });
        each.collect::<BTreeSet<_>>()
    });
    let [gone, new] =
        [(&before, &after), (&after, &before)].map(|(a, b)| a.difference(b).collect::<Vec<_>>());
    match (gone.as_slice(), new.as_slice()) {
        ([old], [new]) if before.len() == 1 || share_functions(sides, [old, new]) => {
            Some([old.to_string(), new.to_string()])
        }
        _ => None,
    }
}

/// Whether most functions of one of two binaries have a namesake in the other.
fn share_functions(sides: &[Side; 2], binaries: [&str; 2]) -> bool {
    let [before, after] = [0, 1].map(|side| {
        let frames = sides[side]
            .profiles
            .iter()
            .flat_map(|profile| profile.frame_ids().map(move |id| FrameText::of(profile, id)));
        let own = frames.filter(|frame| frame.module == binaries[side]);
        // Every program has these.
        let telling = own.map(|it| it.function).filter(|name| !["_start", "main"].contains(name));
        telling.collect::<BTreeSet<_>>()
    });
    2 * before.intersection(&after).count() > before.len().min(after.len())
}

/// Pairs each path that only one side has with the other side's that ends most like it.
fn common_ends(sides: &[Side; 2], options: &Options) -> [HashMap<String, String>; 2] {
    let paths = sides.each_ref().map(|side| {
        let each = side
            .profiles
            .iter()
            .flat_map(|profile| profile.frame_ids().map(|id| FrameText::of(profile, id).file));
        let distinct: BTreeSet<&str> = each.filter(|file| !file.is_empty()).collect();
        distinct.iter().map(|file| edited(file, &options.file_edits)).collect::<BTreeSet<_>>()
    });
    // For each end of a path, from the longest, the paths of each side that have it.
    let mut ends = BTreeMap::<_, [Vec<&str>; 2]>::new();
    for side in 0..2 {
        for path in paths[side].difference(&paths[1 - side]) {
            for start in path.rmatch_indices('/').take(32).map(|(at, _)| at + 1).chain([0]) {
                ends.entry((std::cmp::Reverse(path.len() - start), &path[start..])).or_default()
                    [side]
                    .push(path);
            }
        }
    }
    let mut common: [HashMap<String, String>; 2] = Default::default();
    for ((_, end), mut found) in ends {
        (0..2).for_each(|side| found[side].retain(|path| !common[side].contains_key(*path)));
        if let ([before], [after]) = (found[0].as_slice(), found[1].as_slice()) {
            common[0].insert(before.to_string(), end.to_owned());
            common[1].insert(after.to_string(), end.to_owned());
        }
    }
    common
}

#[cfg(test)]
mod tests {
    use super::normalized;

    #[test]
    fn what_builds_and_processes_add_to_a_name_is_dropped() {
        for (name, plain) in [
            ("app::run::h0123456789abcdef.llvm.99817", "app::run"),
            ("core[9f3a1c2b4d5e6f70]::fmt::write", "core::fmt::write"),
            ("msort.isra.0.part.12.cold", "msort"),
            ("parse(char*) [clone .constprop.0] [clone .cold]", "parse(char*)"),
            ("app::run (.llvm.123)", "app::run"),
            ("[perf-1234.map]", "[perf.map]"),
            ("Main$$Lambda$14/0x0000000800c03000.run", "Main$$Lambda.run"),
            ("JS:*render /ci/build-17/view.js:10", "JS:render view.js:10"),
            ("[app-0123456789abcdef]", "[app]"),
            ("net/http.partition.coldStart", "net/http.partition.coldStart"),
        ] {
            assert_eq!(normalized(name), plain);
        }
    }
}
