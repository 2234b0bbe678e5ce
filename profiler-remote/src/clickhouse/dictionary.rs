//! Stacks and frames, keyed by a hash of their content. Each day has its own copy of those that it
//! uses, so that dropping a day leaves nothing behind and takes nothing from another.

use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use profiler_model::{Frame, FrameId, FrameKind, Module, Profile, Sample, StackId, label};
use twox_hash::XxHash3_64;

use super::rows::{Put, date, set};
use super::{Client, DURATION, Result, hash_texts};

/// Keeps a query under ClickHouse's default size.
const IDS_A_QUERY: usize = 8000;
/// Just fills a table of 2^16 slots, which takes 0.6 MB.
const MAX_KNOWN: usize = 57_000;
/// Then the server is asked again, in case its tables were emptied.
const MEMORY: Duration = Duration::from_secs(3600);
/// In place of frames that a sample refers to and the database lacks.
const MISSING: &str = "[missing]";

const FRAME_KINDS: [(FrameKind, &str); 4] = [
    (FrameKind::Native, "native"),
    (FrameKind::Inlined, "inlined"),
    (FrameKind::Kernel, "kernel"),
    (FrameKind::Jit, "jit"),
];

/// The keys of one profile's frames and stacks.
pub(super) struct Keys<'a> {
    profile: &'a Profile,
    frames: Vec<u64>,
    paths: Vec<u64>,
    /// By label set, the hash of its process name.
    names: Vec<u64>,
}

impl<'a> Keys<'a> {
    pub(super) fn new(profile: &'a Profile) -> Self {
        let key_of = |frame| {
            let (function, file, line, kind, path, build_id, is_main) = fields(profile, frame);
            hash_texts(pair(line.into(), is_main.into()), [function, file, kind, path, build_id])
        };
        let frames: Vec<_> = profile.frame_ids().map(key_of).collect();
        let mut paths = Vec::with_capacity(profile.stack_ids().len());
        for stack in profile.stack_ids() {
            let leaf = profile.split_leaf(stack);
            paths.push(
                leaf.map_or(0, |(caller, leaf)| pair(paths[caller.index()], frames[leaf.index()])),
            );
        }
        let name_of = |labels| hash_texts(0, profile.label(labels, label::COMM));
        Self { profile, frames, paths, names: profile.label_set_ids().map(name_of).collect() }
    }

    /// A stack includes the name of its process, as a folded one does. Most reports then need sums
    /// by this one number, which the database makes three times as quickly as by two.
    pub(super) fn stack(&self, sample: Sample) -> u64 {
        pair(self.paths[sample.stack.index()], self.names[sample.labels.index()]).max(DURATION + 1)
    }
}

fn pair(first: u64, second: u64) -> u64 {
    XxHash3_64::oneshot([first, second].map(u64::to_le_bytes).as_flattened())
}

fn fields(profile: &Profile, id: FrameId) -> (&str, &str, u32, &str, &str, &str, u8) {
    let frame = profile.frame(id);
    let module = profile.module(frame.module);
    let kind =
        FRAME_KINDS.iter().find(|(kind, _)| *kind == frame.kind).unwrap_or(&FRAME_KINDS[0]).1;
    let [function, file, path, build_id] =
        [frame.function, frame.file, module.path, module.build_id].map(|id| profile.string(id));
    (function, file, frame.line, kind, path, build_id, module.is_main.into())
}

/// What the server is known to have for one day.
pub(super) struct Known {
    day: u16,
    since: Instant,
    keys: HashSet<u64>,
}

impl Known {
    pub(super) fn new(day: u16) -> Self {
        Self { day, since: Instant::now(), keys: HashSet::default() }
    }

    /// Sends the stacks that the server lacks. Their frames go first, so that a stack that is there
    /// is there whole. Other hosts have sent most of them, and asking is cheaper than sending.
    pub(super) fn complete(&mut self, client: &Client, day: u16, windows: &[Keys]) -> Result<()> {
        if day != self.day || self.since.elapsed() > MEMORY {
            *self = Self::new(day);
        }
        let stacks = windows.iter().flat_map(|keys| {
            keys.profile.samples().map(move |sample| (keys.stack(sample), (keys, sample)))
        });
        let stacks = self.lacking(client, "stacks", stacks)?;
        let frames = stacks.values().flat_map(|&(keys, sample)| {
            let frames = keys.profile.frames_from_leaf(sample.stack);
            frames.map(move |frame| (keys.frames[frame.index()], (keys.profile, frame)))
        });
        let frames = self.lacking(client, "frames", frames)?;

        let mut rows = Vec::new();
        for (&id, &(profile, frame)) in &frames {
            (day, id, fields(profile, frame)).put(&mut rows);
        }
        let columns = "day, id, function, file, line, kind, binary, build_id, is_main";
        client.insert(&format!("frames ({columns})"), &rows)?;
        rows.clear();
        for (&id, &(keys, sample)) in &stacks {
            let frames = keys.profile.frames_from_leaf(sample.stack);
            let mut frames: Vec<_> = frames.map(|frame| keys.frames[frame.index()]).collect();
            frames.reverse();
            let name = keys.profile.label(sample.labels, label::COMM).unwrap_or_default();
            (day, id, name, frames).put(&mut rows);
        }
        client.insert("stacks (day, id, comm, frame_ids)", &rows)?;
        frames.keys().chain(stacks.keys()).for_each(|&key| self.remember(key));
        Ok(())
    }

