//! Shortens long names around the end that says what they do.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Names up to this long are left as they are.
const SHORT: usize = 48;

/// A long name without its type arguments, parameters and trait:
/// `<a::Map<I, F> as b::Iterator>::fold::<u8>` becomes `a::Map<…>::fold`.
pub fn without_generics(name: &str) -> Cow<'_, str> {
    if name.len() <= SHORT || !name.contains("::") {
        return name.into();
    }
    plain(name).into()
}

/// A name, and then what is left of it after each namespace. Those of a type's arguments stay.
pub(crate) fn shorter_ends(name: &str) -> impl Iterator<Item = &str> + Clone {
    std::iter::successors(Some(name), |&name| {
        let (scope, rest) = name.split_once("::")?;
        (!scope.contains('<') || scope.ends_with("<…>"))
            .then_some(rest)
            .filter(|it| !it.starts_with('<'))
    })
}

fn plain(name: &str) -> String {
    // In `module::<impl Trait for Type>::method`, the type says more than the module.
    let in_impl = name.split_once("::<impl ").filter(|(module, _)| !module.contains('<'));
    let qualified = name.strip_prefix('<').or(in_impl.map(|(_, rest)| rest));
    let plain = match qualified.and_then(split_at_close) {
        Some((inside, method)) => {
            let owner = elide(inside);
            let owner = owner.split_once(" as ").map_or(owner.as_str(), |(owner, _)| owner);
            let owner = owner.split_once(" for ").map_or(owner, |(_, owner)| owner);
            format!("{owner}{}", elide(method))
        }
        None => elide(name),
    };
    plain.replace("::<…>", "")
}

/// What comes before and after the bracket that closes one already open.
fn split_at_close(text: &str) -> Option<(&str, &str)> {
    let mut depth = 0usize;
    for (at, bracket) in text.match_indices(['<', '>', '(', ')']) {
        match bracket {
            "<" | "(" => depth += 1,
            ">" if text[..at].ends_with('-') => {}
            _ if depth == 0 => return Some((&text[..at], &text[at + 1..])),
            _ => depth -= 1,
        }
    }
    None
}

fn elide(mut rest: &str) -> String {
    let mut short = String::new();
    while let Some(at) = rest.find(['<', '(']) {
        let (head, tail) = rest.split_at(at + 1);
        short += head;
        rest = tail;
        if short.trim_end_matches('<').ends_with("operator") && head.ends_with('<') {
            continue;
        }
        let Some((inside, after)) = split_at_close(tail) else { break };
        short += if inside.is_empty() || inside == "anonymous namespace" { inside } else { "…" };
        short += if head.ends_with('<') { ">" } else { ")" };
        rest = after;
    }
    short + rest
}

/// The end of `text`, at most `columns` wide on a terminal.
pub(crate) fn keep_end(text: &str, columns: usize) -> Cow<'_, str> {
    if text.width() <= columns {
        return text.into();
    }
    // The end of a type's argument would say nothing.
    let text = &*if text.contains('<') { plain(text) } else { text.to_owned() };
    if text.width() <= columns {
        return text.to_owned().into();
    }
    let mut used = 1;
    let fitting = text.char_indices().rev().take_while(|(_, c)| {
        used += c.width().unwrap_or(0);
        used <= columns
    });
    format!("…{}", &text[fitting.last().map_or(text.len(), |(at, _)| at)..]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_is_cut_to_the_end_of_a_type_argument() {
        let name = "core::ptr::drop_in_place<shop::model::Item>";
        assert_eq!(keep_end(name, 30), "core::ptr::drop_in_place<…>");
        assert_eq!(keep_end(name, 17), "…drop_in_place<…>");
        assert_eq!(shorter_ends(name).last(), Some("drop_in_place<shop::model::Item>"));
        assert_eq!(shorter_ends("a::Map<…>::fold").last(), Some("fold"));
    }

    #[test]
    fn long_names_keep_their_type_and_method() {
        let rust =
            "<core::iter::adapters::map::Map<I, fn(u8) -> u8> as core::iter::Iterator>::fold::<u8>";
        assert_eq!(without_generics(rust), "core::iter::adapters::map::Map<…>::fold");
        let cpp = "std::basic_ostream<char, std::char_traits<char> >::operator<<(unsigned long)";
        assert_eq!(without_generics(cpp), "std::basic_ostream<…>::operator<<(…)");
        let in_impl = "core::fmt::num::imp::<impl core::fmt::Display for u64>::fmt";
        assert_eq!(without_generics(in_impl), "u64::fmt");
        assert_eq!(without_generics("Vec<u8>::push"), "Vec<u8>::push");
    }
}
