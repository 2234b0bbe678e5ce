//! Format 1 of the shared store: creating its tables, and dropping their old days.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use super::client::has_code;
use super::rows::{date, list, text};
use super::settings::{Overrides, UserSettings};
use super::{Client, Result, day_of};
use crate::time::{SECOND, length, nanoseconds};
use crate::{Address, Error, Failure};

pub(super) const FORMAT: u64 = 1;

struct Table {
    name: &'static str,
    /// They follow `day`, by which every table is partitioned.
    columns: &'static str,
    /// Rows that are equal in these are the same row.
    key: &'static str,
    /// Of such rows, the one with the highest value here stays.
    version: Option<&'static str>,
    /// Rows with the same key must meet on one shard.
    shard_by: &'static str,
}

const TABLES: [Table; 4] = [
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

/// The tables of one database.
pub struct Schema {
    /// The first is the one that was named as the store.
    servers: Vec<Client>,
}

impl Schema {
    /// In a cluster without Keeper, `others` are all its other servers, and each is given every
    /// statement. Without any, a cluster's statements run `ON CLUSTER`.
    pub fn new(address: Address, others: &[Address]) -> Result<Self> {
        if others.iter().any(|other| other.database() != address.database()) {
            return Err(Error::BadUrl("of each member must name the store's database".to_owned()));
        }
        let addresses = [address].into_iter().chain(others.iter().cloned());
        Ok(Self { servers: addresses.map(Client::patient).collect::<Result<_>>()? })
    }

    /// The SQL that [`Self::create`] runs.
    pub fn statements(&self, cluster: Option<&Cluster>) -> Result<Vec<String>> {
        let name = cluster.map_or("", |cluster| &cluster.name);
        let is_word = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-.".contains(&it));
        if !is_word || name.is_empty() && (cluster.is_some() || self.servers.len() > 1) {
            let why = "needs the name of a cluster, in letters, digits, `_`, `-` and `.`";
            return Err(self.servers[0].error(format!("{why}; see system.clusters")));
        }
        let (database, on) = (self.servers[0].address().database(), self.on(name));
        let create =
            |what, name: &str| format!("CREATE {what} IF NOT EXISTS `{database}`.{name}{on}");
        let mut sql = vec![format!("CREATE DATABASE IF NOT EXISTS `{database}`{on}")];
        for table in &TABLES {
            let (local, columns) =
                (table.local_name(name), format!("(\n    day Date, {}\n)", table.columns));
            sql.push(format!(
                "{} {columns} {}",
                create("TABLE", &local),
                table.engine(database, cluster)
            ));
            sql.extend(cluster.map(|_| {
                let engine =
                    format!("Distributed('{name}', '{database}', '{local}', {})", table.shard_by);
                format!("{} {columns} ENGINE = {engine}", create("TABLE", table.name))
            }));
        }
        sql.extend(cluster.map(|_| {
            format!(
                "{} (\n    database String, `table` String, `partition` String, active UInt8, bytes_on_disk UInt64\n) ENGINE = Distributed('{name}', 'system', 'parts')",
                create("TABLE", "parts")
            )
        }));
        // Last, so that whoever finds it finds the rest.
        let view = create("VIEW", "profilerd");
        sql.push(format!("{view} AS SELECT {FORMAT} AS version, '{name}' AS cluster"));
        Ok(sql)
    }

    /// Adds whatever is missing. Returns whether the schema was there already.
    pub fn create(&mut self, cluster: Option<&Cluster>) -> Result<bool> {
        let statements = self.statements(cluster)?;
        let name = cluster.map_or("", |cluster| &cluster.name);
        let mut was_there = true;
        for server in &mut self.servers {
            let exists = server.find_schema()?;
            if exists && server.cluster != name {
                let made_for = match server.cluster.as_str() {
                    "" => "a single server".to_owned(),
                    cluster => format!("the cluster {cluster}"),
                };
                return Err(
                    server.error(format!("has tables for {made_for}; name another database"))
                );
            }
            if !exists {
                refuse_foreign_tables(server)?;
            }
            was_there &= exists;
        }
        for statement in &statements {
            self.run(statement, |_| Vec::new())?;
        }
        // This reaches every shard, and so finds a server that was left out.
        self.servers[0].select::<u64>("SELECT count() FROM recordings")?;
        Ok(was_there)
    }

    /// Drops the days that ended more than `keep` before `now`, and returns them. If the server's
    /// clock is earlier, that counts, so that one wrong clock erases nothing.
    pub fn expire(&mut self, keep: Duration, now: Timestamp) -> Result<Vec<String>> {
        self.servers.iter_mut().try_for_each(Client::require_schema)?;
        let client = &self.servers[0];
        let clock = client.select::<u32>("SELECT toUInt32(now())")?.pop().unwrap_or(0);
        let now = nanoseconds(now).min(i64::from(clock) * SECOND);
        let first_kept = date(day_of(now.saturating_sub(length(keep))));
        // system.parts would need a grant of its own.
        let old_days = |table: &Table| {
            let sql = format!(
                "SELECT DISTINCT toUInt16(day) FROM {} WHERE day < {first_kept}",
                table.name
            );
            client.select::<u16>(&sql)
        };
        let (database, on) = (client.address().database(), self.on(&client.cluster));
        let mut dropped = BTreeSet::new();
        // Samples go first, so that no reader meets one whose stack is gone.
        for table in &TABLES {
            let local = table.local_name(&client.cluster);
            for day in old_days(table)?.into_iter().map(date) {
                let sql = format!("ALTER TABLE `{database}`.{local}{on} DROP PARTITION {day}");
                self.run(&sql, UserSettings::for_drop)?;
                dropped.insert(day.replace('\'', ""));
            }
            if self.servers.len() > 1 && !old_days(table)?.is_empty() {
                return Err(
                    client.error("still has old days; name every other server with --member")
                );
            }
        }
        Ok(dropped.into_iter().collect())
    }

    fn on(&self, cluster: &str) -> String {
        let is_shared = !cluster.is_empty() && self.servers.len() == 1;
        if is_shared { format!(" ON CLUSTER '{cluster}'") } else { String::new() }
    }

    fn run(&self, statement: &str, overrides: fn(&UserSettings) -> Overrides) -> Result<()> {
        let execute = |server: &Client| server.execute(statement, &overrides(&server.settings));
        self.servers.iter().try_for_each(execute).map_err(|mut error| {
            if let Error::Server(failure) = &mut error
                && let Some(fix) = fix_for(failure)
            {
                failure.cause += &format!("; {fix}");
            }
            error
        })
    }
}

fn fix_for(failure: &Failure) -> Option<&'static str> {
    let said = failure.cause.to_lowercase();
    if said.contains("no macro") {
        Some("--replicated needs the macros `shard` and `replica` in each server's configuration")
    } else if said.contains("zookeeper") || said.contains("ddl background") {
        Some("without Keeper, name every other server with --member, and leave --replicated out")
    } else if has_code(failure, "Code: 359") {
        Some("set max_partition_size_to_drop to 0 in each server's configuration")
    } else {
        None
    }
}

