//! Deploys as marks of a window: a line of JSON each, which roll-up joins end to end.

use profiler_model::Deploy;
use rusqlite::{Connection, params};

use crate::error::Result;
use crate::window::{Part, WindowRow};
use crate::{Selection, Source, time};

fn part() -> Part {
    Part::Marks("deploys".to_owned())
}

/// None if there are none.
pub(crate) fn encode(deploys: &[Deploy]) -> Result<Option<(Part, Vec<u8>)>> {
    let mut lines = Vec::new();
    for deploy in deploys {
        serde_json::to_writer(&mut lines, deploy)?;
        lines.push(b'\n');
    }
    Ok((!lines.is_empty()).then(|| (part(), lines)))
}

/// A later release may write kinds that this one does not know.
fn decode(lines: &[u8]) -> impl Iterator<Item = Deploy> {
    lines.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok())
}

pub(crate) fn of_window(db: &Connection, window: &WindowRow) -> Result<Vec<Deploy>> {
    Ok(decode(&window.part(db, &part())?.unwrap_or_default()).collect())
}

/// Those of the selection's windows and of all later ones, since a deploy may be noticed late.
pub(crate) fn since_start_of(db: &Connection, selection: &Selection) -> Result<Vec<Deploy>> {
    let recording = match &selection.source {
        Source::Recording(recording) => Some(&recording.id),
        Source::Range(_) => None,
    };
    let start = selection.range().map_or(i64::MIN, |range| time::nanoseconds(range.start));
    let mut query = db.prepare_cached(
        "SELECT data FROM window JOIN part ON part.window = window.id AND kind = ?1
         WHERE parent IS NULL AND end > ?2
         AND recording IN (SELECT id FROM recording WHERE ?3 IS NULL OR public_id = ?3)",
    )?;
    let mut deploys = Vec::new();
    let mut rows = query.query(params![part().to_string(), start, recording])?;
    while let Some(row) = rows.next()? {
        deploys.extend(decode(row.get_ref(0)?.as_blob()?));
    }
    Ok(deploys)
}
