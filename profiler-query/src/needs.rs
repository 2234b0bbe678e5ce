//! What a report needs of a source, so that no more is read.

use profiler_model::{SampleType, label};
use profiler_report::{By, FileFormat};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Needs {
    /// Whether runs, or blocks of windows, are kept apart.
    pub(crate) replicates: bool,
    /// Whether blocks take turns through the time, and do not follow each other.
    pub(crate) interleaves: bool,
    /// The only labels that the report reads; none for all. Long ranges load faster with few.
    pub(crate) labels: Option<Vec<String>>,
    /// The label whose values are the report's rows.
    pub(crate) row_label: Option<String>,
    /// Whether the frames that reports simplify away stay, even without `--verbatim`.
    pub(crate) every_frame: bool,
    /// Whether the frames that are too narrow to draw may be left out.
    pub(crate) outline: bool,
    pub(crate) series: WantedSeries,
    /// Whether single samples are wanted, where the source has them.
    pub(crate) events: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum WantedSeries {
    /// The one that the question chooses, or else the source's default.
    #[default]
    One,
    AllUnlessChosen,
    /// All, whatever the question chooses.
    All,
    /// Those of these that it has, whatever the question chooses.
    These(&'static [SampleType]),
}

impl Needs {
    /// For a report whose rows are `by`.
    pub fn rows(by: &By) -> Self {
        let row_label = match by {
            By::Label(key) => Some(key.clone()),
            _ => None,
        };
        let mut labels = Vec::from_iter(row_label.clone());
        // A process's name is the root of its stacks, and is shown beside its ID.
        if row_label.as_ref().is_none_or(|key| key == label::PID) {
            labels.push(label::COMM.to_owned());
        }
        Self { labels: Some(labels), row_label, ..Self::default() }
    }

    /// For a flame graph that cannot load more frames when it is zoomed.
    pub fn flame_graph() -> Self {
        Self { outline: true, ..Self::rows(&By::Function) }
    }

    /// For a report that reads several series, and only these labels.
    pub(crate) fn of(types: &'static [SampleType], labels: &[&str]) -> Self {
        let labels = Some(labels.iter().map(|&key| key.to_owned()).collect());
        Self { labels, series: WantedSeries::These(types), ..Self::default() }
    }

    pub(crate) fn events() -> Self {
        Self { events: true, every_frame: true, ..Self::default() }
    }

    /// For saving the source as a file. Only pprof holds several series.
    pub fn file(format: FileFormat) -> Self {
        let series = match format {
            FileFormat::Pprof => WantedSeries::AllUnlessChosen,
            _ => WantedSeries::One,
        };
        let labels = matches!(format, FileFormat::Pgo(_)).then(Vec::new);
        let events = format.is_in_time_order();
        Self { every_frame: true, series, labels, events, ..Self::default() }
    }
}
