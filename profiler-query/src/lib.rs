//! Answers a question about stores, fleets and files with profiles and notes.
//!
//! A [`Query`] says where sources are found and which of their samples are wanted. A source is the
//! word that a user types, such as `before`, `1h@comm=nginx` or `cpu.pb.gz`; the empty word is the
//! newest recording. Each answer comes with the [`Note`]s that its reader must be told.
//!
//! A source is parsed (`spec`), read with the series that are wanted (`files`, `stored`, `series`),
//! named (`symbols`), filtered (`filter`), and then summed (`sum`) or compared (`compare`).
//!
//! ```no_run
//! use profiler_query::{Needs, Query};
//! use profiler_report::By;
//!
//! let query = Query { labels: vec!["comm=nginx".parse()?], ..Query::default() };
//! let summed = query.sum("15m".as_ref(), &Needs::rows(&By::Function))?;
//! println!("{} ns in {}", summed.profile.total().value, summed.name);
//! summed.notes.iter().for_each(|note| println!("{note}"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod account;
mod both;
mod changes;
mod compare;
mod deploys;
mod error;
mod files;
mod filter;
mod function;
mod growth;
mod import;
mod labels;
mod level;
mod load;
mod location;
mod memory;
mod needs;
mod neighbours;
mod note;
mod preloaded;
mod quality;
mod query;
mod resolve;
mod runs;
mod scaling;
mod selected;
mod series;
mod spec;
mod stalls;
mod steps;
mod stored;
mod sum;
mod symbols;
mod syntax;
mod timeline;
mod unnamed;

pub use changes::USUAL_HISTORY;
pub use compare::Compared;
pub use error::Error;
pub use labels::{LabelValue, LabelValues};
pub use location::StoreLocation;
pub use needs::Needs;
pub use note::{Answer, Note};
pub use preloaded::Preloaded;
pub use query::Query;
pub use resolve::Resolved;
pub use stalls::Timed;
pub use stored::variant_labels;
pub use sum::Summed;
pub use syntax::{LabelFilter, Pattern, parse_basis};
pub use timeline::{Timeline, TimelinePoint};
pub use unnamed::UnnamedRows;
