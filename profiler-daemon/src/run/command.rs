//! Starts the profiled command, and holds it before its first instruction until it is a target.

use std::ffi::{CString, OsString};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use nix::sys::signal::SigSet;
use rustix::process::{Resource, Rlimit};

use crate::system::user::User;

/// What the command should inherit as if profilerd were not there.
#[derive(Clone)]
pub(crate) struct Launcher {
    pub(crate) user: Option<User>,
    pub(crate) signal_mask: SigSet,
    pub(crate) open_files: Rlimit,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum LaunchError {
    #[error(
        "{0:?}: command not found; give its path, or keep your environment with `sudo -E env PATH=\"$PATH\" profilerd`"
    )]
    NotFound(OsString),
    #[error(
        "cannot run {0:?}: its interpreter is missing; check its `#!` line and line ends, or `ldd`"
    )]
    NoInterpreter(OsString),
    #[error("cannot run {0:?}: {1}; check that it is a program, and executable (`chmod +x`)")]
    NotExecutable(OsString, io::Error),
}

impl LaunchError {
    /// As a shell has it.
    pub(crate) fn status(&self) -> u8 {
        if matches!(self, Self::NotExecutable(..)) { 126 } else { 127 }
    }
}

impl Launcher {
    fn search_path(&self) -> Option<OsString> {
        self.user.as_ref().and_then(User::search_path).or_else(|| std::env::var_os("PATH"))
    }

    /// Fails as a shell would, but before anything is recorded.
    pub(crate) fn find(&self, program: &OsString) -> Result<PathBuf, LaunchError> {
        let check = |path: &Path| match path.metadata() {
            Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            Ok(_) => Ok(rustix::fs::access(path, rustix::fs::Access::EXEC_OK)?),
            Err(error) => Err(error),
        };
        if program.as_bytes().contains(&b'/') {
            return check(program.as_ref())
                .map(|()| program.into())
                .map_err(|error| failure(program, error));
        }
        let folders = self.search_path().unwrap_or("/usr/local/bin:/usr/bin:/bin".into());
        let mut candidates =
            std::env::split_paths(&folders).map(|folder| Path::new(".").join(folder).join(program));
        candidates
            .find(|path| check(path).is_ok())
            .ok_or_else(|| LaunchError::NotFound(program.clone()))
    }

    /// Calls `adopt` with the new process's ID before it runs the program.
    pub(crate) fn spawn(
        &self,
        words: &[OsString],
        adopt: impl FnOnce(u32) + Send,
    ) -> anyhow::Result<Child> {
        let [program, arguments @ ..] = words else { anyhow::bail!("the command is empty") };
        let path = self.find(program)?;
        let mut command = Command::new(&path);
        command.arg0(program).args(arguments);
        for secret in profiler_remote::SECRET_VARIABLES {
            command.env_remove(secret);
        }
        if let Some(user) = &self.user {
            command
                .envs(user.home.iter().map(|home| ("HOME", home)))
                .env("USER", &user.name)
                .env("LOGNAME", &user.name);
            command.envs(self.search_path().map(|path| ("PATH", path)));
        }
        let (mut gate, mut childs_gate) = UnixStream::pair()?;
        let (inherited, name) =
            (self.clone(), CString::new(path.file_name().unwrap_or_default().as_bytes())?);
        let prepare = move || {
            rustix::process::setrlimit(Resource::Nofile, inherited.open_files)?;
            User::act_as(inherited.user.as_ref())?;
            // So that the time in `execve` goes under the command's name.
            rustix::thread::set_name(&name)?;
            childs_gate.write_all(&std::process::id().to_ne_bytes())?;
            childs_gate.read_exact(&mut [0])?;
            Ok(inherited.signal_mask.thread_set_mask()?)
        };
        // SAFETY: the closure makes system calls only: it takes no lock and allocates nothing.
        unsafe { command.pre_exec(prepare) };
        // `spawn` returns only after `exec`, so another thread opens the gate.
        let spawned = std::thread::scope(|scope| {
            scope.spawn(move || {
                let mut pid = [0; 4];
                gate.read_exact(&mut pid)?;
                adopt(u32::from_ne_bytes(pid));
                gate.write_all(&[0])
            });
            // Dropping the command closes our copy of the child's end, should the child die early.
            { command }.spawn()
        });
        Ok(spawned.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => LaunchError::NoInterpreter(program.clone()),
            _ => failure(program, error),
        })?)
    }
}

fn failure(program: &OsString, error: io::Error) -> LaunchError {
    match error.kind() {
        io::ErrorKind::NotFound => LaunchError::NotFound(program.clone()),
        _ => LaunchError::NotExecutable(program.clone(), error),
    }
}
