//! Requests to one server, and their failures in words that are safe to log.

use std::cell::RefCell;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use parking_lot::Mutex;
use profiler_model::format::printable;
use profiler_proto::otlp::Status;
use prost::Message;
use ureq::http::{Response, StatusCode};
use ureq::tls::{PemItem, RootCerts, TlsConfig, TlsConfigBuilder};

use super::address::Address;
use super::credentials::Credentials;
use super::small_file::read_small_file;
use crate::error::Failure;

pub(crate) const PROTOBUF: &str = "application/x-protobuf";
const MAX_ANSWER_BYTES: u64 = 2 << 30;
const MAX_ERROR_BYTES: u64 = 16 << 10;
const MAX_ERROR_CHARACTERS: usize = 300;

pub struct Server {
    address: Address,
    agent: ureq::Agent,
    credentials: RefCell<Credentials>,
    last_answer: LastAnswer,
}

/// When a server last dealt with a request. Another thread can ask while the next one hangs.
#[derive(Clone, Default)]
pub(crate) struct LastAnswer(Arc<Mutex<Option<Instant>>>);

impl LastAnswer {
    pub(crate) fn get(&self) -> Option<Instant> {
        *self.0.lock()
    }

    fn set_to_now(&self) {
        *self.0.lock() = Some(Instant::now());
    }
}

impl Server {
    /// Reads the files that the address names. No request may take longer than `timeout`.
    pub(crate) fn new(address: Address, timeout: Duration) -> Result<Self, Failure> {
        let unusable = |cause| failure_at(&address, cause);
        let credentials = Credentials::find(&address).map_err(unusable)?;
        let roots = address.ca_file.as_deref().map_or(Ok(RootCerts::WebPki), read_roots);
        let config = ureq::Agent::config_builder()
            .tls_config(Self::tls().root_certs(roots.map_err(unusable)?).build())
            .user_agent(concat!("profilerd/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            // Credentials go to the server that was named, and to no other.
            .max_redirects(0)
            // ClickHouse closes idle connections after three seconds.
            .max_idle_age(Duration::from_secs(2))
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_global(Some(timeout));
        Ok(Self {
            agent: config.build().into(),
            credentials: credentials.into(),
            last_answer: LastAnswer::default(),
            address,
        })
    }

    /// The TLS settings of every client in profilerd.
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds with a C compiler alone"
    )]
    pub fn tls() -> TlsConfigBuilder {
        TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
    }

    pub(crate) fn address(&self) -> &Address {
        &self.address
    }

    pub(crate) fn last_answer(&self) -> LastAnswer {
        self.last_answer.clone()
    }

    /// `route` starts with `/`. Returns the body of a successful answer.
    pub(crate) fn post(
        &self,
        route: &str,
        query: &[(&str, &str)],
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<Vec<u8>, Failure> {
        let authorization = self.credentials.borrow().header.clone();
        let own = [("Authorization", &authorization), ("X-Scope-OrgID", &self.address.tenant)];
        let own = own.into_iter().filter_map(|(name, value)| Some((name, value.as_deref()?)));
        let mut request = self.agent.post(self.address.base() + route);
        for (name, value) in own.chain(headers.iter().copied()) {
            request = request.header(name, value);
        }
        let sent = request.query_pairs(query.iter().copied()).send(body);
        let mut response = sent.map_err(|error| self.unreachable(&error))?;
        if response.status() != StatusCode::TOO_MANY_REQUESTS {
            self.last_answer.set_to_now();
        }
        if !response.status().is_success() {
            return Err(self.refusal(response));
        }
        let body = response.body_mut().with_config().limit(MAX_ANSWER_BYTES).read_to_vec();
        body.map_err(|error| self.unreachable(&error))
    }

    /// A failure that the caller found in an answer.
    pub(crate) fn failure(&self, cause: impl Into<String>) -> Failure {
        failure_at(&self.address, cause.into())
    }

    fn unreachable(&self, error: &ureq::Error) -> Failure {
        let said = self.one_line(&error.to_string());
        let said = said.trim_start_matches("io: ").trim_start_matches("rustls: ");
        let fix = match error {
            _ if said.contains("certificate") => {
                "check the host's name, or name its authority with ?ca=FILE"
            }
            _ if said.contains("corrupt message") => "that port has no TLS; leave +https out",
            ureq::Error::Timeout(_) => "the server or the network is overloaded",
            ureq::Error::Protocol(_) => "use the server's HTTP port, with +https if it has TLS",
            _ => "check that the server runs there, and whether it needs +https",
        };
        self.failure(format!("no answer ({said}); {fix}"))
    }

    fn refusal(&self, response: Response<ureq::Body>) -> Failure {
        let (head, body) = response.into_parts();
        let mut said = Vec::new();
        let _ = body.into_reader().take(MAX_ERROR_BYTES).read_to_end(&mut said);
        let is_encoded = head.headers.get("content-type").is_some_and(|it| it == PROTOBUF);
        if let Some(status) = Status::decode(&*said).ok().filter(|_| is_encoded) {
            said = status.message.into();
        }
        let said = self.one_line(&String::from_utf8_lossy(&said));
        let status = head.status.as_u16();
        let fix = match status {
            301..=308 => "; redirects are not followed, so name the final address",
            401 | 403 => "; check the credentials",
            _ => "",
        };
        // The file may have been given a new secret.
        if let Ok(credentials) = Credentials::find(&self.address) {
            self.credentials.replace(credentials);
        }
        Failure {
            status: Some(status),
            retry_after: head
                .headers
                .get("retry-after")
                .and_then(|it| pause_until(it.to_str().ok()?)),
            ..self.failure(format!("answered {status} ({said}){fix}"))
        }
    }

    /// What a server said, without secrets, and safe to log.
    pub(crate) fn one_line(&self, text: &str) -> String {
        let text = self.credentials.borrow().hide_in(text);
        let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
        printable(&words.chars().take(MAX_ERROR_CHARACTERS).collect::<String>()).into_owned()
    }
}

/// Compresses a body, or a part of one, quickly.
pub(crate) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    // Writing to memory cannot fail.
    gzip.write_all(bytes).and_then(|()| gzip.finish()).unwrap_or_default()
}

/// `Retry-After` holds seconds, or a date.
fn pause_until(value: &str) -> Option<Duration> {
    value.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = DateTimeParser::new().parse_timestamp(value).ok()?;
        date.duration_since(Timestamp::now()).try_into().ok()
    })
}

fn failure_at(address: &Address, cause: String) -> Failure {
    Failure { url: address.to_string(), cause, status: None, retry_after: None }
}

fn read_roots(path: &Path) -> Result<RootCerts, String> {
    let text = read_small_file(path, "certificate file")?;
    let lines: Vec<_> = text.split(['\r', '\n']).map(str::trim).collect();
    let certificates: Vec<_> = ureq::tls::parse_pem(lines.join("\n").as_bytes())
        .filter_map(|item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        })
        .collect();
    if certificates.is_empty() {
        return Err(format!("{path:?} holds no certificate in PEM form (BEGIN CERTIFICATE)"));
    }
    Ok(RootCerts::new_with_certs(&certificates))
}

#[test]
fn retry_after_holds_seconds_or_a_date() {
    assert_eq!(pause_until("120"), Some(Duration::from_secs(120)));
    assert!(pause_until("Tue, 31 Dec 2999 23:59:59 GMT") > Some(Duration::from_hours(24)));
    assert_eq!(["Sun, 06 Nov 1994 08:49:37 GMT", "-1", ""].map(pause_until), [None; 3]);
}
