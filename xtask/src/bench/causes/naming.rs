//! Which function each tool names first, and how many findings it makes of one cause.

use profiler_tests::Lab;

use super::cases::{Case, PROGRAMS, regressions};
use crate::bench::measure::median;
use crate::bench::table;

const TOOLS: [&str; 3] = ["profctl diff", "The released diff", "go tool pprof -diff_base"];

/// What each tool blames, the first first.
struct Answers {
    case: &'static Case,
    by_tool: [Vec<String>; 3],
}

pub(super) fn print(lab: &Lab) {
    for (title, is_minute) in [("A minute a side at 19 Hz", true), ("Ten runs a side", false)] {
        table::header(&[&[title, "Shape", "Total"], &TOOLS[..]].concat());
        let cases = PROGRAMS.iter().flat_map(|it| it.cases.iter().map(|case| (it.name, case)));
        let all: Vec<_> = cases.map(|(name, case)| ask(lab, name, case, is_minute)).collect();
        let named = |tool: usize| {
            let is_first =
                |it: &&Answers| it.by_tool[tool].first().is_some_and(|name| it.case.is_cause(name));
            all.iter().filter(is_first).count()
        };
        let findings = |tool: usize| {
            median(all.iter().map(|it| it.by_tool[tool].len() as f64 / it.case.causes.len() as f64))
        };
        let [ours, released, pprof] =
            [0, 1, 2].map(|tool| format!("{} of {}", named(tool), all.len()));
        let target = table::verdict("10 of 12", 12 * named(0) >= 10 * all.len());
        table::row(&["The cause is first", &target, "", &ours, &released, &pprof]);
        let [ours, released] = [0, 1].map(|tool| findings(tool).to_string());
        let target = table::verdict("1", findings(0) == 1.0);
        table::row(&["Findings for one cause, median", &target, "", &ours, &released, ""]);
        println!();
    }
}

fn ask(lab: &Lab, name: &str, case: &'static Case, is_minute: bool) -> Answers {
    let variant = case.variant;
    let (sources, [before, after]) = match is_minute {
        true => (
            format!("{name}-calm4 {name}-{variant}"),
            ["calm4", variant].map(|side| format!("{name}-{side}.minute")),
        ),
        false => (
            format!("{name}-runs@v=base {name}-runs@v={variant}"),
            ["base", variant].map(|side| format!("{name}-{side}.runs")),
        ),
    };
    let diff = lab.json(&format!("diff {sources}"));
    let released = lab.run(&format!("released/profctl diff {before} {after} --format json"));
    let top = lab.run(&format!(
        "go tool pprof -symbolize=none -proto {before}/* > base.pb.gz
        go tool pprof -symbolize=none -top -diff_base base.pb.gz {after}/*"
    ));
    let by_tool = [
        regressions(&diff),
        regressions(&serde_json::from_str(&released).unwrap_or_default()),
        Vec::from_iter(largest_rise(&top)),
    ];
    let [before, after] = ["before", "after"].map(|side| diff[side].as_f64().unwrap_or(0.0));
    let total = format!("{:+.0}%", 100.0 * (after / before - 1.0));
    let cells = by_tool.each_ref().map(|names| match names.as_slice() {
        [] => "nothing".to_owned(),
        [first, others @ ..] => {
            let first = if case.is_cause(first) {
                "the cause".to_owned()
            } else {
                format!("`{first:.40}`")
            };
            if others.is_empty() { first } else { format!("{first}, and {} more", others.len()) }
        }
    });
    table::row(
        &[&[format!("{name} {variant}"), case.shape.to_owned(), total], &cells[..]].concat(),
    );
    Answers { case, by_tool }
}

/// The first function in pprof's table whose self cost rose.
fn largest_rise(top: &str) -> Option<String> {
    let mut rows = top.lines().skip_while(|line| !line.contains("flat%")).skip(1);
    let row = rows.find(|row| !row.trim_start().starts_with('-'))?;
    Some(row.split_whitespace().skip(5).collect::<Vec<_>>().join(" "))
}
