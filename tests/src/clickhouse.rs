//! Real ClickHouse servers on loopback, each with a folder and a configuration of its own.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU8, Ordering};

use tempfile::TempDir;

use crate::{Outcome, Running, wait_until};

/// The user `fleet` has this password; `default` and those of `PROFILES` have none.
pub const PASSWORD: &str = "s3cret: #pass=word";
/// The name of the cluster in which every server is a shard.
pub const CLUSTER: &str = "shards";

/// Users, each with the settings of its profile.
const PROFILES: [(&str, &str); 4] = [
    ("reader", "<readonly>1</readonly>"),
    ("lenient", "<skip_unavailable_shards>1</skip_unavailable_shards>"),
    (
        "lenient_reader",
        "<skip_unavailable_shards>1</skip_unavailable_shards><readonly>1</readonly>",
    ),
    (
        "hasty",
        "<max_rows_to_group_by>1</max_rows_to_group_by><group_by_overflow_mode>any</group_by_overflow_mode>",
    ),
];

pub struct ClickHouse {
    pub http: SocketAddr,
    rig: PathBuf,
    folder: TempDir,
    process: Option<Running>,
}

/// Free ports of a loopback address that is ours alone, so that they stay free while a server is down.
pub fn free_addresses<const N: usize>() -> [SocketAddr; N] {
    static NEXT: AtomicU8 = AtomicU8::new(2);
    let [.., high, low] = std::process::id().to_be_bytes();
    let host = Ipv4Addr::new(127, high | 1, low, NEXT.fetch_add(1, Ordering::Relaxed));
    [(); N].map(|()| TcpListener::bind((host, 0)).unwrap()).map(|it| it.local_addr().unwrap())
}

impl ClickHouse {
    /// `rig` is where `cargo xtask` has unpacked the server.
    pub fn start<const N: usize>(rig: PathBuf) -> [Self; N] {
        Self::start_with(rig, |_| String::new())
    }

    /// `more` is given a spare port of each server, and adds to its configuration.
    pub fn start_with<const N: usize>(
        rig: PathBuf,
        mut more: impl FnMut(SocketAddr) -> String,
    ) -> [Self; N] {
        let addresses = [(); N].map(|()| free_addresses::<3>());
        let shards = addresses.map(|[_, native, _]| {
            let (host, port) = (native.ip(), native.port());
            format!("<shard><replica><host>{host}</host><port>{port}</port></replica></shard>")
        });
        addresses.map(|[http, native, spare]| {
            let folder = tempfile::tempdir().unwrap();
            let config =
                configuration(&folder, http, native.port(), &shards.concat(), &more(spare));
            fs::write(folder.path().join("config.xml"), config).unwrap();
            let mut server = Self { http, rig: rig.clone(), folder, process: None };
            server.revive();
            server
        })
    }

    pub fn url(&self) -> String {
        format!("clickhouse://{}/profiles", self.http)
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("it was killed").pid()
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn revive(&mut self) {
        let root = self.rig.join("clickhouse");
        let libraries = ["usr/lib", "lib"].map(|lib| root.join(lib).join("x86_64-linux-gnu"));
        let mut command = Command::new(root.join("usr/sbin/clickhouse-server"));
        command.arg("--config-file").arg(self.folder.path().join("config.xml"));
        command.env("LD_LIBRARY_PATH", std::env::join_paths(libraries).unwrap());
        let process = self.process.insert(Running::start(command));
        wait_until(|| process.said(), || answers(self.http).is_ok());
    }

    /// Asks with curl, and returns the rows as text.
    #[track_caller]
    pub fn query(&self, sql: &str) -> String {
        let mut curl = Command::new("curl");
        curl.args(["-sS", "--fail-with-body", "--noproxy", "*", "--data-binary", sql]);
        let answer = curl.arg(format!("http://{}/", self.http)).output().unwrap();
        Outcome::from(answer).expect_success(sql).stdout.trim_end().to_owned()
    }
}

/// It listens on its ports one after the other, and answers once it listens on all.
fn answers(http: SocketAddr) -> io::Result<()> {
    let mut server = TcpStream::connect(http)?;
    server.write_all(b"GET /ping HTTP/1.0\r\n\r\n")?;
    server.read_exact(&mut [0])
}

fn configuration(
    folder: &TempDir,
    http: SocketAddr,
    native: u16,
    shards: &str,
    more: &str,
) -> String {
    let (folder, host, port) = (folder.path().display(), http.ip(), http.port());
    let user = |password, profile| {
        let network = "<networks><ip>127.0.0.0/8</ip></networks>";
        format!(
            "<password>{password}</password>{network}<profile>{profile}</profile><quota>default</quota>"
        )
    };
    let profiles = PROFILES.map(|(name, settings)| format!("<{name}>{settings}</{name}>")).concat();
    let users = PROFILES.map(|(name, _)| format!("<{name}>{}</{name}>", user("", name))).concat();
    format!(
        "<yandex>
            <logger><level>warning</level><console>1</console></logger>
            <listen_host>{host}</listen_host><http_port>{port}</http_port><tcp_port>{native}</tcp_port>
            <path>{folder}/data/</path><tmp_path>{folder}/tmp/</tmp_path>
            <mark_cache_size>268435456</mark_cache_size>
            <remote_servers><{CLUSTER}>{shards}</{CLUSTER}></remote_servers>
            <users_config>config.xml</users_config>
            <profiles><default/>{profiles}</profiles><quotas><default/></quotas>
            <users><default>{}</default><fleet>{}</fleet>{users}</users>
            {more}
        </yandex>",
        user("", "default"),
        user(PASSWORD, "default")
    )
}