    fn lacking<T>(
        &mut self,
        client: &Client,
        table: &str,
        needed: impl Iterator<Item = (u64, T)>,
    ) -> Result<HashMap<u64, T>> {
        let mut lacking: HashMap<_, _> =
            needed.filter(|(key, _)| !self.keys.contains(key)).collect();
        for condition in conditions((self.day, self.day), lacking.keys().copied()) {
            for key in client.select::<u64>(&format!("SELECT id FROM {table} WHERE {condition}"))? {
                lacking.remove(&key);
                self.remember(key);
            }
        }
        Ok(lacking)
    }

    fn remember(&mut self, key: u64) {
        if self.keys.len() == MAX_KNOWN {
            self.keys.clear();
        }
        self.keys.insert(key);
    }
}

/// In order, so that each query reads another stretch of the table.
fn conditions(days: (u16, u16), keys: impl IntoIterator<Item = u64>) -> Vec<String> {
    let mut keys: Vec<_> = keys.into_iter().collect();
    keys.sort_unstable();
    keys.dedup();
    let days = format!("day BETWEEN {} AND {}", date(days.0), date(days.1));
    keys.chunks(IDS_A_QUERY)
        .map(|keys| format!("{days} AND id IN {}", set(keys.iter().copied())))
        .collect()
}

/// Stacks that were read back, as handles of `profile`, each with the name of its process.
pub(super) struct Stacks {
    pub(super) profile: Profile,
    found: HashMap<u64, (StackId, String)>,
    missing: StackId,
    pub(super) is_complete: bool,
}

impl Stacks {
    pub(super) fn read(client: &Client, days: (u16, u16), keys: &HashSet<u64>) -> Result<Self> {
        let mut rows = Vec::<(u64, String, Vec<u64>)>::new();
        for condition in conditions(days, keys.iter().copied()) {
            let sql =
                format!("SELECT id, comm, frame_ids FROM stacks WHERE {condition} LIMIT 1 BY id");
            rows.extend(client.select(&sql)?);
        }
        let mut profile = Profile::default();
        let wanted: HashSet<_> = rows.iter().flat_map(|(.., frames)| frames).copied().collect();
        let frames = read_frames(client, days, &wanted, &mut profile)?;
        let is_complete = rows.len() == keys.len() && frames.len() == wanted.len();
        let missing = if is_complete {
            FrameId::default()
        } else {
            let function = profile.intern_string(MISSING);
            profile.intern_frame(Frame { function, ..Frame::default() })
        };
        let found = rows.into_iter().map(|(id, name, keys)| {
            let frames = keys.iter().map(|key| frames.get(key).copied().unwrap_or(missing));
            (id, (profile.intern_stack(frames), name))
        });
        let found = found.collect();
        let missing = profile.intern_stack((!is_complete).then_some(missing));
        Ok(Self { profile, found, missing, is_complete })
    }

    pub(super) fn get(&self, key: u64) -> (StackId, &str) {
        self.found.get(&key).map_or((self.missing, ""), |(stack, name)| (*stack, name))
    }
}

fn read_frames(
    client: &Client,
    days: (u16, u16),
    keys: &HashSet<u64>,
    into: &mut Profile,
) -> Result<HashMap<u64, FrameId>> {
    let mut frames = HashMap::default();
    for condition in conditions(days, keys.iter().copied()) {
        let rows: Vec<(u64, Vec<String>, u32, u8)> = client.select(&format!(
            "SELECT id, [function, file, binary, build_id, kind], line, is_main FROM frames
             WHERE {condition} LIMIT 1 BY id"
        ))?;
        for (id, texts, line, is_main) in rows {
            let [function, file, path, build_id, kind] = &texts[..] else { continue };
            let kind =
                FRAME_KINDS.iter().find(|(_, name)| name == kind).unwrap_or(&FRAME_KINDS[0]).0;
            let [function, file, path, build_id] =
                [function, file, path, build_id].map(|text| into.intern_string(text));
            let module = into.intern_module(Module { path, build_id, is_main: is_main != 0 });
            frames.insert(id, into.intern_frame(Frame { function, file, line, module, kind }));
        }
    }
    Ok(frames)
}
