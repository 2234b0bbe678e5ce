//! The variables that configure a debuginfod client, read as elfutils reads them.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use ureq::http::{HeaderMap, HeaderName, HeaderValue};

const MAX_HEADER_BYTES: u64 = 1 << 20;

/// An entry of `DEBUGINFOD_URLS`.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// A URL without a `/` at its end.
    Http(String),
    Folder(PathBuf),
}

/// Each source, with whether `ima:enforcing` holds for it.
pub(super) fn sources(urls: &str) -> Vec<(Source, bool)> {
    let mut sources = Vec::new();
    let mut wants_signatures = false;
    for word in urls.split_whitespace() {
        match word {
            "ima:enforcing" => wants_signatures = true,
            "ima:ignore" => wants_signatures = false,
            _ if word.starts_with("ima:") => {}
            _ => {
                let source = Source::parse(word);
                if sources.iter().all(|(known, _)| *known != source) {
                    sources.push((source, wants_signatures));
                }
            }
        }
    }
    sources
}

impl Source {
    /// As curl does, which takes a URL without a scheme for HTTP.
    fn parse(url: &str) -> Self {
        match url.split_once(":/") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("file") => {
                let hosts = ["/localhost/", "/127.0.0.1/"];
                let path = hosts.iter().find_map(|host| rest.strip_prefix(host)).unwrap_or(rest);
                let path: Vec<u8> = percent_decode_str(path).collect();
                Self::Folder(Path::new("/").join(OsStr::from_bytes(&path)))
            }
            Some(_) => Self::Http(url.trim_end_matches('/').to_owned()),
            None => Self::Http(format!("http://{}", url.trim_end_matches('/'))),
        }
    }
}

/// The cache that gdb and elfutils use.
pub(super) fn cache(home: Option<&Path>) -> Option<PathBuf> {
    let old_place = home.map(|home| home.join(".debuginfod_client_cache"));
    let all_caches = path("XDG_CACHE_HOME").or(home.map(|home| home.join(".cache")));
    path("DEBUGINFOD_CACHE_PATH")
        .or(old_place.filter(|folder| folder.exists()))
        .or(all_caches.map(|folder| folder.join("debuginfod_client")))
}

/// Lines that are no header are passed over.
pub(super) fn headers() -> io::Result<HeaderMap> {
    let mut bytes = Vec::new();
    if let Some(path) = path("DEBUGINFOD_HEADERS_FILE") {
        File::open(path)?.take(MAX_HEADER_BYTES).read_to_end(&mut bytes)?;
    }
    let mut headers = HeaderMap::new();
    for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
        if let Some((name, value)) = line.trim().split_once(':')
            && let Ok(name) = HeaderName::try_from(name)
            && let Ok(value) = HeaderValue::try_from(value.trim())
            && !value.is_empty()
        {
            headers.try_append(name, value).map_err(io::Error::other)?;
        }
    }
    Ok(headers)
}

/// A limit in seconds. Zero or less means none.
pub(super) fn time_limit(name: &str, default: i32) -> Option<Duration> {
    let given = std::env::var(name).ok().and_then(|text| text.trim().parse().ok());
    let seconds = u64::try_from(given.unwrap_or(default)).ok();
    seconds.filter(|&seconds| seconds > 0).map(Duration::from_secs)
}

pub(super) fn size_limit() -> Option<u64> {
    std::env::var("DEBUGINFOD_MAXSIZE").ok()?.trim().parse().ok().filter(|&bytes| bytes > 0)
}

/// An empty variable counts as unset.
fn path(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

#[test]
fn every_form_of_url_is_read_once_under_its_policy() {
    let urls = "a:8002/ ima:enforcing https://b/x/\tima:odd file:///c%20d ima:ignore http://a:8002 \
                FILE://localhost/e file:/f";
    let expected = [
        (Source::Http("http://a:8002".into()), false),
        (Source::Http("https://b/x".into()), true),
        (Source::Folder("/c d".into()), true),
        (Source::Folder("/e".into()), false),
        (Source::Folder("/f".into()), false),
    ];
    assert_eq!(sources(urls), expected);
}
