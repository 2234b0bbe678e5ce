//! The imports of a JavaScript module from the modules beside it.

use std::path::Path;

use super::graph::Imports;

/// Types that only comments mention are not imports.
pub(super) fn add_file(file: &Path, source: &str, imports: &mut Imports) {
    let source = format!("\n{source}");
    for (start, _) in source.match_indices("\nimport ").chain(source.match_indices("\nexport {")) {
        let statement = source[start..].split(';').next().unwrap_or_default();
        let Some((names, target)) = statement.split_once("\"./") else { continue };
        let target = file.with_file_name(target.trim_end_matches('"'));
        let words = names.split(|it: char| it.is_whitespace() || "{,}".contains(it));
        let mut names: Vec<&str> =
            words.filter(|word| !["", "import", "export", "from"].contains(word)).collect();
        if names.is_empty() {
            names.push("its side effects");
        }
        for name in names {
            imports.add(file, &target, name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statements_make_a_circle_and_comments_do_not() {
        let mut imports = Imports::default();
        let mut add = |file: &str, source| add_file(file.as_ref(), source, &mut imports);
        add("web/a.js", "import {\n  one,\n  two,\n} from \"./b.js\";\nimport \"./c.js\";");
        add("web/b.js", "// Words.\nexport { three } from \"./a.js\";");
        add("web/c.js", "/** @import { Four } from \"./a.js\" */");
        assert_eq!(
            imports.circles().iter().map(ToString::to_string).collect::<String>(),
            "2 files import each other:\n  web/a.js -> web/b.js: one, two\n  web/b.js -> web/a.js: three\n"
        );
    }
}
