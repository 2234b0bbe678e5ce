//! Turns a linker's name into the one that the author wrote.

use cpp_demangle::{DemangleOptions, Symbol};
use percent_encoding::percent_decode_str;

/// Longer names are generated ones that nobody reads to their end.
const MAX_NAME_BYTES: usize = 4096;

pub(crate) fn is_mangled(name: &str) -> bool {
    name.starts_with("_Z") || name.starts_with("_R")
}

/// Without hashes, parameter lists and symbol versions.
pub(crate) fn demangle(name: &str) -> String {
    // Link-time optimization appends a number that differs with each build.
    let name = name.split(".llvm.").next().unwrap_or(name);
    let name = name.split_once("@GLIBC").map_or(name, |(name, _)| name);
    let mut readable = match rustc_demangle::try_demangle(name) {
        Ok(rust) if is_mangled(name) => format!("{rust:#}"),
        // glibc calls its own functions by a prefixed alias.
        _ => ([cpp, ocaml, fortran, d, swift].into_iter().find_map(|language| language(name)))
            .unwrap_or_else(|| name.strip_prefix("__GI_").unwrap_or(name).to_owned()),
    };
    // The innermost type arguments go first, so that the function's own name stays.
    for depth in (1..=3).rev() {
        if readable.len() > MAX_NAME_BYTES {
            readable = without_arguments_below(&readable, depth);
        }
    }
    if readable.len() > MAX_NAME_BYTES {
        readable.truncate(readable.floor_char_boundary(MAX_NAME_BYTES));
        readable.push('…');
    }
    readable
}

fn without_arguments_below(name: &str, deepest: usize) -> String {
    let (mut short, mut depth, mut last) = (String::new(), 0_usize, ' ');
    for letter in name.chars() {
        depth = depth.saturating_sub(usize::from(letter == '>' && last != '-'));
        if depth <= deepest {
            short.push(letter);
            short.extend((letter == '<' && depth == deepest).then_some('…'));
        }
        (depth, last) = (depth + usize::from(letter == '<'), letter);
    }
    short
}

fn cpp(name: &str) -> Option<String> {
    // GCC names a coroutine's body after the type of its frame, whose name holds the coroutine's.
    let frame = name.split_once(".Frame").or(name.split_once(".frame"));
    let name = frame.and_then(|(start, _)| Some(&start[start.rfind("_Z")?..])).unwrap_or(name);
    // What follows a dot is a compiler's note on its copy of the function: `.cold`, `.isra.0`.
    let symbol = Symbol::new(name.split('.').next().filter(|name| name.starts_with("_Z"))?).ok()?;
    symbol.demangle_with_options(&DemangleOptions::new().no_params().no_return_type()).ok()
}

/// `camlCart__total_87`, or since OCaml 5.1 `camlCart.total_87`. `$2b` stands for `+`.
fn ocaml(name: &str) -> Option<String> {
    let name = name
        .strip_prefix("caml")
        .filter(|it| it.starts_with(|first: char| first.is_ascii_uppercase()))?;
    let name = name.replace("__", ".");
    let (_, function) = name.rsplit_once('.')?;
    // Only its number tells one anonymous function from another.
    let numbered = name.rsplit_once('_').filter(|(_, number)| number.parse::<u32>().is_ok());
    let name = numbered.filter(|_| !function.starts_with("fun_")).map_or(&*name, |(name, _)| name);
    Some(percent_decode_str(&name.replace('$', "%")).decode_utf8_lossy().into_owned())
}

/// gfortran's `__grid_MOD_smooth`.
fn fortran(name: &str) -> Option<String> {
    let (module, procedure) = name.strip_prefix("__")?.split_once("_MOD_")?;
    Some(format!("{module}::{procedure}"))
}

/// `_D4shop4Cart5totalMFZi`. A name that takes more of the grammar to read stays as it is.
fn d(name: &str) -> Option<String> {
    let (mut rest, mut parts) = (name.strip_prefix("_D")?, Vec::new());
    loop {
        let template = rest.strip_prefix("__T");
        let start = template.unwrap_or(rest);
        let Some((part, after)) = counted(start).or_else(|| d_reference(name, start)) else {
            break;
        };
        parts.push(part);
        rest = after;
        if template.is_some() {
            // Only basic types, which are a `T` and a small letter each, are passed over.
            let (arguments, after) = rest.split_once('Z')?;
            let is_basic = |it: &[u8]| matches!(it, [b'T', b'a'..=b'w']);
            rest = arguments.as_bytes().chunks(2).all(is_basic).then_some(after)?;
        }
    }
    // A nested function's name follows the parameters of the one around it.
    let is_nested = rest
        .split('Z')
        .skip(1)
        .any(|it| it.starts_with(|first: char| first == '_' || first.is_ascii_digit()));
    // A function template has a member of its own name.
    parts.dedup();
    (parts.len() > 1 && !is_nested).then(|| parts.join("."))
}

