//! The imports between the files of a Rust crate. A name counts for the file that defines it,
//! whichever files re-export it. `mod x;` is no import, and `#[cfg(test)]` code does not count.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Attribute, ImplItem, Item, UseTree};

use super::graph::Imports;

/// The segments of a path such as `crate::a::B`.
type Segments = Vec<String>;
type ReadFile<'a> = &'a dyn Fn(&Path) -> Option<String>;

/// Re-exports are followed this far, since globs may refer to each other without end.
const MAX_REEXPORTS: u32 = 8;

#[derive(Default)]
struct Module {
    file: PathBuf,
    parent: usize,
    children: HashMap<String, usize>,
    defined: HashSet<String>,
    /// What `use` brings into scope, by the name that it has here.
    used: Vec<(String, Segments)>,
    globs: Vec<Segments>,
    /// Every path that the module's code mentions.
    paths: HashSet<Segments>,
}

/// The modules of a crate, with the root first.
#[derive(Default)]
struct Crate(Vec<Module>);

pub(super) fn add_crate(root: &Path, read: ReadFile, imports: &mut Imports) -> Result<()> {
    let mut modules = Crate::default();
    modules.load_file(root, &root.with_file_name(""), 0, read)?;
    for (index, module) in modules.0.iter().enumerate() {
        for path in &module.paths {
            if let Some((owner, name)) = modules.find_item(index, path, 0) {
                imports.add(&module.file, &modules.0[owner].file, name);
            }
        }
    }
    Ok(())
}

impl Crate {
    /// `folder` holds the files of the module's children. A missing file is rustc's to report.
    fn load_file(
        &mut self,
        file: &Path,
        folder: &Path,
        parent: usize,
        read: ReadFile,
    ) -> Result<()> {
        let syntax = syn::parse_file(&read(file).unwrap_or_default())
            .with_context(|| format!("cannot parse {}", file.display()))?;
        self.load(file, syntax.items, folder, parent, read)
    }

    fn load(
        &mut self,
        file: &Path,
        items: Vec<Item>,
        folder: &Path,
        parent: usize,
        read: ReadFile,
    ) -> Result<()> {
        let index = self.0.len();
        self.0.push(Module { file: file.to_owned(), parent, ..Module::default() });
        for item in items.into_iter().filter(|item| !is_for_tests(item)) {
            let Item::Mod(child) = item else {
                self.0[index].add_item(item);
                continue;
            };
            let (name, child_index) = (child.ident.to_string(), self.0.len());
            let folder = folder.join(&name);
            self.0[index].children.insert(name, child_index);
            if let Some((_, items)) = child.content {
                self.load(file, items, &folder, index, read)?;
            } else if read(&folder.join("mod.rs")).is_some() {
                self.load_file(&folder.join("mod.rs"), &folder, index, read)?;
            } else {
                self.load_file(&folder.with_extension("rs"), &folder, index, read)?;
            }
        }
        Ok(())
    }

    /// The module that defines the first item on `path`, and the item's name there.
    fn find_item<'a>(
        &'a self,
        from: usize,
        path: &'a [String],
        depth: u32,
    ) -> Option<(usize, &'a str)> {
        let (name, rest) = path.split_first()?;
        if depth > MAX_REEXPORTS {
            return None;
        }
        if !rest.is_empty()
            && let Some(inner) = self.find_module(from, &path[..1], depth)
        {
            return self.find_item(inner, rest, depth);
        }
        let module = &self.0[from];
        if module.defined.contains(name) {
            return Some((from, name));
        }
        if module.used_as(name).next().is_some() {
            return module.used_as(name).find_map(|path| self.find_item(from, path, depth + 1));
        }
        self.globbed(from, depth).find_map(|source| self.find_item(source, &path[..1], depth + 1))
    }

    fn find_module(&self, from: usize, path: &[String], depth: u32) -> Option<usize> {
        let Some((name, rest)) = path.split_first() else { return Some(from) };
        if depth > MAX_REEXPORTS {
            return None;
        }
        let module = &self.0[from];
        let first = match name.as_str() {
            "crate" => 0,
            "self" => from,
            "super" => module.parent,
            _ => module.children.get(name).copied().or_else(|| {
                module.used_as(name).find_map(|path| self.find_module(from, path, depth + 1))
            })?,
        };
        self.find_module(first, rest, depth)
    }

    /// The modules of this crate that `from` imports with `*`.
    fn globbed(&self, from: usize, depth: u32) -> impl Iterator<Item = usize> {
        self.0[from].globs.iter().filter_map(move |path| self.find_module(from, path, depth))
    }
}

impl Module {
    fn used_as(&self, name: &str) -> impl Iterator<Item = &Segments> {
        self.used.iter().filter(move |(local, _)| local == name).map(|(_, path)| path)
    }

