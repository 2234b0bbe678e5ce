//! Tells sibling closures, async blocks and lambdas apart, which all have one name.

use profiler_binary::SymbolTable;

use crate::demangle::demangle;
use crate::dwarf::Declaration;
use crate::scratch::Scratch;
use crate::texts::Addresses;

/// How Rust's legacy mangling names them all.
const ANONYMOUS: &str = "{{closure}}";

/// The part of a name before its closure, if the name is a closure's. It is empty where DWARF
/// gives no qualified name.
pub(crate) fn enclosing(name: &str) -> Option<&str> {
    if name.starts_with("operator()")
        || ["{closure#", "{async_"].iter().any(|start| name.starts_with(start))
    {
        return Some("");
    }
    if let Some((owner, _)) = name.rsplit_once("::operator()") {
        // GCC's name for the class, then Clang's.
        let class = owner.rfind("::{lambda(").filter(|_| owner.ends_with('}'));
        let class = class.or(owner
            .rfind("::$_")
            .filter(|_| owner.ends_with(|last: char| last.is_ascii_digit())));
        return class.map(|at| &owner[..at]);
    }
    let (outer, last) = name.rsplit_once("::")?;
    (last == ANONYMOUS || (last.starts_with("{closure#") && last.ends_with('}'))).then_some(outer)
}

/// `app::main::{closure@main.rs:14}`
pub(crate) fn declared_name(enclosing: &str, declaration: &Declaration) -> String {
    let Declaration { kind, file, line, scope } = declaration;
    let enclosing = if enclosing.is_empty() {
        scope.clone()
    } else {
        enclosing.replace(ANONYMOUS, "{closure}")
    };
    let separator = if enclosing.is_empty() { "" } else { "::" };
    format!("{enclosing}{separator}{{{kind}@{file}:{line}}}")
}

/// Numbers the closures that share a name in the order of their addresses, for binaries that
/// have no debug information. Their mangled names differ only in a hash.
pub(crate) struct Numbers(Addresses);

impl Numbers {
    pub(crate) fn new(symbols: &SymbolTable, scratch: &Scratch) -> Self {
        let closures = symbols.functions().filter_map(|symbol| {
            let name = String::from_utf8_lossy(symbol.name);
            name.contains("$u7b$closure$u7d$").then(|| (demangle(&name), symbol.address))
        });
        Self(Addresses::new(closures, scratch))
    }

    /// `app::main::{closure#2}`, for the function that starts at `address`.
    pub(crate) fn numbered_name(&self, name: &str, address: u64) -> Option<String> {
        let number = self.0.get(name).position(|sibling| sibling == address)?;
        Some(format!(
            "{}{{closure#{number}}}",
            name.strip_suffix(ANONYMOUS)?.replace(ANONYMOUS, "{closure}")
        ))
    }
}

pub(crate) fn is_anonymous(name: &str) -> bool {
    name.ends_with(ANONYMOUS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_closure_itself_counts_as_one() {
        for (name, expected) in [
            ("app::main::{{closure}}", Some("app::main")),
            ("app::run::<u8>::{closure#1}", Some("app::run::<u8>")),
            ("{closure#0}<app::Job>", Some("")),
            ("main::{lambda(int)#2}::operator()", Some("main")),
            ("ns::run::$_3::operator()", Some("ns::run")),
            ("core::ops::call_once::<app::main::{closure#0}>", None),
            ("core::ptr::drop_in_place<app::main::{{closure}}>", None),
            ("std::less<int>::operator()", None),
            ("Wrapper<main::{lambda()#1}>::operator()", None),
        ] {
            assert_eq!(enclosing(name), expected, "{name}");
        }
    }
}
