//! Cutting stacks where they grow too narrow to draw, before they are ever built.
//!
//! Most distinct stacks of a long range are rare, and building their tree takes far longer than
//! reading them. Instead, the cost of each path is added to a bucket that its hash picks. Paths that
//! share a bucket only seem wider than they are, so nothing that could be seen is cut.

use std::num::NonZeroU32;

use profiler_model::quality::{Path, Tally};
use profiler_model::{Cost, Losses, Quality};
use rusqlite::Connection;
use twox_hash::XxHash3_64;

use crate::Outline;
use crate::dictionary::{FrameOutlines, StackRows};
use crate::error::Result;

/// The hash of a name or a path.
type Hash = NonZeroU32;
/// A width is rounded up, and saturates: all that matters is whether it reaches `NARROWEST`.
type Width = u16;

const NARROWEST: Width = 1 << 15;
const BUCKET_BITS: u32 = 17;

/// `costs` are those of the samples, each with the slot of its stack. Returns the quality that the
/// stacks had before they were cut.
pub(super) fn cut(
    db: &Connection,
    rows: &mut StackRows,
    outline: &Outline,
    costs: impl Iterator<Item = (usize, Cost)> + Clone,
    losses: Losses,
) -> Result<Quality> {
    let frames = rows.frame_outlines(db, |name| {
        Hash::MIN | XxHash3_64::oneshot((outline.drawn_name)(name).as_bytes()) as u32
    })?;
    let quality = quality(rows, &frames, costs.clone(), losses);
    // Inlined frames make no step: a report may take them out, and so join paths that they part.
    let steps = frames.keys;
    let widths = widths(rows, outline.min_share, costs.map(|(stack, cost)| (stack, cost.value)));
    let mut buckets: Vec<Width> = vec![0; 1 << BUCKET_BITS];
    let mut paths = vec![Some(Hash::MIN); rows.len()];
    for row in rows.callers_first() {
        let (mut path, width) = (paths[row.caller].unwrap_or(Hash::MIN), widths[row.stack]);
        for step in row.frames.iter().filter_map(|&frame| steps[frame as usize]) {
            path = extend(path, step);
            buckets[bucket(path)] = buckets[bucket(path)].saturating_add(width);
        }
        paths[row.stack] = Some(path);
    }

    // From here on, a stack that was cut has no path.
    rows.cut(|row| {
        let is_wide = |path: &mut Hash, frame: u32| {
            steps[frame as usize].is_none_or(|step| {
                *path = extend(*path, step);
                buckets[bucket(*path)] >= NARROWEST
            })
        };
        let kept = paths[row.caller].map_or(0, |mut path| {
            row.frames.iter().take_while(|&&frame| is_wide(&mut path, frame)).count()
        });
        if kept < row.frames.len() {
            paths[row.stack] = None;
        }
        kept
    });
    Ok(quality)
}

fn quality(
    rows: &StackRows,
    frames: &FrameOutlines<Hash>,
    costs: impl Iterator<Item = (usize, Cost)> + Clone,
    losses: Losses,
) -> Quality {
    let mut passing = vec![0_u64; rows.len()];
    for (stack, cost) in costs.clone() {
        passing[stack] = passing[stack].saturating_add(cost.count);
    }
    for row in rows.callers_first().rev() {
        passing[row.caller] = passing[row.caller].saturating_add(passing[row.stack]);
    }
    let mut tally = Tally::new(frames.facts.iter().copied());
    let mut paths = vec![Path::default(); rows.len()];
    for row in rows.callers_first() {
        let samples = passing[row.stack];
        let step = |path, &frame: &u32| tally.step(path, frame as usize, samples);
        paths[row.stack] = row.frames.iter().fold(paths[row.caller], step);
    }
    for (stack, cost) in costs {
        tally.end(paths[stack], cost.count);
    }
    tally.finish(losses, |module| &frames.module_names[module as usize])
}

/// By the slot of a stack, its width with that of all that continue it.
fn widths(
    rows: &StackRows,
    min_share: f64,
    costs: impl Iterator<Item = (usize, u64)> + Clone,
) -> Vec<Width> {
    let total: f64 = costs.clone().map(|(_, cost)| cost as f64).sum();
    let scale = f64::from(NARROWEST) / (total * min_share);
    let mut widths: Vec<Width> = vec![0; rows.len()];
    for (stack, cost) in costs {
        widths[stack] = widths[stack].saturating_add((cost as f64 * scale + 1.0) as Width);
    }
    for row in rows.callers_first().rev() {
        widths[row.caller] = widths[row.caller].saturating_add(widths[row.stack]);
    }
    widths
}

fn extend(path: Hash, step: Hash) -> Hash {
    let both = u64::from(path.get()) << 32 | u64::from(step.get());
    Hash::MIN | (both.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

fn bucket(path: Hash) -> usize {
    (path.get() >> (32 - BUCKET_BITS)) as usize
}
