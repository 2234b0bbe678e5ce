//! Creating and upgrading a fleet's tables, and dropping their old days.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use profiler_store::time::{SECOND, length, nanoseconds};

use super::client::{Client, QUERY_TIMEOUT, has_code};
use super::keys::day_of;
use super::settings::{Overrides, UserSettings};
use super::sql::{date, list, text};
use super::tables::{Cluster, TABLES, Table, VERSION_VIEW, create_statements};
use crate::error::{Error, Failure, Result};
use crate::http::Address;

/// What [`Schema::create`] had to do, on the server that lacked the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SchemaChange {
    Unchanged,
    /// The tables were of schema 1.
    Upgraded,
    Created,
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
        let servers = addresses.map(|address| Client::new(address, QUERY_TIMEOUT));
        Ok(Self { servers: servers.collect::<Result<_>>()? })
    }

    /// The SQL that [`Self::create`] runs.
    pub fn statements(&self, cluster: Option<&Cluster>) -> Result<Vec<String>> {
        let name = cluster.map_or("", |cluster| &cluster.name);
        let is_word = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-.".contains(&it));
        if !is_word || name.is_empty() && (cluster.is_some() || self.servers.len() > 1) {
            let why = "needs the name of a cluster, in letters, digits, `_`, `-` and `.`";
            return Err(self.servers[0].error(format!("{why}; see system.clusters")));
        }
        Ok(create_statements(self.servers[0].address().database(), cluster, &self.on(name)))
    }

    /// Adds whatever is missing, and changes nothing that is there. So hosts can push meanwhile, and
    /// it can be run again after an interruption.
    pub fn create(&mut self, cluster: Option<&Cluster>) -> Result<SchemaChange> {
        let statements = self.statements(cluster)?;
        let name = cluster.map_or("", |cluster| &cluster.name);
        let mut change = SchemaChange::Unchanged;
        for server in &mut self.servers {
            change = change.max(needed_change(server, name)?);
        }
        for statement in &statements {
            self.run(statement, |_| Vec::new())?;
        }
        // This reaches every shard, and so finds a server that was left out.
        self.servers[0].select::<u64>("SELECT count() FROM recordings")?;
        Ok(change)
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

fn needed_change(server: &mut Client, cluster: &str) -> Result<SchemaChange> {
    if !server.find_schema()? {
        refuse_foreign_tables(server)?;
        return Ok(SchemaChange::Created);
    }
    if server.cluster != cluster {
        let (made_for, flag) = match server.cluster.as_str() {
            "" => ("a single server".to_owned(), "leave --cluster out".to_owned()),
            cluster => (format!("the cluster {cluster}"), format!("add --cluster {cluster}")),
        };
        return Err(
            server.error(format!("has tables for {made_for}; {flag}, or name another database"))
        );
    }
    let version_views: Vec<String> = server.select(&format!(
        "SELECT name FROM system.tables WHERE database = {} AND name = '{VERSION_VIEW}'",
        text(server.address().database())
    ))?;
    Ok(if version_views.is_empty() { SchemaChange::Upgraded } else { SchemaChange::Unchanged })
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
