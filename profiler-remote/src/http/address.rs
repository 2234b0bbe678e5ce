//! The URL of a server. No message repeats a URL that was refused: it may hold a password.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use ureq::http::Uri;

use crate::error::Error;

const FORMS: &str = "write clickhouse://HOST:PORT/DATABASE, pyroscope://HOST:PORT or otlp://HOST:PORT; for TLS, clickhouse+https://";
const NO_SECRETS: &str = "must hold no user or password, which the process list would show; add ?credentials=FILE, or see docs/fleet.md for the variables";
const NATIVE_PORTS: [u16; 2] = [9000, 9440];
const GRPC_PORT: u16 = 4317;
pub(crate) const OTLP_ROUTE: &str = "/v1development/profiles";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    ClickHouse,
    Pyroscope,
    Otlp,
}

/// Displays as the name of the destination: in full, and without the paths of its files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    protocol: Protocol,
    is_tls: bool,
    /// The name or address, and the port.
    host: String,
    /// ClickHouse's database, or what precedes another server's routes. It has no `/` at either end.
    path: String,
    pub(super) tenant: Option<String>,
    pub(super) credentials: Option<PathBuf>,
    pub(super) ca_file: Option<PathBuf>,
}

impl Protocol {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::ClickHouse => "clickhouse",
            Self::Pyroscope => "pyroscope",
            Self::Otlp => "otlp",
        }
    }
}

impl Address {
    /// Whether a store that was named so is on a server, not in a folder.
    pub fn is_url(store: &std::path::Path) -> bool {
        store.to_string_lossy().contains("://")
    }

    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    pub(crate) fn database(&self) -> &str {
        &self.path
    }

    /// The HTTP URL that routes are added to.
    pub(super) fn base(&self) -> String {
        let scheme = if self.is_tls { "https" } else { "http" };
        match self.protocol {
            Protocol::Pyroscope | Protocol::Otlp if !self.path.is_empty() => {
                format!("{scheme}://{}/{}", self.host, self.path)
            }
            _ => format!("{scheme}://{}", self.host),
        }
    }

    fn parse(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.split_once("://").ok_or(format!("has no scheme; {FORMS}"))?;
        if rest.split("?credentials=").next().is_some_and(|location| location.contains('@')) {
            return Err(NO_SECRETS.to_owned());
        }
        let scheme = scheme.to_ascii_lowercase();
        let (name, transport) = scheme.split_once('+').unwrap_or((&scheme, "http"));
        let protocol = [Protocol::ClickHouse, Protocol::Pyroscope, Protocol::Otlp]
            .into_iter()
            .find(|protocol| protocol.name() == name && ["http", "https"].contains(&transport))
            .ok_or(format!("does not say what kind of server it is; {FORMS}"))?;
        let (location, options) = rest.split_once('?').unwrap_or((rest, ""));
        let is_tls = transport == "https";
        let (host, path) = split_location(location, protocol, is_tls)?;
        let mut address =
            Self { protocol, is_tls, host, path, tenant: None, credentials: None, ca_file: None };
        for option in options.split('&').filter(|option| !option.is_empty()) {
            address.set(option)?;
        }
        Ok(address)
    }

    fn set(&mut self, option: &str) -> Result<(), String> {
        let (key, value) = option.split_once('=').unwrap_or((option, ""));
        let value = percent_decode_str(value).decode_utf8_lossy().into_owned();
        let is_word = !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_graphic());
        match key.to_ascii_lowercase().as_str() {
            "credentials" => self.credentials = Some(value.into()),
            "ca" if self.is_tls => self.ca_file = Some(value.into()),
            "ca" => return Err(format!("has ca= but no TLS; {FORMS}")),
            "tenant" if self.protocol != Protocol::ClickHouse && is_word => {
                self.tenant = Some(value)
            }
            "user" | "username" | "password" | "token" => return Err(NO_SECRETS.to_owned()),
            _ => {
                let known = "credentials=FILE, ca=FILE and, for Pyroscope and OTLP, tenant=NAME";
                return Err(format!("has an option that is not known; there are {known}"));
            }
        }
        Ok(())
    }
}

/// The host with its port, and the path.
fn split_location(
    location: &str,
    protocol: Protocol,
    is_tls: bool,
) -> Result<(String, String), String> {
    let unreadable = || format!("has no valid host and port; {FORMS}");
    let uri: Uri = format!("http://{location}").parse().map_err(|_| unreadable())?;
    let authority = uri.authority().filter(|it| !it.host().is_empty()).ok_or_else(unreadable)?;
    let port = match (authority.as_str() == authority.host(), protocol, is_tls) {
        (false, ..) => authority.port_u16().ok_or_else(unreadable)?,
        (true, Protocol::ClickHouse, false) => 8123,
        (true, Protocol::ClickHouse, true) => 8443,
        (true, Protocol::Pyroscope, false) => 4040,
        (true, Protocol::Otlp, false) => 4318,
        (true, Protocol::Pyroscope | Protocol::Otlp, true) => 443,
    };
    let mut path = uri.path().trim_end_matches('/');
    if protocol == Protocol::Otlp {
        if port == GRPC_PORT {
            return Err(format!(
                "has port {port}, which is for OTLP over gRPC; use the HTTP port, 4318"
            ));
        }
        // An endpoint is often given with its route.
        path = path.strip_suffix(OTLP_ROUTE).unwrap_or(path);
    }
    let path = path.trim_start_matches('/');
    if protocol == Protocol::ClickHouse {
        if NATIVE_PORTS.contains(&port) {
            return Err(format!(
                "has port {port}, which is that of ClickHouse's native protocol; use its HTTP port, 8123 or 8443"
            ));
        }
        if path.is_empty() || !path.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_') {
            return Err(format!("needs a database of letters, digits and `_`; {FORMS}"));
        }
    }
    Ok((format!("{}:{port}", authority.host().to_ascii_lowercase()), path.to_owned()))
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text.trim()).map_err(Error::BadUrl)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let tls = if self.is_tls { "+https" } else { "" };
        let slash = if self.path.is_empty() { "" } else { "/" };
        write!(f, "{}{tls}://{}{slash}{}", self.protocol.name(), self.host, self.path)?;
        self.tenant.iter().try_for_each(|tenant| write!(f, "?tenant={tenant}"))
    }
}
