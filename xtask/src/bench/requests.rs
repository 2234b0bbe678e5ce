//! The shares of a Go server's routes, beside those of Go's own profile of the same run.

use anyhow::Result;
use profiler_tests::Folded;

use super::context::Bench;
use super::table;

pub(super) fn run(bench: &Bench) -> Result<()> {
    let lab = bench.lab()?;
    lab.build("routes.go", "-ldflags='-s -w'");
    lab.record_between_lines("-F 499 --request-label route -o out.pb.gz", "./routes 30");
    let total = |source: String| {
        Folded::parse(&lab.run(&format!("profctl folded {source}"))).total() as f64
    };
    table::header(&["Route", "profilerd", "Go", "Target"]);
    for route in ["/search", "/cart"] {
        let share =
            |file: &str| 100.0 * total(format!("{file}@route={route}")) / total(file.to_owned());
        let (ours, own) = (share("out.pb.gz"), share("own.pb.gz"));
        let verdict = table::verdict("3 points", (ours - own).abs() <= 3.0);
        table::row(&[route, &format!("{ours:.1}%"), &format!("{own:.1}%"), &verdict]);
    }
    println!();
    Ok(())
}
