//! Messages on standard error, for a terminal or for the journal.

use std::fmt;

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

pub(crate) fn start(verbose: bool) {
    let level = if verbose { Level::DEBUG } else { Level::INFO };
    // The names of the daemon, its BPF programs and its libraries all start so.
    let ours = Targets::new().with_target("profiler", level);
    let format = Line {
        for_journal: std::env::var_os("JOURNAL_STREAM").is_some()
            && std::env::var_os("NOTIFY_SOCKET").is_some(),
    };
    let lines = tracing_subscriber::fmt::layer()
        .event_format(format)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    tracing_subscriber::registry().with(ours).with(lines).init();
}

struct Line {
    /// The journal adds the time and the name, and takes the priority from a prefix.
    for_journal: bool,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static>
    FormatEvent<S, N> for Line
{
    fn format_event(
        &self,
        context: &FmtContext<S, N>,
        mut line: Writer,
        event: &Event,
    ) -> fmt::Result {
        let (priority, word) = match *event.metadata().level() {
            Level::ERROR => ("<3>", "profilerd: "),
            Level::WARN => ("<4>", "profilerd: warning: "),
            Level::INFO => ("<6>", ""),
            _ => ("<7>", "profilerd: debug: "),
        };
        line.write_str(if self.for_journal { priority } else { word })?;
        context.format_fields(line.by_ref(), event)?;
        writeln!(line)
    }
}
