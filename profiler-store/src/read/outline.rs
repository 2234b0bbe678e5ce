//! Cutting stacks where they grow too narrow to draw, before they are ever built.
//!
//! Most distinct stacks of a long range are rare, and building their tree takes far longer than
//! reading them. Instead, the cost of each path is added to a slot that its hash picks. Paths that
//! share a slot only seem wider than they are, so nothing that could be seen is cut.

use std::num::NonZeroU32;

use rusqlite::Connection;
use twox_hash::XxHash3_64;

use crate::Outline;
use crate::dictionary::StackRows;
use crate::error::Result;

/// Of a name or a path.
type Hash = NonZeroU32;
/// It is rounded up, and saturates: all that matters is whether it reaches `NARROWEST`.
type Width = u16;

const NARROWEST: Width = 1 << 15;
const SLOT_BITS: u32 = 17;

/// `costs` are those of the samples, each with the place of its stack.
pub(super) fn cut(
    db: &Connection,
    rows: &mut StackRows,
    outline: &Outline,
    costs: impl Iterator<Item = (usize, u64)> + Clone,
) -> Result<()> {
    // Inlined frames make no step: a report may take them out, and so join paths that they part.
    let steps = rows.function_keys(db, |name| {
        Hash::MIN | XxHash3_64::oneshot((outline.drawn_name)(name).as_bytes()) as u32
    })?;
    let widths = widths(rows, outline.min_share, costs);
    let mut slots: Vec<Width> = vec![0; 1 << SLOT_BITS];
    let mut paths = vec![Some(Hash::MIN); rows.len()];
    for row in rows.callers_first() {
        let (mut path, width) = (paths[row.caller].unwrap_or(Hash::MIN), widths[row.stack]);
        for step in row.frames.iter().filter_map(|&frame| steps[frame as usize]) {
            path = extend(path, step);
            slots[slot(path)] = slots[slot(path)].saturating_add(width);
        }
        paths[row.stack] = Some(path);
    }

    // From here on, a stack that was cut has no path.
    rows.cut(|row| {
        let is_wide = |path: &mut Hash, frame: u32| {
            steps[frame as usize].is_none_or(|step| {
                *path = extend(*path, step);
                slots[slot(*path)] >= NARROWEST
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
    Ok(())
}

/// By the place of a stack, its width with that of all that continue it.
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

fn slot(path: Hash) -> usize {
    (path.get() >> (32 - SLOT_BITS)) as usize
}
