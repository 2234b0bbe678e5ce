//! Ruby beside rbspy: whether the two agree, and what each costs.

use anyhow::Result;
use profiler_tests::Folded;

use super::context::Bench;
use super::runtimes::{FREQUENCY, agreement_header, compare, cost, shares};
use crate::conda;

const PEER: &str = "rbspy=0.45";
const PROGRAM: &str = "a Rack application";

pub(super) fn run(bench: &Bench) -> Result<()> {
    let (lab, conda) = (bench.lab()?, conda::prepare(bench.shell, &[PEER])?);
    std::os::unix::fs::symlink(conda.join(PEER).join("bin/rbspy"), lab.path("rbspy"))?;
    let spy = "./rbspy record --silent --format collapsed --file peer --raw-file peer.raw";

    // Both profile the very same run.
    let target = lab.start("ruby $W/shop.rb");
    target.wait_for("up");
    let daemon = lab.start_profilerd(&format!("-p {} -F {FREQUENCY} -o out.pb.gz", target.pid()));
    lab.run(&format!("{spy} --pid {} --rate 199 --duration 20", target.pid()));
    daemon.stop();
    drop(target);
    let own = Folded::parse(&lab.run("profctl folded out.pb.gz --frames language"));
    let [own, theirs] = [own, lab.folded("peer")].map(|stacks| {
        shares(stacks.0.iter().filter_map(|stack| {
            // rbspy has no names for the C methods of a stripped Ruby, so both charge their callers.
            let is_in_c = |it: &&String| it.contains("[c function]") || it.contains("(builtin)");
            // It writes `price - /srv/shop.ru:14`.
            Some((stack.frames.iter().rfind(|it| !is_in_c(it))?.split(" - ").next()?, stack.count))
        }))
    });
    agreement_header();
    compare("Rack", "rbspy", &own, &theirs);
    println!();

    let spy = format!("{spy} --nonblocking --pid PID --rate {FREQUENCY} --duration SECONDS");
    cost(&lab, PROGRAM, "ruby $W/shop.rb", "rbspy --nonblocking", &spy)
}
