//! The page as one file that loads nothing from elsewhere.
//!
//! Its modules stay modules: an import map holds each as a `data:` URL. They may run because the
//! script that imports them has the nonce.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::guard::secret;

macro_rules! web {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../web/", $name)))),*] };
}

const STYLES: &[(&str, &str)] = web!("theme.css" "layout.css" "controls.css" "floating.css" "table.css" "views.css" "scaling.css" "tracks.css" "changes.css");
const MODULES: &[(&str, &str)] = web!(
    "api.js" "callers.js" "combobox.js" "compare.js" "dom.js" "downloads.js" "filters.js"
    "flame-canvas.js" "flame-paint.js" "flame-tip.js" "flame.js" "format.js" "functions.js"
    "graph.js" "header.js" "keys.js" "lines.js" "live.js" "main.js" "palette.js" "panel.js"
    "profile.js" "question.js" "time.js"
    "recordings.js" "scaling.js" "search.js" "session.js" "sources.js" "speedup.js" "state.js"
    "summary.js" "table.js" "theme.js" "threads.js" "timeline-paint.js" "timeline-plot.js"
    "timeline.js" "tooltip.js" "verdicts.js" "heat.js" "tracks.js" "tracks-paint.js" "tracks-plot.js"
    "changes.js" "changes-paint.js" "deploys.js" "kinds.js" "resident.js"
);

pub(super) struct Page {
    pub(super) html: String,
    /// The content security policy, which the page also holds.
    pub(super) policy: String,
}

impl Page {
    /// With `answers`, it needs no server, and may reach none.
    pub(super) fn new(answers: Option<&[u8]>) -> anyhow::Result<Self> {
        let (nonce, peers) = (secret()?, if answers.is_some() { "'none'" } else { "'self'" });
        let policy = format!(
            "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; connect-src {peers}; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
        );
        let imports: BTreeMap<_, _> =
            MODULES.iter().map(|&(name, code)| (name, data_url(name, code))).collect();
        let html = format!(
            include_str!("../../web/page.html"),
            policy = policy,
            nonce = nonce,
            style = STYLES.iter().map(|&(_, style)| style).collect::<String>(),
            imports = serde_json::json!({ "imports": imports }),
            answers = STANDARD.encode(answers.unwrap_or_default()),
        );
        Ok(Self { html, policy })
    }
}

/// A relative name means nothing within a `data:` URL, so imports go by the map's bare names.
fn data_url(name: &str, code: &str) -> String {
    let code = format!("{}\n//# sourceURL={name}", code.replace(" from \"./", " from \""));
    format!("data:text/javascript;charset=utf-8;base64,{}", STANDARD.encode(code))
}