    fn add_item(&mut self, mut item: Item) {
        if let Item::Impl(block) = &mut item {
            block.items.retain(|member: &ImplItem| !is_for_tests(member));
        }
        if let Some(name) = defined_name(&item) {
            self.defined.insert(name.to_string());
        }
        self.add_tokens(item.into_token_stream());
    }

    /// Tokens, unlike the syntax tree, also show the paths in macros and attributes.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let mut tokens = tokens.into_iter();
        let mut path = Segments::new();
        let mut punctuation = String::new();
        while let Some(token) = tokens.next() {
            match token {
                TokenTree::Punct(mark) => {
                    punctuation.push(mark.as_char());
                    continue;
                }
                TokenTree::Ident(word) if word == "use" => {
                    let tree = tokens.by_ref().take_while(|token| token.to_string() != ";");
                    if let Ok(tree) = syn::parse2(tree.collect()) {
                        self.add_use(Segments::new(), &tree);
                    }
                }
                TokenTree::Ident(word) if punctuation == "::" => path.push(word.to_string()),
                TokenTree::Ident(_) if punctuation == "." => {}
                TokenTree::Ident(word) => {
                    self.paths.insert(std::mem::replace(&mut path, vec![word.to_string()]));
                }
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                TokenTree::Literal(_) => {}
            }
            punctuation.clear();
        }
        self.paths.insert(path);
    }

    fn add_use(&mut self, mut path: Segments, tree: &UseTree) {
        let (name, rename) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(path, &step.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(path.clone(), tree));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
        };
        if name != "self" {
            path.push(name.to_string());
        }
        let local = rename.or_else(|| path.last().cloned()).unwrap_or_default();
        self.paths.insert(path.clone());
        self.used.push((local, path));
    }
}

fn defined_name(item: &Item) -> Option<&syn::Ident> {
    match item {
        Item::Const(item) => Some(&item.ident),
        Item::Enum(item) => Some(&item.ident),
        Item::Fn(item) => Some(&item.sig.ident),
        Item::Macro(item) => item.ident.as_ref(),
        Item::Static(item) => Some(&item.ident),
        Item::Struct(item) => Some(&item.ident),
        Item::Trait(item) => Some(&item.ident),
        Item::Type(item) => Some(&item.ident),
        Item::Union(item) => Some(&item.ident),
        _ => None,
    }
}

fn is_for_tests(item: &impl ToTokens) -> bool {
    let leading_attributes = |input: syn::parse::ParseStream| {
        let attributes = Attribute::parse_outer(input)?;
        input.parse::<TokenStream>()?;
        Ok(attributes)
    };
    let attributes = syn::parse::Parser::parse2(leading_attributes, item.to_token_stream());
    attributes.unwrap_or_default().iter().any(|attribute| {
        attribute.path().is_ident("cfg")
            && attribute.parse_args::<syn::Ident>().is_ok_and(|condition| condition == "test")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The circles of a crate with the files `lib.rs`, `a.rs` and `b/mod.rs`.
    fn circles(lib: &str, a: &str, b: &str) -> String {
        let read = |file: &Path| match file.to_str()? {
            "lib.rs" => Some(format!("mod a; mod b; {lib}")),
            "a.rs" => Some(format!("pub struct A; {a}")),
            "b/mod.rs" => Some(format!("pub struct B; {b}")),
            _ => None,
        };
        let mut imports = Imports::default();
        add_crate("lib.rs".as_ref(), &read, &mut imports).unwrap();
        imports.circles().iter().map(ToString::to_string).collect()
    }

    #[test]
    fn every_way_to_name_an_item_is_an_import() {
        for a in [
            "use crate::b::B;",
            "use super::{b::{self as other}}; fn f(_: other::B) {}",
            "use crate::b::*; fn f(_: B) {}",
            "use crate::Renamed;",
            "fn f() { use crate::b::B; }",
            "fn f() { println!(\"{}\", crate::b::B::NAME); }",
            "mod inner { fn f(_: super::super::b::B) {} }",
        ] {
            assert_eq!(
                circles("pub use self::b::B as Renamed;", a, "use crate::a::A;"),
                "2 files import each other:\n  a.rs -> b/mod.rs: B\n  b/mod.rs -> a.rs: A\n",
                "{a}"
            );
        }
    }

    #[test]
    fn tests_and_other_crates_are_not_imports() {
        for a in [
            "#[cfg(test)] mod tests { use crate::b::B; }",
            "impl A { #[cfg(test)] fn f(_: crate::b::B) {} }",
            "use other::b::B;",
        ] {
            assert_eq!(circles("", a, "use crate::a::A;"), "", "{a}");
        }
    }

    #[test]
    fn a_child_may_use_what_its_parent_defines_until_the_parent_uses_the_child() {
        assert_eq!(circles("struct Root;", "use crate::Root;", ""), "");
        assert_eq!(
            circles("struct Root(a::A);", "use crate::Root;", ""),
            "2 files import each other:\n  a.rs -> lib.rs: Root\n  lib.rs -> a.rs: A\n"
        );
    }
}