/// `Q` and a distance in letters, of which the last is a small one, repeat an earlier name.
fn d_reference<'a>(name: &'a str, rest: &'a str) -> Option<(&'a str, &'a str)> {
    let letters = rest.strip_prefix('Q')?;
    let len = letters.bytes().take(4).position(|letter| letter.is_ascii_lowercase())? + 1;
    let digit = |letter: u8| usize::from(letter.to_ascii_lowercase().wrapping_sub(b'a'));
    let back = letters.bytes().take(len).fold(0, |sum, letter| sum * 26 + digit(letter));
    let (part, _) = counted(name.get((name.len() - rest.len()).checked_sub(back)?..)?)?;
    Some((part, &letters[len..]))
}

/// `$s4Shop4CartV5totalSiyF`: a plain function or method. Closures and thunks end otherwise.
fn swift(name: &str) -> Option<String> {
    let (module, mut rest) = counted(name.strip_prefix("$s").filter(|it| it.ends_with('F'))?)?;
    let mut parts = vec![module];
    loop {
        let (part, after) = counted(rest)?;
        parts.push(part);
        // A class, a structure or an enumeration.
        match after.strip_prefix(['C', 'V', 'O']) {
            Some(inside) => rest = inside,
            // A protocol, an extension, or something local or private, would be named after its scope.
            None if after.starts_with(['P', 'E', '_', 'A'])
                || after.contains("L_")
                || after.contains("LL") =>
            {
                return None;
            }
            None => return Some(parts.join(".")),
        }
    }
}

/// A name after its length, and what follows it.
fn counted(text: &str) -> Option<(&str, &str)> {
    let (length, rest) = text.split_at(text.find(|it: char| !it.is_ascii_digit())?);
    rest.split_at_checked(length.parse().ok().filter(|_| !length.starts_with('0'))?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn a_name_of_many_kilobytes_keeps_its_end() {
        let nested = format!("{}shop::Item{}", "Map<".repeat(2000), ">".repeat(2000));
        assert_eq!(demangle(&format!("{nested}::next")), "Map<Map<Map<Map<…>>>>::next");
    }

    #[test]
    fn names_read_as_in_the_source() {
        for (linked, written) in [
            ("_ZN3app8checksum17h0123456789abcdefE", "app::checksum"),
            ("_ZN3app8checksum17h0123456789abcdefE.llvm.1234567", "app::checksum"),
            ("_RNvCs15kBYyAo9fc_7mycrate7example", "mycrate::example"),
            ("_ZN5shape4areaIdEET_S1_", "shape::area<double>"),
            ("_ZN5shape4Grid4fillEi.cold", "shape::Grid::fill"),
            ("_ZN3net6readerEPZNS_6readerEiE22_ZN3net6readerEi.Frame.actor", "net::reader"),
            ("camlCart__total_price_87", "Cart.total_price"),
            ("camlStdlib__List.map_334", "Stdlib.List.map"),
            ("camlCart__$2b$21_81", "Cart.+!"),
            ("camlCart__fun_120", "Cart.fun_120"),
            ("caml_start_program", "caml_start_program"),
            ("__grid_MOD_smooth", "grid::smooth"),
            ("_D4shop4Cart5totalMFZi", "shop.Cart.total"),
            ("_D4shop4CartQkFZi", "shop.Cart.shop"),
            ("_D3std5stdio__T7writelnTiZQlFNfiZv", "std.stdio.writeln"),
            ("_D4shop__T4CartTiZQi3taxMFZi", "shop.Cart.tax"),
            ("_D4shop3fooFZ3barMFZi", "_D4shop3fooFZ3barMFZi"),
            ("$s4Shop3runyyF5innerL_yyF", "$s4Shop3runyyF5innerL_yyF"),
            ("_DYNAMIC", "_DYNAMIC"),
            ("$s4Shop4CartV5totalSiyF", "Shop.Cart.total"),
            ("$s4Shop3runyyFyycfU_", "$s4Shop3runyyFyycfU_"),
            ("__GI___poll", "__poll"),
            ("memcpy@GLIBC_2.2.5", "memcpy"),
            ("Render", "Render"),
        ] {
            assert_eq!(demangle(linked), written);
        }
    }

    const NAMES: &str = "(_D|_Z|_ZN|_R|\\$s|_\\$s|caml|__)\
        ([0-9]{1,2}|9{20}|[a-c]{1,4}|[A-Z]|Q[A-Z]{0,15}[a-z]|__?|_MOD_|__T|[.$é<>]){0,12}";

    proptest! {
        #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn fuzz_no_name_causes_a_panic_or_grows_without_bound(name in NAMES) {
            prop_assert!(demangle(&name).len() < 1 << 16);
        }
    }
}
