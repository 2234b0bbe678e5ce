//! What the reader of an answer must be told.

use std::fmt;
use std::path::PathBuf;

use profiler_model::format::ImportNote;
use profiler_report::SpeedupCaveat;
use serde::{Serialize, Serializer};

/// A report, with the name of its source and the notes on it.
pub struct Answer<R> {
    pub report: R,
    pub name: String,
    pub notes: Vec<Note>,
}

/// Displays, and serializes, as one sentence.
#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    Store(profiler_store::Note),
    Import(ImportNote),
    /// A note that holds for only some files of a folder: the first, and how many more.
    OfFiles {
        first: PathBuf,
        more: usize,
        note: ImportNote,
    },
    /// How many notes on single files are left out.
    MoreOnFiles(usize),
    /// A note that holds for only one side of a diff.
    OfSide {
        name: String,
        note: Box<Note>,
    },

    /// No source was named, so this recording was read.
    NewestRecording(String),
    /// A folder has the name of the recording that was read.
    NotTheFolder(String),
    /// The sides that were found within one source.
    Sides {
        before: String,
        after: String,
    },
    /// `--event` names nothing that this recording or range has.
    EventIgnored(String),
    /// What allocations explain of the real growth, and what they cannot show.
    Memory(String),
    SumOfRuns(usize),
    SumOfFiles(usize),
    /// The files hold a level, such as resident bytes, which does not add up over time.
    MeanOfFiles(usize),
    /// Only `having` of a folder's `files` have this sample type.
    TypeInSomeFiles {
        name: String,
        having: usize,
        files: usize,
    },
    FirstOfFiles(usize),
    /// Folded stacks have two counts a line, and the second is shown.
    SecondCount,
    /// Folded stacks are written with time in place of a count of samples.
    CountsAreMicroseconds,
    /// A format that can hold single samples is written with sums.
    NotInTimeOrder,

    /// The pattern of `--ignore` or `--hide` matches no frame.
    NoMatch {
        flag: &'static str,
        pattern: String,
    },
    /// The share that `--focus` and `--ignore` keep. `name` selects the samples of which it is a
    /// share, and `sample_type` is the one that was measured, if there are several.
    FiltersKeep {
        share: f64,
        name: String,
        sample_type: Option<String>,
    },

    /// The `Stacks:` line.
    Quality(String),
    /// The cause and the fix of a poor share in that line.
    QualityHint(String),
    /// What the sampler could not do.
    SamplerLimits(String),
    /// A row such as `[libfoo.so]`, which is no single function.
    UnnamedRow {
        name: String,
        lacks_symbols: bool,
    },
    /// No file of `--symbols` is of these builds, which are all that lack names.
    SymbolsUnused(Vec<String>),
    Speedup(SpeedupCaveat),

    /// The functions that match too, the most expensive first.
    OtherMatches(Vec<String>),
    SourceFileMissing(String),
    /// The folders of `--source-dir` lack the file too.
    SourceFileNotInDirs(String),
    SourceFileMoved {
        recorded: String,
        found: PathBuf,
    },
    SourceFileNewer(PathBuf),
}