impl Client {
    /// The size of our tables on all shards.
    pub(super) fn bytes_on_disk(&self) -> Result<u64> {
        let tables = list(TABLES.map(|table| text(&table.local_name(&self.cluster))));
        let database = text(self.address().database());
        let ours = |name| format!("database = {database} AND has([{tables}], {name})");
        // Recent servers ask a grant of its own for system.parts, and old ones lack `total_bytes`.
        let of_server = format!(
            "SELECT toUInt64(ifNull(sum(total_bytes), 0)) AS bytes FROM system.tables WHERE {}",
            ours("name")
        );
        let sql = match (self.settings.is_recent(), self.cluster.is_empty()) {
            (true, true) => of_server,
            // Each shard runs the right side of a join itself, and each has some of the frames.
            (true, false) => format!(
                "SELECT any(own.bytes) FROM frames CROSS JOIN ({of_server}) AS own GROUP BY shardNum()"
            ),
            (false, is_single) => {
                let parts = if is_single { "system.parts" } else { "parts" };
                format!(
                    "SELECT sum(bytes_on_disk) FROM {parts} WHERE active AND {}",
                    ours("`table`")
                )
            }
        };
        Ok(self.select::<u64>(&sql)?.into_iter().fold(0, u64::saturating_add))
    }
}

/// Tables of ours may be there from a run that was cut short. Another's must not be written to.
fn refuse_foreign_tables(server: &Client) -> Result<()> {
    let foreign = format!(
        "SELECT `table` FROM system.columns WHERE database = {} AND has([{}], `table`)
         GROUP BY `table` HAVING countIf(name IN ('day', 'stack_ids', 'frame_ids', 'is_main', 'json')) != 2",
        text(server.address().database()),
        list(TABLES.map(|table| text(table.name)))
    );
    match server.select_outside::<String>(&foreign)?.first() {
        Some(table) => {
            Err(server.error(format!("has another program's table {table}; name another database")))
        }
        None => Ok(()),
    }
}

impl Table {
    /// The table that holds the rows. In a cluster, the plain name is that of all shards together.
    fn local_name(&self, cluster: &str) -> String {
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
