//! Turns a linker's name into the one that the author wrote.

use cpp_demangle::{DemangleOptions, Symbol};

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
        _ => cpp(name).unwrap_or_else(|| name.strip_prefix("__GI_").unwrap_or(name).to_owned()),
    };
    if readable.len() > MAX_NAME_BYTES {
        readable.truncate(readable.floor_char_boundary(MAX_NAME_BYTES));
        readable.push('…');
    }
    readable
}

fn cpp(name: &str) -> Option<String> {
    // What follows a dot is a compiler's note on its copy of the function: `.cold`, `.isra.0`.
    let symbol = Symbol::new(name.split('.').next().filter(|name| name.starts_with("_Z"))?).ok()?;
    symbol.demangle_with_options(&DemangleOptions::new().no_params().no_return_type()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_as_in_the_source() {
        for (linked, written) in [
            ("_ZN3app8checksum17h0123456789abcdefE", "app::checksum"),
            ("_ZN3app8checksum17h0123456789abcdefE.llvm.1234567", "app::checksum"),
            ("_RNvCs15kBYyAo9fc_7mycrate7example", "mycrate::example"),
            ("_ZN5shape4areaIdEET_S1_", "shape::area<double>"),
            ("_ZN5shape4Grid4fillEi.cold", "shape::Grid::fill"),
            ("__GI___poll", "__poll"),
            ("memcpy@GLIBC_2.2.5", "memcpy"),
            ("Render", "Render"),
        ] {
            assert_eq!(demangle(linked), written);
        }
    }
}
