//! Reading stacks and their frames back by ID.

use foldhash::{HashMap, HashSet};
use profiler_model::reasons::Unnamed;
use profiler_model::{FrameId, FunctionKind, Profile, StackId};

use crate::clickhouse::client::Client;
use crate::clickhouse::frames::{Details, FrameRow, details_id};
use crate::clickhouse::keys::id_conditions;
use crate::error::Result;

/// In place of frames that a sample refers to and the database lacks.
const MISSING: &str = "[missing]";

/// Stacks as handles of `profile`, each with the name of its process.
pub(super) struct Stacks {
    pub(super) profile: Profile,
    found: HashMap<u64, (StackId, String)>,
    missing: StackId,
    pub(super) is_complete: bool,
}

/// A frame's ID, its texts, its line and whether its binary is the main one.
type StoredFrame = (u64, (String, String, String, String, String), u32, u8);

impl Stacks {
    /// `days` are the first and the last on which they were used.
    pub(super) fn read(client: &Client, days: (u16, u16), ids: &HashSet<u64>) -> Result<Self> {
        let mut rows = Vec::<(u64, String, Vec<u64>)>::new();
        for condition in id_conditions(days, ids.iter().copied()) {
            let sql =
                format!("SELECT id, comm, frame_ids FROM stacks WHERE {condition} LIMIT 1 BY id");
            rows.extend(client.select(&sql)?);
        }
        let mut profile = Profile::default();
        let wanted: HashSet<_> = rows.iter().flat_map(|(.., frames)| frames).copied().collect();
        let frames = read_frames(client, days, &wanted, &mut profile)?;
        let is_complete = rows.len() == ids.len() && frames.len() == wanted.len();
        let missing = profile.intern_stand_in(MISSING, FunctionKind::Unnamed(Unnamed::Other));
        let found = rows.into_iter().map(|(id, name, frame_ids)| {
            let frames = frame_ids.iter().map(|id| frames.get(id).copied().unwrap_or(missing));
            (id, (profile.intern_stack(frames), name))
        });
        let found = found.collect();
        let missing = profile.intern_stack([missing]);
        Ok(Self { profile, found, missing, is_complete })
    }

    pub(super) fn get(&self, id: u64) -> (StackId, &str) {
        self.found.get(&id).map_or((self.missing, ""), |(stack, name)| (*stack, name))
    }
}

/// A frame that has lost its details is left out, since it could pass for a sound one.
fn read_frames(
    client: &Client,
    days: (u16, u16),
    ids: &HashSet<u64>,
    into: &mut Profile,
) -> Result<HashMap<u64, FrameId>> {
    let mut frames = HashMap::default();
    for condition in id_conditions(days, ids.iter().copied()) {
        let stored: Vec<StoredFrame> = client.select(&format!(
            "SELECT id, function, file, kind, binary, build_id, line, is_main FROM frames
             WHERE {condition} LIMIT 1 BY id"
        ))?;
        let mut with_details = HashMap::default();
        for (id, (function, file, kind, binary, build_id), line, is_main) in &stored {
            let (line, is_main) = (*line, *is_main != 0);
            let row = FrameRow { function, file, line, kind, binary, build_id, is_main };
            if row.id(None) == *id {
                frames.insert(*id, row.intern(None, into));
            } else {
                with_details.insert(details_id(*id), (*id, row));
            }
        }
        for condition in id_conditions(days, with_details.keys().copied()) {
            let sql = format!("SELECT id, function FROM frames WHERE {condition} LIMIT 1 BY id");
            for (details_id, json) in client.select::<(u64, String)>(&sql)? {
                let details: Details = serde_json::from_str(&json).map_err(|error| {
                    client.error(format!(
                        "has a frame that cannot be read ({error}); upgrade profctl"
                    ))
                })?;
                if let Some((id, row)) = with_details.get(&details_id) {
                    frames.insert(*id, row.intern(Some(details), into));
                }
            }
        }
    }
    Ok(frames)
}
