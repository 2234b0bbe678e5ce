//! Queries and inserts over ClickHouse's HTTP interface, for versions from 18.16 on.

use std::time::Duration;

use super::row_binary::Take;
use super::settings::{LONGEST_PLAIN_QUERY, UserSettings};
use super::sql::list;
use super::tables::SCHEMA_VERSION;
use crate::error::{Error, Failure, Result};
use crate::http::{Address, Protocol, Server, gzip};

/// Reading and changing the schema may take long.
pub(super) const QUERY_TIMEOUT: Duration = Duration::from_secs(900);
/// ClickHouse's codes for a table and a database that do not exist.
const MISSING: [&str; 2] = ["Code: 60", "Code: 81"];
/// Its codes for a setting that this user may not change.
const LOCKED: [&str; 2] = ["Code: 164", "Code: 452"];

pub(super) struct Client {
    pub(super) server: Server,
    /// The cluster that the tables were made for; empty on a single server.
    pub(super) cluster: String,
    pub(super) settings: UserSettings,
}

impl Client {
    /// Makes no request.
    pub(super) fn new(address: Address, timeout: Duration) -> Result<Self> {
        if address.protocol() != Protocol::ClickHouse {
            let why = "can be pushed to, but not read; a store is a folder or clickhouse://";
            return Err(Error::BadUrl(why.to_owned()));
        }
        let server = Server::new(address, timeout)?;
        Ok(Self { server, cluster: String::new(), settings: UserSettings::default() })
    }

    pub(super) fn require_schema(&mut self) -> Result<()> {
        if self.find_schema()? {
            return Ok(());
        }
        Err(self.error(format!(
            "has no tables of profilerd; `profctl schema create --store {}` makes them",
            self.address()
        )))
    }

    /// Whether the database has the tables. It is an error if only a newer program may use them.
    pub(super) fn find_schema(&mut self) -> Result<bool> {
        let settings = UserSettings::expression();
        let sql = format!("SELECT version, cluster, {settings} FROM profilerd FORMAT TabSeparated");
        let answer = match self.post(&sql, &[("database", self.address().database())]) {
            Err(failure) if MISSING.iter().any(|code| has_code(&failure, code)) => {
                return Ok(false);
            }
            answer => answer?,
        };
        let answer = String::from_utf8_lossy(&answer);
        let fields: Vec<_> = answer.trim_end().split('\t').collect();
        let (Some(Ok(format)), [_, cluster, settings]) =
            (fields.first().map(|format| format.parse::<u64>()), &fields[..])
        else {
            return Err(self.error("does not answer as ClickHouse does; check the host and port"));
        };
        if format > SCHEMA_VERSION {
            return Err(self.error(format!(
                "has format {format}, and this version knows formats up to {SCHEMA_VERSION}; upgrade profilerd"
            )));
        }
        self.cluster = (*cluster).to_owned();
        self.settings = UserSettings::parse(settings, !cluster.is_empty());
        Ok(true)
    }

    pub(super) fn address(&self) -> &Address {
        self.server.address()
    }

    pub(super) fn error(&self, cause: impl Into<String>) -> Error {
        Error::Server(self.server.failure(cause))
    }

    /// Runs a statement outside the database, which need not exist.
    pub(super) fn execute(&self, sql: &str, settings: &[(&str, &str)]) -> Result<()> {
        self.post(sql, settings).map(drop).map_err(Error::Server)
    }

    pub(super) fn select<Row: Take>(&self, sql: &str) -> Result<Vec<Row>> {
        self.select_in(Some(self.address().database()), sql)
    }

    /// For the system's tables, where the database may not exist yet.
    pub(super) fn select_outside<Row: Take>(&self, sql: &str) -> Result<Vec<Row>> {
        self.select_in(None, sql)
    }

    fn select_in<Row: Take>(&self, database: Option<&str>, sql: &str) -> Result<Vec<Row>> {
        let overrides = self.settings.for_select(sql);
        let mut query = Vec::from_iter(database.map(|name| ("database", name)));
        query.extend(&overrides);
        let answer = self.post(&format!("{sql} FORMAT RowBinary"), &query).map_err(|mut failure| {
            if !overrides.is_empty() && LOCKED.iter().any(|code| has_code(&failure, code)) {
                let needed = list(overrides.iter().map(|(name, value)| format!(" {name}={value}")));
                failure.cause += &format!(
                    "; a whole answer needs{needed}: set that in this user's profile, or give the user readonly=2"
                );
            } else if self.settings.is_locked() && sql.len() > LONGEST_PLAIN_QUERY {
                failure.cause += "; for a query this long, raise max_query_size in this user's profile, or give the user readonly=2";
            }
            Error::Server(failure)
        })?;
        let (mut bytes, mut rows) = (answer.as_slice(), Vec::new());
        while !bytes.is_empty() {
            let row = Row::take(&mut bytes);
            rows.push(
                row.ok_or_else(|| self.error("sent an answer that is cut short; try again"))?,
            );
        }
        Ok(rows)
    }

    /// Returns once the rows are in their shard's table. `into` is the table with its columns.
    pub(super) fn insert(&self, into: &str, rows: &[u8]) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let sql = format!("INSERT INTO {into} FORMAT RowBinary");
        let mut query = vec![("database", self.address().database()), ("query", &sql)];
        query.extend(self.settings.for_insert());
        let sent = self.server.post("/", &query, &[("Content-Encoding", "gzip")], &gzip(rows));
        sent.map(drop).map_err(Error::Server)
    }

    fn post(&self, sql: &str, settings: &[(&str, &str)]) -> Result<Vec<u8>, Failure> {
        // Without this, an error in the middle of a query arrives as rows of a good answer.
        let query = [settings, &[("wait_end_of_query", "1")]].concat();
        self.server.post("/", &query, &[], sql.as_bytes())
    }
}

pub(super) fn has_code(failure: &Failure, code: &str) -> bool {
    [',', '.'].iter().any(|end| failure.cause.contains(&format!("{code}{end}")))
}
