//! Lists the commands in `--help` by the question that they answer.

use std::fmt::Write;

use clap::Command;

const GROUPS: [(&str, &[&str]); 7] = [
    ("What costs most?", &["top", "flamegraph", "callers", "annotate", "serve"]),
    ("What got slower?", &["diff", "changes"]),
    ("When did it happen?", &["timeline", "stalls"]),
    ("Why do more threads not help?", &["speedup", "threads"]),
    ("How do I get it into another tool?", &["export", "folded"]),
    ("What is stored?", &["list", "delete", "schema"]),
    ("Is profiling working?", &["status", "doctor"]),
];

/// clap has headings for flags only, so the list of commands becomes a part of the template.
pub(crate) fn with_groups(program: Command) -> Command {
    let (header, literal) = (program.get_styles().get_header(), program.get_styles().get_literal());
    let mut template = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for (question, names) in GROUPS {
        let _ = writeln!(template, "\n{header}{question}{header:#}");
        for command in names.iter().filter_map(|name| program.find_subcommand(name)) {
            let (name, about) = (command.get_name(), command.get_about().unwrap_or_default());
            let _ = writeln!(template, "  {literal}{name:10}{literal:#}  {about}");
        }
    }
    let _ = write!(
        template,
        "\n`profctl COMMAND --help` tells more.\n\n{header}Options:{header:#}\n{{options}}{{after-help}}"
    );
    program.help_template(template)
}
