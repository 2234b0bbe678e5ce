//! `profctl schema`: the tables of a fleet's store on ClickHouse.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use profiler_remote::{Address, Cluster, Schema, SchemaChange};

use crate::flags::StoreFlag;
use crate::outcome::Outcome;
use crate::output;

/// Create or upgrade a fleet's tables in ClickHouse, or drop their old days
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    job: Job,
    /// In a cluster without Keeper, each of its other servers; repeatable
    #[arg(long, global = true, value_name = "URL")]
    member: Vec<String>,
    #[command(flatten)]
    store: StoreFlag,
}

#[derive(clap::Subcommand)]
enum Job {
    /// Create the database that --store names, and whatever tables it lacks
    Create {
        /// Spread the tables over this cluster of the servers' configuration
        #[arg(long, value_name = "NAME")]
        cluster: Option<String>,
        /// Use replicated tables, which need Keeper and the macros {shard} and {replica}
        #[arg(long, requires = "cluster")]
        replicated: bool,
        /// Print the SQL, and run none of it
        #[arg(long)]
        print: bool,
    },
    /// Drop the days that are older than --keep; run it daily
    Expire {
        /// How much history stays: 30d, 8w
        #[arg(long, value_name = "LENGTH", value_parser = length)]
        keep: Duration,
    },
}

impl Args {
    pub(crate) fn run(self) -> Result<Outcome> {
        let address = (self.store.location().server()?)
            .context("name the database: --store clickhouse://HOST:8123/DATABASE")?;
        let members =
            self.member.iter().map(|url| url.parse()).collect::<Result<Vec<Address>, _>>()?;
        let mut schema = Schema::new(address.clone(), &members)?;
        match self.job {
            Job::Create { cluster, replicated, print } => {
                let cluster = cluster.map(|name| Cluster { name, replicated });
                if print {
                    let statements = schema.statements(cluster.as_ref())?;
                    output::to_stdout(|out| {
                        statements.iter().try_for_each(|sql| writeln!(out, "{sql};"))
                    })?;
                } else {
                    let done = match schema.create(cluster.as_ref())? {
                        SchemaChange::Created => "is ready",
                        SchemaChange::Upgraded => "is upgraded to schema 2",
                        SchemaChange::Unchanged => "has its tables already",
                    };
                    output::tell([format!(
                        "{address} {done}. Next, on each host: profilerd --push {address}"
                    )]);
                }
            }
            Job::Expire { keep } => {
                output::tell([match &schema.expire(keep, Timestamp::now())?[..] {
                    [] => "No day is that old.".to_owned(),
                    [day] => format!("Dropped {day}."),
                    days @ [first, .., last] => {
                        format!("Dropped {} days, from {first} to {last}.", days.len())
                    }
                }])
            }
        }
        Ok(Outcome::Fine)
    }
}

/// At least a day, since `1m` for a month would erase the history.
fn length(text: &str) -> Result<Duration, &'static str> {
    let length = profiler_store::parse_length(text)
        .filter(|&length| length >= SignedDuration::from_hours(24));
    length.map(SignedDuration::unsigned_abs).ok_or("give a day or more, in days or weeks: 30d, 8w")
}
