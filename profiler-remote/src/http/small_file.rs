//! Reads a file of credentials or certificates.

use std::fs::File;
use std::io::Read;
use std::path::Path;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// `what` names the file in messages.
pub(super) fn read_small_file(path: &Path, what: &str) -> Result<String, String> {
    let mut text = String::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text))
        .map_err(|error| format!("cannot read the {what} {path:?} as UTF-8 text: {error}"))?;
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(format!("the {what} {path:?} is over 1 MiB; is it the right file?"));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
