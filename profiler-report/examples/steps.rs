//! Plants steps of several sizes in simulated services, for `cargo xtask bench changes`.
//!
//! It prints a line of JSON for each service: what was planted, what the search made of it, and the
//! hourly share of the function, for another tool to search.

#![expect(clippy::unwrap_used, dead_code, reason = "it borrows the simulation of the tests")]

#[path = "../tests/simulation/chance.rs"]
mod chance;
#[path = "../tests/simulation/host.rs"]
mod host;

use host::{HOURS, Host, hour_of};
use serde_json::json;

const CORES: [f64; 4] = [0.003, 0.03, 0.3, 3.0];
const STEPS: [f64; 7] = [0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5];
const TRIES: usize = 20;

fn main() {
    let cases = CORES.into_iter().flat_map(|cores| STEPS.map(|step| (cores, step)));
    for (seed, (cores, step)) in (1000..).zip(cases) {
        let (mut host, random) = (
            Host::of(std::iter::repeat_n(cores, TRIES), seed),
            &mut fastrand::Rng::with_seed(seed),
        );
        let planted: Vec<_> = (0..TRIES).map(|service| host.plant(service, step, random)).collect();
        let changes = host.search(0, 0..HOURS);
        for (service, (hour, name)) in planted.into_iter().enumerate() {
            let rows =
                changes.rows.iter().filter(|row| row.service() == format!("{service}.service"));
            let found: Vec<_> = rows
                .map(|row| json!({ "hour": hour_of(row.time), "is_named": row.name == name }))
                .collect();
            let hours: Vec<_> = (0..HOURS).filter(|&hour| host.is_recorded(hour)).collect();
            let share = |&hour: &usize| {
                let counts = || host.counts(service, hour).zip(&host.services[service].paths);
                let own: u64 =
                    counts().filter(|it| it.1.frames.last() == Some(&name)).map(|it| it.0).sum();
                own as f64 / counts().map(|it| it.0).sum::<u64>().max(1) as f64
            };
            let shares: Vec<_> = hours.iter().map(share).collect();
            println!(
                "{}",
                json!({ "cores": cores, "step": step, "hour": hour, "found": found, "hours": hours, "shares": shares })
            );
        }
    }
    let false_findings = (0..20)
        .map(|seed| Host::new(seed).search(0, 0..HOURS))
        .map(|it| it.rows.len() + it.load.len());
    println!("{}", json!({ "unchanged_months": Vec::from_iter(false_findings) }));
}
