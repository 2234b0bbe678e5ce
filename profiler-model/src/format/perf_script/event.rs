//! The name of a perf event, as in `cycles:u`, `cpu-clock/period=1000000/` or `cpu_core/cycles/P`.

/// A hybrid CPU has a PMU for each kind of core, and perf opens one event on all of them.
const CORE_PMUS: [&str; 5] = ["cpu_core", "cpu_atom", "cpu_lowpower", "armv8_", "armv9_"];

pub(super) struct EventName {
    /// The name without its PMU, terms and modifiers: `cycles`.
    pub(super) name: String,
    /// What tells it from the file's other events. The kinds of core share it.
    pub(super) key: String,
    /// The value of a `period=` term.
    pub(super) period: Option<u64>,
}

impl EventName {
    pub(super) fn parse(text: &str) -> Self {
        let slashed = text.split_once('/').and_then(|(head, rest)| {
            let (terms, modifiers) = rest.rsplit_once('/')?;
            Some((head, terms, modifiers))
        });
        let Some((head, terms, modifiers)) = slashed else {
            let name = split_modifiers(text).0.to_owned();
            return Self { name, key: text.to_owned(), period: None };
        };
        let period = terms.split(',').find_map(|term| term.strip_prefix("period=")?.parse().ok());
        let (first, more_terms) = terms.split_once(',').unwrap_or((terms, ""));
        let (first, inner_modifiers) = split_modifiers(first);
        let is_core = CORE_PMUS.iter().any(|pmu| head.starts_with(pmu));
        // A raw code means something else to each kind of core.
        let is_named = !first.is_empty() && !first.contains('=');
        let is_raw = terms.contains("event=") || terms.contains("config=");
        let name = match head {
            _ if is_named && (is_core || head == "cpu" || head == "software") => first,
            _ if is_raw || is_named && !head.ends_with("-clock") => text,
            _ => head,
        };
        let modifiers = format!("{inner_modifiers}{}", modifiers.trim_start_matches(':'));
        let key = match (more_terms, modifiers.as_str()) {
            _ if !(is_core && is_named) => text.to_owned(),
            ("", "") => first.to_owned(),
            ("", _) => format!("{first}:{modifiers}"),
            _ => format!("{first}/{more_terms}/{modifiers}"),
        };
        Self { name: name.to_owned(), key, period }
    }

    /// Whether its periods are nanoseconds.
    pub(super) fn is_time(&self) -> bool {
        matches!(self.name.as_str(), "cpu-clock" | "task-clock")
    }
}

/// `cycles` and `ppp` of `cycles:ppp`, but `sched:sched_switch` is all name.
fn split_modifiers(event: &str) -> (&str, &str) {
    let are_modifiers =
        |letters: &str| letters.chars().all(|letter| "ukhIGHpPSDWebRX".contains(letter));
    event.rsplit_once(':').filter(|(_, letters)| are_modifiers(letters)).unwrap_or((event, ""))
}
