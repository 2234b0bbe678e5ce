//! Who is answered: those who have the token, and who did not come through another site's name.
//!
//! The token is not kept in a cookie, since browsers send that to every port of a host, and so to
//! the servers of other local users.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use axum::http::header::{AUTHORIZATION, HOST};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use subtle::ConstantTimeEq;

use super::failure::{Failure, Result};
use super::query_string::QueryString;

pub(super) struct Guard {
    token: String,
    is_loopback: bool,
    names: Vec<String>,
}

/// 192 random bits, as text that fits a URL and an attribute.
pub(super) fn secret() -> anyhow::Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| anyhow::anyhow!("no random numbers: {error}"))?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}

impl Guard {
    pub(super) fn new(listen: IpAddr, mut names: Vec<String>) -> anyhow::Result<Self> {
        names.push("localhost".to_owned());
        // Terminals leave a final dash out of a link.
        let token = secret()?.replace(['-', '_'], "x");
        Ok(Self { token, is_loopback: listen.is_loopback(), names })
    }

    pub(super) fn url(&self, mut address: SocketAddr) -> String {
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        format!("http://{address}/?token={}", self.token)
    }

    pub(super) fn admit(&self, headers: &HeaderMap, params: &QueryString) -> Result<()> {
        let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
        if !text(HOST).is_some_and(|host| self.is_ours(host)) {
            let why = "the Host header is not this server's; use the URL that `profctl serve` printed, or give the name with --allow-host";
            return Err(Failure::new(StatusCode::FORBIDDEN, why));
        }
        let bearer = text(AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
        let is_token = |given: &str| given.as_bytes().ct_eq(self.token.as_bytes()).into();
        if params.all("token").chain(bearer).any(is_token) {
            return Ok(());
        }
        let why = "the token is missing, or is that of an earlier run; open the whole URL that `profctl serve` printed";
        Err(Failure::new(StatusCode::UNAUTHORIZED, why))
    }

    /// Any port will do, since a tunnel has its own. A name can be pointed here by its owner.
    fn is_ours(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        match authority.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            _ if self.names.iter().any(|name| name.eq_ignore_ascii_case(authority.host())) => true,
            Ok(address) => address.is_loopback() || !self.is_loopback,
            Err(_) => false,
        }
    }
}
