//! Chooses between recording a command and recording what runs by itself.

use anyhow::Result;
use profiler_store::Kind;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::command::Launcher;
use super::flags::Flags;
use super::settings::Settings;
use super::signals::Signals;
use super::{attached, runs};

/// Returns the exit status.
pub(crate) fn record(flags: &Flags) -> Result<u8> {
    let settings = Settings::new(flags)?;
    // Each CPU takes two descriptors, and each open binary two more.
    let open_files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: open_files.maximum, ..open_files });
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let signals = Signals::intercept(settings.recording.kind == Kind::Service, flags.memory)?;
        if flags.command.is_empty() {
            return attached::record(flags, settings, &signals).await.map(|()| 0);
        }
        let launcher = Launcher {
            user: settings.user.clone(),
            signal_mask: signals.original_mask,
            open_files,
        };
        runs::record(flags, &settings, &launcher, &signals).await
    })
}
