//! Fetches debug files from the servers in `DEBUGINFOD_URLS`, on a thread of its own.

mod environment;

use std::fs::{DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use profiler_binary::{Elf, MAX_FILE_BYTES};
use ureq::tls::TlsConfig;

use self::environment::Source;

const MOST_QUEUED: usize = 64;
const MOST_CACHED_BYTES: u64 = 8 << 30;
/// After a server could not be reached, it is left alone for this long.
const PAUSE: Duration = Duration::from_secs(600);

/// Gives the file, or closes if no server has it.
pub type Download = Receiver<File>;

pub struct Debuginfod(SyncSender<(String, SyncSender<File>)>);

struct Server {
    source: Source,
    /// Whether the user asks for IMA signatures, and has yet to hear that they are not checked.
    owes_warning: bool,
    paused_until: Instant,
}

impl Debuginfod {
    /// None when no server is set. The cache is under `home`, unless a variable says otherwise.
    /// `prepare_thread` runs first on the new thread, to give it the rights of the cache's owner.
    pub fn start(
        home: Option<&Path>,
        tls: fn() -> TlsConfig,
        prepare_thread: impl FnOnce() -> io::Result<()> + Send + 'static,
    ) -> Result<Option<Self>> {
        let urls = std::env::var("DEBUGINFOD_URLS").unwrap_or_default();
        let server =
            |(source, owes_warning)| Server { source, owes_warning, paused_until: Instant::now() };
        let mut servers: Vec<Server> =
            environment::sources(&urls).into_iter().map(server).collect();
        if servers.is_empty() {
            return Ok(None);
        }
        let Some(cache) = environment::cache(home) else {
            bail!(
                "debuginfod needs a cache folder; set HOME or DEBUGINFOD_CACHE_PATH, or unset DEBUGINFOD_URLS"
            );
        };
        let (requests, queue) = mpsc::sync_channel::<(String, SyncSender<File>)>(MOST_QUEUED);
        std::thread::Builder::new().name("debuginfod".to_owned()).spawn(
            move || -> io::Result<()> {
                prepare_thread()?;
                let agent = agent(tls());
                for (build_id, reply) in queue {
                    let path = cache.join(&build_id).join("debuginfo");
                    let cached =
                        || File::open(&path).ok().filter(|file| has_build_id(file, &build_id));
                    if let Some(file) = cached().or_else(|| {
                        trim(&cache);
                        servers.iter_mut().find_map(|server| server.fetch(&agent, &build_id, &path))
                    }) {
                        let _ = reply.send(file);
                    }
                }
                Ok(())
            },
        )?;
        Ok(Some(Self(requests)))
    }

    /// None while too many are waiting.
    pub fn request(&self, build_id: &str) -> Option<Download> {
        let (reply, download) = mpsc::sync_channel(1);
        self.0.try_send((build_id.to_owned(), reply)).ok().map(|()| download)
    }
}

fn agent(tls: TlsConfig) -> ureq::Agent {
    let config = ureq::Agent::config_builder()
        .tls_config(tls)
        .timeout_connect(Some(Duration::from_secs(5)))
        .timeout_recv_response(environment::time_limit("DEBUGINFOD_TIMEOUT", 90))
        .timeout_global(environment::time_limit("DEBUGINFOD_MAXTIME", 1800));
    config.build().into()
}

impl Server {
    fn fetch(&mut self, agent: &ureq::Agent, build_id: &str, path: &Path) -> Option<File> {
        if Instant::now() < self.paused_until {
            return None;
        }
        let body = self.open(agent, &format!("buildid/{build_id}/debuginfo")).transpose()?;
        let file = body
            .and_then(|body| save(body, build_id, path))
            .inspect_err(|error| {
                tracing::warn!("debuginfod gave no file for build {build_id}: {error:#}")
            })
            .ok()?;
        if std::mem::take(&mut self.owes_warning) {
            tracing::warn!(
                "DEBUGINFOD_URLS has ima:enforcing, but profilerd checks only a debug file's build ID, not its signature"
            );
        }
        Some(file)
    }

    /// None if the server does not have the file.
    fn open(&mut self, agent: &ureq::Agent, route: &str) -> Result<Option<Box<dyn Read>>> {
        let url = match &self.source {
            Source::Http(url) => url,
            Source::Folder(folder) => {
                let path = folder.join(route);
                return Ok(if path.is_file() { Some(Box::new(File::open(path)?)) } else { None });
            }
        };
        let mut request = agent.get(format!("{url}/{route}"));
        // Read for each request, since a token in it may be replaced.
        match environment::headers() {
            Ok(headers) => {
                for (name, value) in &headers {
                    request = request.header(name, value);
                }
            }
            Err(error) => {
                static WARNED: std::sync::Once = std::sync::Once::new();
                WARNED.call_once(|| tracing::warn!("cannot read DEBUGINFOD_HEADERS_FILE: {error}"));
            }
        }
        if let Some(bytes) = environment::size_limit() {
            request = request.header("X-DEBUGINFOD-MAXSIZE", bytes);
        }
        match request.call() {
            Ok(response) => Ok(Some(Box::new(response.into_body().into_reader()))),
            Err(ureq::Error::StatusCode(401)) => {
                self.paused_until = Instant::now() + PAUSE;
                bail!("the server answered 401; put its credentials in DEBUGINFOD_HEADERS_FILE")
            }
            Err(ureq::Error::StatusCode(_)) => Ok(None),
            Err(error) => {
                self.paused_until = Instant::now() + PAUSE;
                Err(error.into())
            }
        }
    }
}

fn save(body: impl Read, build_id: &str, path: &Path) -> Result<File> {
    let folder = path.parent().unwrap_or(path);
    // The file may have come from behind a password.
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    let limit = environment::size_limit().unwrap_or(MAX_FILE_BYTES).min(MAX_FILE_BYTES);
    let bytes = io::copy(&mut body.take(limit + 1), &mut file)?;
    ensure!(bytes <= limit, "it has over {limit} bytes");
    ensure!(has_build_id(file.as_file(), build_id), "the server sent another file");
    file.persist(path)?;
    // The symbolizer must not get a descriptor through which it could write.
    Ok(File::open(path)?)
}

/// Removes the debug files that were used longest ago, as the cache's other users do.
fn trim(cache: &Path) {
    let describe = |folder: std::fs::DirEntry| {
        let path = folder.path().join("debuginfo");
        let stat = path.metadata().ok()?;
        Some((stat.accessed().ok()?, stat.len(), path))
    };
    let mut files: Vec<_> =
        cache.read_dir().into_iter().flatten().flatten().filter_map(describe).collect();
    files.sort_unstable();
    let mut kept = 0;
    for (_, bytes, path) in files.into_iter().rev() {
        kept += bytes;
        if kept > MOST_CACHED_BYTES {
            let _ = std::fs::remove_file(path);
        }
    }
}

fn has_build_id(file: &File, build_id: &str) -> bool {
    Elf::parse(file).is_ok_and(|elf| elf.build_id.as_deref() == Some(build_id))
}

#[test]
fn the_cache_keeps_the_newest_files_that_fit() {
    let cache = tempfile::tempdir().unwrap();
    let paths = [("old", 100), ("new", 300), ("middle", 200)].map(|(name, used)| {
        std::fs::create_dir(cache.path().join(name)).unwrap();
        let path = cache.path().join(name).join("debuginfo");
        let (file, used) = (File::create(&path).unwrap(), Duration::from_secs(used));
        file.set_len(3 << 30).unwrap();
        file.set_times(std::fs::FileTimes::new().set_accessed(std::time::UNIX_EPOCH + used))
            .unwrap();
        path
    });
    trim(cache.path());
    assert_eq!(paths.map(|path| path.exists()), [false, true, true]);
}
