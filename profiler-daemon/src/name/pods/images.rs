//! The image of a container, from the runtime's `config.json`.
//!
//! That file also holds the container's environment. The parser passes over all but two
//! annotations, and no error is shown, since one could quote the file.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use lru::LruCache;
use serde::Deserialize;

use super::log_folders::MOST_KNOWN;

/// Where containerd, k3s and CRI-O keep the file: before and after the container's ID.
const PLACES: [(&str, &str); 3] = [
    ("run/containerd/io.containerd.runtime.v2.task/k8s.io", "config.json"),
    ("run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io", "config.json"),
    ("run/containers/storage/overlay-containers", "userdata/config.json"),
];
const MOST_FILE_BYTES: u64 = 8 << 20;
const LONGEST_IMAGE: usize = 512;

pub(super) struct Images {
    /// Our own root, and that of the node's first process. A mount of the runtime's folder would
    /// keep the file systems of other containers busy.
    roots: [PathBuf; 2],
    known: LruCache<String, String>,
}

#[derive(Deserialize)]
struct Config {
    annotations: Annotations,
}

#[derive(Deserialize)]
struct Annotations {
    #[serde(rename = "io.kubernetes.cri.image-name")]
    containerd: Option<String>,
    #[serde(rename = "io.kubernetes.cri-o.ImageName")]
    cri_o: Option<String>,
}

impl Images {
    pub(super) fn new(root: &Path) -> Self {
        Self {
            roots: [root.to_owned(), root.join("proc/1/root")],
            known: LruCache::sparse(MOST_KNOWN),
        }
    }

    pub(super) fn of(&mut self, id: &str) -> Option<String> {
        let mut folders = self.roots.iter().flat_map(|root| PLACES.map(|place| (root, place)));
        let find = || {
            folders
                .find_map(|(root, (folder, file))| read(&root.join(folder).join(id).join(file)))
                .ok_or(())
        };
        self.known.try_get_or_insert(id.to_owned(), find).ok().cloned()
    }
}

fn read(path: &Path) -> Option<String> {
    let file = BufReader::new(File::open(path).ok()?.take(MOST_FILE_BYTES));
    let Config { annotations } = serde_json::from_reader(file).ok()?;
    let image = annotations.containerd.or(annotations.cri_o)?;
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-/:@[]".contains(&byte);
    ((1..=LONGEST_IMAGE).contains(&image.len()) && image.bytes().all(is_allowed)).then_some(image)
}
