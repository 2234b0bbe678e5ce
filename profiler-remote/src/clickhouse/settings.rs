//! The settings that a request must carry, given those that the server has for this user.

/// Each setting that can make a query give part of its answer without an error, with the value
/// that does not.
const WHOLE_ANSWERS: [(&str, &str); 12] = [
    (SKIP_SHARDS, "0"),
    ("limit", "0"),
    ("read_overflow_mode", "throw"),
    ("read_overflow_mode_leaf", "throw"),
    ("group_by_overflow_mode", "throw"),
    ("sort_overflow_mode", "throw"),
    ("result_overflow_mode", "throw"),
    ("timeout_overflow_mode", "throw"),
    ("timeout_overflow_mode_leaf", "throw"),
    ("set_overflow_mode", "throw"),
    ("join_overflow_mode", "throw"),
    ("distinct_overflow_mode", "throw"),
];
const SKIP_SHARDS: &str = "skip_unavailable_shards";
const READONLY: &str = "readonly";
const WAIT_FOR_INSERT: &str = "wait_for_async_insert";
const DROP_LIMIT: &str = "max_partition_size_to_drop";
/// Under ClickHouse's default of 256 KiB.
pub(super) const LONGEST_PLAIN_QUERY: usize = 200_000;

pub(super) type Overrides = Vec<(&'static str, &'static str)>;

/// The names and values of the settings that matter here, as far as the server knows them.
#[derive(Default)]
pub(super) struct UserSettings {
    values: Vec<(String, String)>,
    is_cluster: bool,
}

impl UserSettings {
    /// An expression for the text that [`Self::parse`] takes. Every user may read that table.
    pub(super) fn expression() -> String {
        let names = WHOLE_ANSWERS.iter().map(|(name, _)| *name);
        let names: Vec<_> = names.chain([READONLY, WAIT_FOR_INSERT, DROP_LIMIT]).collect();
        format!(
            "(SELECT arrayStringConcat(groupArray(concat(name, '=', value)), ' ')
              FROM system.settings WHERE name IN ('{}'))",
            names.join("','")
        )
    }

    pub(super) fn parse(text: &str, is_cluster: bool) -> Self {
        let pairs = text.split(' ').filter_map(|pair| pair.split_once('='));
        let values = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Self { values, is_cluster }
    }

    /// Whether the server has asynchronous inserts, which came in 2021.
    pub(super) fn is_recent(&self) -> bool {
        self.get(WAIT_FOR_INSERT).is_some()
    }

    pub(super) fn for_select(&self, sql: &str) -> Overrides {
        let mut overrides = self.for_whole_answers();
        if self.is_locked() {
            return overrides;
        }
        if !self.is_recent() && sql.contains("ARRAY JOIN") {
            // An old server would otherwise unfold the arrays of 65,536 windows at once.
            overrides.push(("max_block_size", "1024"));
        }
        if sql.len() > LONGEST_PLAIN_QUERY {
            let limits = ["max_query_size", "max_ast_elements", "max_expanded_ast_elements"];
            overrides.extend(limits.map(|limit| (limit, "100000000")));
        }
        overrides
    }

    pub(super) fn for_insert(&self) -> Overrides {
        let mut overrides = Vec::new();
        if self.is_cluster {
            overrides.extend([("insert_distributed_sync", "1"), (SKIP_SHARDS, "0")]);
        }
        if self.is_recent() {
            overrides.push((WAIT_FOR_INSERT, "1"));
        }
        overrides
    }

    /// A day of a large fleet is over the default limit of 50 GB.
    pub(super) fn for_drop(&self) -> Overrides {
        if self.get(DROP_LIMIT).is_some() { vec![(DROP_LIMIT, "0")] } else { Vec::new() }
    }

    /// A user who may not change these is refused, which is better than part of an answer.
    fn for_whole_answers(&self) -> Overrides {
        let is_needed = |&(name, wanted): &(&str, &str)| {
            let differs = self.get(name).is_some_and(|value| value != wanted);
            match name {
                // Skipping may be turned on later, or for one table.
                SKIP_SHARDS => self.is_cluster && (differs || !self.is_locked()),
                _ => differs,
            }
        };
        WHOLE_ANSWERS.into_iter().filter(is_needed).collect()
    }

    /// Whether the user may change no setting.
    pub(super) fn is_locked(&self) -> bool {
        self.get(READONLY) == Some("1")
    }

    fn get(&self, wanted: &str) -> Option<&str> {
        self.values.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }
}