impl Note {
    /// Whether it must be read before the report.
    pub fn leads(&self) -> bool {
        match self {
            Self::OfSide { note, .. } => note.leads(),
            other => matches!(other, Self::Memory(_)),
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Store(note) => note.fmt(f),
            Self::Import(note) => note.fmt(f),
            Self::OfFiles { first, more: 0, note } => write!(f, "{}: {note}", first.display()),
            Self::OfFiles { first, more, note } => {
                write!(f, "{} and {more} more: {note}", first.display())
            }
            Self::MoreOnFiles(notes) => {
                write!(f, "Notes on single files that are not shown: {notes}.")
            }
            Self::OfSide { name, note } => write!(f, "{name}: {note}"),

            Self::NewestRecording(name) => write!(f, "This is the newest recording, {name}."),
            Self::NotTheFolder(name) => {
                write!(f, "This is the recording {name}, since the folder of that name holds no profile.")
            }
            Self::Sides { before, after } => {
                write!(f, "Before is {before}, and after is {after}.")
            }
            Self::EventIgnored(name) => {
                write!(f, "{name} has no such event, so --event does not apply to it; `profilerd --event NAME` records one.")
            }
            Self::SumOfRuns(runs) => write!(f, "This is the sum of {runs} runs."),
            Self::SumOfFiles(files) => write!(f, "This is the sum of {files} files."),
            Self::MeanOfFiles(files) => write!(f, "This is the mean of {files} files."),
            Self::TypeInSomeFiles { name, having, files } => {
                write!(f, "The sample type {name} is in only {having} of the {files} files.")
            }
            Self::FirstOfFiles(files) => {
                write!(f, "This is the first of {files} files; name one to see another.")
            }
            Self::SecondCount => f.write_str(
                "The file has two counts a line, and this is the second; `profctl diff FILE` compares them.",
            ),
            Self::CountsAreMicroseconds => {
                f.write_str("The counts are microseconds, since the samples differ in length.")
            }

            Self::NotInTimeOrder => f.write_str(
                "Not every sample has its time, so the file holds sums, and their order means nothing.",
            ),

            Self::NoMatch { flag, pattern } => {
                write!(f, "--{flag} '{pattern}' matches no function, file or binary.")
            }
            Self::FiltersKeep { share, name, sample_type } => {
                write!(f, "The filters keep {} of {name}", percent(*share))?;
                match sample_type {
                    Some(sample_type) => write!(f, ", measured in {sample_type}."),
                    None => f.write_str("."),
                }
            }

            Self::Memory(sentence)
            | Self::Quality(sentence)
            | Self::QualityHint(sentence)
            | Self::SamplerLimits(sentence) => f.write_str(sentence),
            Self::Speedup(caveat) => caveat.fmt(f),
            Self::UnnamedRow { name, lacks_symbols: true } => write!(
                f,
                "{name} is all the code without symbols in that file; --symbols PATH or its debug package names it, and --verbatim tells its functions apart."
            ),
            Self::SymbolsUnused(binaries) if binaries.is_empty() => {
                write!(f, "--symbols was not used: no code without a name was recorded with its build ID.")
            }
            Self::SymbolsUnused(binaries) => write!(
                f,
                "--symbols was not used: no file there has both symbols and the build ID of {}{}.",
                binaries[..binaries.len().min(3)].join(", "),
                if binaries.len() > 3 { " or the others" } else { "" }
            ),
            Self::UnnamedRow { name, lacks_symbols: false } => {
                write!(f, "{name} is all the code in that file that could not be named.")
            }

            Self::OtherMatches(others) => write!(
                f,
                "This is the most expensive of {} matches; next: {}.",
                others.len() + 1,
                others[..others.len().min(3)].join(", ")
            ),
            Self::SourceFileMissing(file) => {
                write!(f, "{file} was not found; give its folder with --source-dir.")
            }
            Self::SourceFileNotInDirs(file) => {
                write!(f, "{file} was not found, nor is it in the folders that you gave.")
            }
            Self::SourceFileMoved { recorded, found } => {
                write!(f, "{recorded} is read from {}.", found.display())
            }
            Self::SourceFileNewer(path) => write!(
                f,
                "{} is newer than the profile, so its lines may have moved.",
                path.display()
            ),
        }
    }
}

impl Serialize for Note {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A share between none and all, which is never rounded to either.
fn percent(share: f64) -> String {
    match share {
        ..0.0005 => "under 0.1%".to_owned(),
        0.9995.. => "over 99.9%".to_owned(),
        _ => format!("{:.1}%", 100.0 * share),
    }
}

/// The notes of two sides: first those that hold for both, then the others with their side's name.
pub(crate) fn of_both_sides(names: [&str; 2], notes: [&[Note]; 2]) -> Vec<Note> {
    let is_common = |note: &&Note| notes.iter().all(|side| side.contains(note));
    let mut joined: Vec<Note> = notes[0].iter().filter(is_common).cloned().collect();
    for (name, own) in names.into_iter().zip(notes) {
        for note in own.iter().filter(|note| !is_common(note)) {
            joined.push(Note::OfSide { name: name.to_owned(), note: Box::new(note.clone()) });
        }
    }
    joined
}
