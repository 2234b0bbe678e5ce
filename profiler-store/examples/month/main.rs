//! Writes the history of a made-up host, for `cargo xtask bench history`.
//!
//! `month fill DIR STACKS DAYS` writes 64 CPUs up to the last full hour, and prints that time.
//! Up to two days are written as they are once their minutes have expired.
//! `month steady DIR CPUS` records as the daemon does, and prints bytes and microseconds a sample.
//! `month sums DIR CPUS` does the same without events.
//! `month recent DIR SECONDS` writes that much of 64 CPUs, up to now.
//! `month upgrade DIR END` starts a service on a history that ends then, and prints the milliseconds
//! that it takes to begin, to write its first window, and for its longest call of upkeep.

mod host;

use std::error::Error;
use std::path::Path;
use std::time::{Duration, Instant};

use host::Host;
use jiff::Timestamp;
use profiler_store::{Kind, NewRecording, Recorder, Retention, Upkeep};

const HOUR: i64 = 3600;

const USAGE: &str = "usage: month fill DIR STACKS DAYS | steady|sums DIR CPUS | recent DIR SECONDS | upgrade DIR END";

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [job, dir, numbers @ ..] = &arguments[..] else { return Err(USAGE.into()) };
    let numbers: Vec<i64> = numbers.iter().map(|it| it.parse()).collect::<Result<_, _>>()?;
    let dir = Path::new(dir);
    let service = NewRecording { kind: Kind::Service, frequency: 19, ..NewRecording::default() };
    let began = Instant::now();
    let mut recorder = Recorder::begin(dir, service)?;
    match (job.as_str(), &numbers[..]) {
        ("fill", &[stacks, days]) => fill(&mut recorder, Host::new(64, stacks as usize), days)?,
        ("steady" | "sums", &[cpus]) => steady(&mut recorder, dir, cpus as u64, job == "steady")?,
        ("recent", &[seconds]) => recent(&mut recorder, seconds)?,
        ("upgrade", &[end]) => go_on(&mut recorder, began.elapsed(), end)?,
        _ => return Err(USAGE.into()),
    }
    Ok(recorder.finish()?)
}

/// Each hour is written in the finest windows that retention would have left of it by the end.
fn fill(recorder: &mut Recorder, mut host: Host, days: i64) -> Result<()> {
    let end = Timestamp::now().as_second() / HOUR * HOUR;
    let seconds_at = |hour| match (end - hour) / HOUR {
        ..=2 if days > 2 => 10,
        3..=48 if days > 2 => 60,
        _ => 3600,
    };
    for days_left in (0..days).rev() {
        let day_end = end - days_left * 24 * HOUR;
        for hour in (day_end - 24 * HOUR..day_end).step_by(HOUR as usize) {
            let seconds = seconds_at(hour);
            for start in (hour..hour + HOUR).step_by(seconds) {
                recorder.write_window(&host.window(start, seconds as u64))?;
            }
        }
        // The stand-ins for old hours must not linger in the fine tiers.
        let mut retention = Retention::default();
        if days_left >= 2 || days <= 2 {
            retention.windows_for = Duration::ZERO;
            retention.minutes_for = Duration::ZERO;
        }
        while recorder.maintain(&retention, Timestamp::from_second(day_end)?)? != Upkeep::Done {}
        host.deploy();
    }
    println!("{end}");
    Ok(())
}

fn recent(recorder: &mut Recorder, seconds: i64) -> Result<()> {
    let (mut host, end) = (Host::new(64, 200_000), Timestamp::now().as_second());
    let mut starts = (end - seconds..end - 9).step_by(10);
    Ok(starts.try_for_each(|start| recorder.write_window(&host.window(start, 10)))?)
}

/// Half an hour of windows, on a store that knows the host's stacks from the hours before.
fn steady(recorder: &mut Recorder, dir: &Path, cpus: u64, has_events: bool) -> Result<()> {
    let mut host = Host::new(cpus, 200_000 * cpus as usize / 64);
    host.has_events = has_events;
    let start = Timestamp::now().as_second() / HOUR * HOUR;
    for hours in 1..=3 {
        recorder.write_window(&host.window(start - hours * HOUR, 3600))?;
    }
    let (mut samples, mut spent) = (0, Duration::ZERO);
    let mut bytes_before = 0;
    for at in (start..start + 1800).step_by(10) {
        let window = host.window(at, 10);
        let began = Instant::now();
        recorder.write_window(&window)?;
        let now = Timestamp::from_second(at + 10)?;
        while recorder.maintain(&Retention::default(), now)? != Upkeep::Done {}
        // The first ten minutes fill the caches.
        if at >= start + 600 {
            spent += began.elapsed();
            samples += window.total().count;
        } else {
            bytes_before = bytes_in_use(dir)?;
        }
    }
    let grown = bytes_in_use(dir)?.saturating_sub(bytes_before);
    println!("{} {}", grown as f64 / samples as f64, spent.as_secs_f64() * 1e6 / samples as f64);
    Ok(())
}

/// Two minutes of windows after `end`, with the roll-up of the history's last minute, hour and day.
fn go_on(recorder: &mut Recorder, to_begin: Duration, end: i64) -> Result<()> {
    let mut host = Host::new(64, 200_000);
    let (mut first_window, mut longest_upkeep) = (None, Duration::ZERO);
    for start in (end..end + 120).step_by(10) {
        let window = host.window(start, 10);
        let began = Instant::now();
        recorder.write_window(&window)?;
        first_window.get_or_insert(began.elapsed());
        let began = Instant::now();
        recorder.maintain(&Retention::default(), Timestamp::from_second(start + 10)?)?;
        longest_upkeep = longest_upkeep.max(began.elapsed());
    }
    let times = [to_begin, first_window.unwrap_or_default(), longest_upkeep];
    println!("{}", times.map(|time| format!("{:.1}", time.as_secs_f64() * 1e3)).join(" "));
    Ok(())
}

/// Whole pages, with the indexes and the minute summaries in them.
fn bytes_in_use(dir: &Path) -> Result<u64> {
    let sql = "SELECT (page_count - freelist_count) * page_size
               FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    Ok(rusqlite::Connection::open(dir.join("profiles.db"))?.query_row(sql, [], |row| row.get(0))?)
}
