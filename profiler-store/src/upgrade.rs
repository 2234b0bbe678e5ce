//! Upgrading a store from format 1.
//!
//! Format 2 has the same tables, and reads the old windows and frames as they are. So the upgrade
//! changes one number, which keeps out the releases that would misread new windows. It would also
//! stop such a release in the middle of a recording, so it waits until none is at work.

use rusqlite::Connection;

use crate::error::Result;
use crate::format::Format;
use crate::{Health, catalog, database};

pub(crate) const UPGRADED: &str =
    "the store now has format 2, which earlier releases of profilerd and profctl refuse";
pub(crate) const POSTPONED: &str = "an earlier release of profilerd is recording into the store, which keeps format 1 until that ends; meanwhile it takes only the sums of CPU time and waits";

/// Runs in a write transaction of the recording with this row. Returns the format that the store
/// then has.
pub(crate) fn upgrade_if_possible(db: &Connection, recording: i64) -> Result<Format> {
    if database::format(db)? == Format::One {
        if has_earlier_recorder(db, recording)? {
            return Ok(Format::One);
        }
        database::set_format(db, Format::Two)?;
    }
    Ok(Format::Two)
}

/// A recorder without a heartbeat may be of any release. One that has finished may still be
/// pushing, and must be able to note what it has sent.
fn has_earlier_recorder(db: &Connection, own_row: i64) -> Result<bool> {
    let others = "id != ? AND (NOT finished OR id IN (SELECT recording FROM push_cursor))";
    for other in catalog::list(db, others, [own_row])?.iter().filter(|other| other.is_alive) {
        let heartbeat = catalog::heartbeat(db, other.row, &other.recording)?;
        if heartbeat.is_none_or(|heartbeat| heartbeat.health.revision < Health::REVISION) {
            return Ok(true);
        }
    }
    Ok(false)
}
