//! A plan as one profile, or as the replicates of a diff.

use profiler_model::Profile;
use profiler_store::time;
use profiler_store::{Loaded, Note, Replicates, coverage_notes};

use super::plan::Plan;
use super::sums::{Split, profiles};
use crate::error::Result;

/// Of more hosts, a sample of this many is taken, since each replicate is a whole profile in memory.
/// Pools of hosts would vary less than hosts do, and make any single canary look changed.
const MAX_HOST_REPLICATES: usize = 32;
/// Gaps are looked for among this many stretches of the range.
const MAX_STRETCHES: i64 = 20_000;

/// The sum over all hosts. Its duration is the time during which any of them recorded.
pub(super) fn load(mut plan: Plan) -> Result<Loaded> {
    let recorded = note_gaps(&mut plan)?;
    let max_duration = if plan.selection.source.is_command() { i64::MAX } else { recorded };
    let profile = profiles(&mut plan, Split::Sum { max_duration })?.pop();
    if plan.selection.events {
        let ((start, end), resolution) = (plan.extent(), time::duration(plan.usual_window()));
        plan.notes.push(Note::OnlySums { span: time::span(start, end), resolution });
    }
    if let hosts @ 2.. = plan.hosts() {
        plan.notes.push(Note::Hosts(hosts));
    }
    Ok(Loaded {
        profile: profile.map(|(_, profile)| profile).unwrap_or_default(),
        quality: None,
        runs: plan.runs.into_iter().map(|(_, run)| run).collect(),
        notes: plan.notes,
    })
}

/// One profile for each run; else for each host; and of a single host, for each block of time.
pub(super) fn replicates(mut plan: Plan, blocks: usize) -> Result<Replicates> {
    note_gaps(&mut plan)?;
    let hosts = plan.hosts();
    let are_blocks = hosts < 2 && plan.runs.len() < 2;
    if hosts > MAX_HOST_REPLICATES {
        plan.sample_hosts(MAX_HOST_REPLICATES)?;
    }
    let replicate = if are_blocks {
        let (start, end) = plan.extent();
        let length = end.saturating_sub(start) / blocks.clamp(1, 1 << 20) as i64 + 1;
        format!("toUInt64(intDiv(time - {start}, {length}))")
    } else if plan.runs.len() > 1 {
        "stream".to_owned()
    } else {
        "cityHash64(host)".to_owned()
    };
    let mut profiles = profiles(&mut plan, Split::By(&replicate))?;
    if are_blocks {
        join_blocks_without_duration(&mut profiles);
    }
    profiles.sort_by_key(|(key, _)| plan.runs.iter().position(|(stream, _)| stream == key));
    if hosts > 1 {
        plan.notes.push(Note::HostsAsRuns { hosts, runs: profiles.len() });
    }
    Ok(Replicates {
        profiles: profiles.into_iter().map(|(_, profile)| profile).collect(),
        are_blocks,
        runs: plan.runs.into_iter().map(|(_, run)| run).collect(),
        notes: plan.notes,
    })
}

/// Notes where no host recorded, and returns for how long any did.
fn note_gaps(plan: &mut Plan) -> Result<i64> {
    let (start, end) = plan.extent();
    let window = plan.usual_window();
    let stretch = (end.saturating_sub(start) / MAX_STRETCHES).max(window / 2).max(1);
    let spans: Vec<(i64, i64)> = plan.client.select(&format!(
        "SELECT min(start), max(start + duration) FROM samples WHERE {}
         GROUP BY intDiv(time, {stretch}) ORDER BY min(start)",
        plan.scope.windows()
    ))?;
    if !plan.selection.source.is_command() {
        let range = plan.selection.range().unwrap_or(time::span(start, end));
        plan.notes.splice(..0, coverage_notes(&spans, window, &range));
    }
    let covered = time::covered(spans);
    // Hosts start their windows at different moments, so at each end half of them are missing.
    let ragged_ends = if plan.hosts() > 1 { window } else { 0 };
    let lengths = plan.streams.iter().map(|it| it.usual_window.saturating_mul(it.windows as i64));
    Ok(covered.min(lengths.max().unwrap_or(0).max(covered - ragged_ends)))
}

/// A block can hold only windows whose time counts with a higher recorder's, in the block beside it.
fn join_blocks_without_duration(blocks: &mut Vec<(u64, Profile)>) {
    blocks.dedup_by(|(_, later), (_, earlier)| {
        let joins = later.meta.duration.is_zero() || earlier.meta.duration.is_zero();
        if joins {
            earlier.merge(later);
        }
        joins
    });
}
