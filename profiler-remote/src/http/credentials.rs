//! A user and password, or a token, from a file or the environment. No message quotes either.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::address::Address;
use super::small_file::read_small_file;

/// The variables that hold secrets, which no other program should inherit.
pub const SECRET_VARIABLES: [&str; 6] = [
    "PROFILERD_CLICKHOUSE_PASSWORD",
    "PROFILERD_CLICKHOUSE_TOKEN",
    "PROFILERD_OTLP_PASSWORD",
    "PROFILERD_OTLP_TOKEN",
    "PROFILERD_PYROSCOPE_PASSWORD",
    "PROFILERD_PYROSCOPE_TOKEN",
];

const KEYS: [&str; 3] = ["user", "password", "token"];
const FORM: &str = "write the lines `user = NAME` and `password = SECRET`, or `token = SECRET`";

/// The value of each of `KEYS`.
type Values = [Option<String>; 3];

#[derive(Clone, Default)]
pub(super) struct Credentials {
    /// The value of the header `Authorization`.
    pub(super) header: Option<String>,
    /// Every spelling in which a server could repeat the secret.
    secrets: Vec<String>,
}

impl Credentials {
    /// A file wins over the environment.
    pub(super) fn find(address: &Address) -> Result<Self, String> {
        if let Some(path) = &address.credentials {
            let values = parse(&read_small_file(path, "credentials file")?, path)?;
            return Self::new(values).map_err(|why| format!("{} {why}; {FORM}", path.display()));
        }
        let prefix = format!("profilerd_{}_", address.protocol().name()).to_uppercase();
        let values = KEYS.map(|key| {
            let value = std::env::var(prefix.clone() + &key.to_uppercase()).ok()?;
            // A secret that came from a file often brings its line end along.
            Some(value.trim_end_matches(['\r', '\n']).to_owned()).filter(|it| !it.is_empty())
        });
        if values.iter().all(Option::is_none) {
            return Ok(Self::default());
        }
        Self::new(values).map_err(|why| {
            format!(
                "the environment {why}; set {prefix}USER and {prefix}PASSWORD, or {prefix}TOKEN"
            )
        })
    }

    fn new(values: Values) -> Result<Self, &'static str> {
        let (header, secrets) = match values {
            [Some(user), password, None] if !user.is_empty() => {
                let password = password.unwrap_or_default();
                let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
                (format!("Basic {encoded}"), vec![encoded, password])
            }
            [None, None, Some(token)] if token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                (format!("Bearer {token}"), vec![token])
            }
            [None, None, Some(_)] => return Err("has a token with spaces or other than ASCII"),
            [.., Some(_)] => return Err("has a token beside a user or password"),
            [.., None] => return Err("names no user"),
        };
        Ok(Self { header: Some(header), secrets })
    }

    /// Takes the secret out of what a server said.
    pub(super) fn hide_in(&self, text: &str) -> String {
        let secrets = self.secrets.iter().filter(|secret| !secret.is_empty());
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "[hidden]"))
    }
}

/// Reads `key = value` or `key: value`, as in TOML, YAML or a file of variables.
fn parse(text: &str, path: &Path) -> Result<Values, String> {
    let mut values = Values::default();
    for (line, number) in text.replace("\r\n", "\n").split(['\n', '\r']).map(str::trim).zip(1..) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let wrong = |why| format!("{}, line {number} {why}; {FORM}", path.display());
        let (key, value) = line.split_once(['=', ':']).ok_or_else(|| wrong("has no `=`"))?;
        // The last word, so that `export PROFILERD_CLICKHOUSE_USER` will do.
        let key = key.trim().rsplit([' ', '_']).next().unwrap_or_default().to_lowercase();
        let at = KEYS.iter().position(|known| *known == key.replace("username", "user"));
        let slot = &mut values[at.ok_or_else(|| wrong("has a key that is not known"))?];
        let value = unquote(value.trim()).ok_or_else(|| {
            wrong("has a value that may end in a comment or lack a quote; put it alone in quotes")
        })?;
        if slot.replace(value.to_owned()).is_some_and(|earlier| earlier != value) {
            return Err(wrong("repeats a key with another value"));
        }
    }
    Ok(values)
}

/// What stands between quotes is taken as it is. None if it is unclear where the value ends.
fn unquote(value: &str) -> Option<&str> {
    match value.chars().next() {
        Some(quote @ ('"' | '\'')) => {
            let before_comment = value[1..].split_once(quote).filter(|(_, rest)| {
                rest.starts_with([' ', '\t']) && rest.trim_start().starts_with('#')
            });
            before_comment.map(|(inside, _)| inside).or(value[1..].strip_suffix(quote))
        }
        _ => Some(value).filter(|_| !value.contains(" #") && !value.contains("\t#")),
    }
}
