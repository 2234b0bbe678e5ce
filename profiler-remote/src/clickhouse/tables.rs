//! The tables and views of schema 2, as SQL.

use super::frames::DETAILS;
use super::kinds::{MARK, READINGS, TIME_TYPES};
use super::sql::list;

pub(super) const SCHEMA_VERSION: u64 = 2;
/// The view with the oldest schema whose programs can use the tables. They refuse a newer one.
const COMPATIBILITY_VIEW: &str = "profilerd";
const OLDEST_COMPATIBLE_VERSION: u64 = 1;
/// The view with [`SCHEMA_VERSION`]. Schema 1 has none.
pub(super) const VERSION_VIEW: &str = "profilerd_schema";

pub(super) struct Table {
    pub(super) name: &'static str,
    /// The columns after `day`, by which every table is partitioned.
    columns: &'static str,
    /// Rows that are equal in these are the same row.
    key: &'static str,
    /// Among rows with one key, the one with the highest value in this column stays.
    version: Option<&'static str>,
    /// Rows with the same key must meet on one shard.
    shard_by: &'static str,
}

pub(super) const TABLES: [Table; 4] = [
    Table {
        name: "samples",
        columns: "kind String, time Int64, stream UInt64, window_id Int64, label_set UInt64,
    host String, recorder UInt64, is_service UInt8, start Int64, duration Int64, period UInt64,
    label_keys Array(String), label_values Array(String),
    stack_ids Array(UInt64), counts Array(UInt64), nanoseconds Array(UInt64),
    total_count UInt64, total_nanoseconds UInt64,
    quality_keys Array(String), quality_counts Array(UInt64)",
        key: "(kind, time, stream, window_id, label_set)",
        version: None,
        shard_by: "cityHash64(host)",
    },
    Table {
        name: "stacks",
        columns: "id UInt64, comm String, frame_ids Array(UInt64)",
        key: "id",
        version: None,
        shard_by: "id",
    },
    Table {
        name: "frames",
        columns: "id UInt64, function String, file String, line UInt32, kind String,
    binary String, build_id String, is_main UInt8",
        key: "id",
        version: None,
        shard_by: "id",
    },
    Table {
        name: "recordings",
        columns: "recorder UInt64, updated Int64, id String, name String, start Int64, json String",
        key: "recorder",
        version: Some("updated"),
        shard_by: "recorder",
    },
];

/// Where the tables are spread over several servers.
#[derive(Clone, Debug, Default)]
pub struct Cluster {
    /// As in the servers' `remote_servers`.
    pub name: String,
    /// Whether the replicas of a shard copy rows from each other, which needs Keeper.
    pub replicated: bool,
}

/// The statements that make whatever is missing, in any state that an earlier run can have left.
/// `on` is their `ON CLUSTER` clause, if they have one.
pub(super) fn create_statements(
    database: &str,
    cluster: Option<&Cluster>,
    on: &str,
) -> Vec<String> {
    let cluster_name = cluster.map_or("", |cluster| &cluster.name);
    let create = |what, name: &str| format!("CREATE {what} IF NOT EXISTS `{database}`.{name}{on}");
    let mut sql = vec![format!("CREATE DATABASE IF NOT EXISTS `{database}`{on}")];
    for table in &TABLES {
        let local = table.local_name(cluster_name);
        let columns = format!("(\n    day Date, {}\n)", table.columns);
        let engine = table.engine(database, cluster);
        sql.push(format!("{} {columns} {engine}", create("TABLE", &local)));
        if cluster.is_some() {
            let engine = format!(
                "Distributed('{cluster_name}', '{database}', '{local}', {})",
                table.shard_by
            );
            sql.push(format!("{} {columns} ENGINE = {engine}", create("TABLE", table.name)));
        }
    }
    if cluster.is_some() {
        sql.push(format!(
            "{} (\n    database String, `table` String, `partition` String, active UInt8, bytes_on_disk UInt64\n) ENGINE = Distributed('{cluster_name}', 'system', 'parts')",
            create("TABLE", "parts")
        ));
    }
    for (name, select) in views(database, cluster_name) {
        sql.push(format!("{} AS {select}", create("VIEW", name)));
    }
    sql
}

/// Names and queries. The first three are for users' own SQL. Those with a version come last, so
/// that whoever finds one finds the rest.
fn views(database: &str, cluster: &str) -> [(&'static str, String); 5] {
    let time_kinds = list(TIME_TYPES.map(|(kind, _)| format!("'{kind}'")));
    let part = |number, of_time: &str| {
        format!(
            "if(kind IN ({time_kinds}), {of_time}, decodeURLComponent(splitByChar('/', kind)[{number}]))"
        )
    };
    let series = format!(
        "SELECT day, time, start, duration, host, recorder, window_id,
    {} AS type,
    {} AS unit,
    {} AS aggregation,
    greatest(quality_counts[indexOf(quality_keys, '{READINGS}')], 1) AS readings,
    label_keys, label_values, stack_ids, counts, nanoseconds AS stack_values,
    total_count, total_nanoseconds AS total_value
FROM `{database}`.samples FINAL WHERE kind IN ({time_kinds}) OR position(kind, '/') > 0",
        part(1, "if(kind = 'wait', 'off_cpu', kind)"),
        part(2, "'nanoseconds'"),
        part(3, "'sum'"),
    );
    let frame_details = format!(
        "SELECT day, bitNot(id) AS frame_id,
    visitParamExtractUInt(function, 'start_line') AS start_line,
    visitParamExtractString(function, 'language') AS language,
    visitParamExtractUInt(function, 'offset') AS code_offset, function AS json
FROM `{database}`.frames FINAL WHERE kind = '{DETAILS}'"
    );
    let marks = format!(
        "SELECT day, time, host, recorder, label_keys, label_values
FROM `{database}`.samples FINAL WHERE kind = '{MARK}'"
    );
    [
        ("profilerd_series", series),
        ("profilerd_frame_details", frame_details),
        ("profilerd_marks", marks),
        (
            COMPATIBILITY_VIEW,
            format!("SELECT {OLDEST_COMPATIBLE_VERSION} AS version, '{cluster}' AS cluster"),
        ),
        (VERSION_VIEW, format!("SELECT {SCHEMA_VERSION} AS version")),
    ]
}

impl Table {
    /// The table that holds the rows. In a cluster, the plain name is that of all shards together.
    pub(super) fn local_name(&self, cluster: &str) -> String {
        format!("{}{}", self.name, if cluster.is_empty() { "" } else { "_local" })
    }

    fn engine(&self, database: &str, cluster: Option<&Cluster>) -> String {
        let replica = cluster.filter(|cluster| cluster.replicated).map(|_| {
            format!("'/clickhouse/tables/{{shard}}/{database}/{}', '{{replica}}'", self.name)
        });
        let family = if replica.is_some() { "Replicated" } else { "" };
        let arguments = list(replica.as_deref().into_iter().chain(self.version));
        // Rows are wide, or are looked up one by one, so the index is finer than usual.
        format!(
            "ENGINE = {family}ReplacingMergeTree({arguments}) PARTITION BY day ORDER BY {} SETTINGS index_granularity = 256",
            self.key
        )
    }
}
