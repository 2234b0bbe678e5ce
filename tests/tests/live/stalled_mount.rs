//! A FUSE file system whose server has stopped costs the programs on it their names, and nothing else.

use std::time::{Duration, Instant};

use profiler_tests::clickhouse::free_addresses;
use profiler_tests::{FRAME_POINTERS, Folded, Lab, Running, wait_until};

/// A busy program on a real FUSE mount, in a mount namespace of its own.
struct Mount {
    /// Dropped first: its end releases all that wait for it.
    server: Running,
    program: Running,
    name: String,
}

impl Mount {
    /// The program begins its work when it is sent a line.
    fn new(lab: &Lab, letter: char) -> Self {
        let name = format!("{letter}{}", std::process::id());
        lab.run("mkdir real mounted");
        lab.build_as(
            &format!("real/{name}"),
            "brief.c",
            &format!("{FRAME_POINTERS} -DWORK=remote_work"),
        );
        let server = lab.start("unshare --mount bindfs -f real mounted");
        let mounts = || std::fs::read_to_string(format!("/proc/{}/mounts", server.pid())).unwrap();
        let point = lab.path("mounted").display().to_string();
        wait_until(|| server.said(), || mounts().contains(&point));
        let enter = format!("nsenter --target {} --mount --wd", server.pid());
        let program = lab.start(&format!("{enter} nice mounted/{name} 120000 wait"));
        program.wait_for("ready");
        Self { server, program, name }
    }
}

fn stored(lab: &Lab) -> Folded {
    Folded::parse(&lab.attempt("profctl folded 5m").stdout)
}

fn samples_in(lab: &Lab, function: &str) -> u64 {
    stored(lab).only(|stack| stack.ends_with(function) && !stack.is_cut()).total()
}

/// A service that records the program on the mount and a local one, and the address of its metrics.
fn start_service(lab: &Lab, mount: &Mount, config: &str) -> (Running, String) {
    let [address] = free_addresses();
    let config = config.replace("$']", &format!("$', '^{}$']", mount.name));
    lab.write("config.toml", config);
    let flags = format!("--config config.toml -F 499 --metrics {address}");
    (lab.start_profilerd(&flags), address.to_string())
}

#[track_caller]
fn assert_stops_soon(daemon: Running) {
    let asked = Instant::now();
    daemon.stop();
    assert!(asked.elapsed() < Duration::from_secs(20), "SIGTERM took {:?}", asked.elapsed());
}

#[test]
fn a_binary_on_a_stalled_mount_suffers_alone_and_only_while_that_lasts() {
    let lab = Lab::default();
    let (_local, config) = lab.start_busy();
    let mut mount = Mount::new(&lab, 'f');
    mount.program.send_line();
    mount.server.signal(libc::SIGSTOP);
    let (daemon, address) = start_service(&lab, &mount, &config);

    let on_mount = || stored(&lab).of(&mount.name);
    wait_until(
        || daemon.said(),
        || samples_in(&lab, "main;work") > 100 && on_mount().total() > 100,
    );
    on_mount().assert_at_least(100.0, |stack| !stack.has("remote_work"));
    let metrics = lab.run(&format!("curl -sf {address}/healthz {address}/metrics"));
    assert!(metrics.contains("unnamed_samples_total{reason=\"binary-stalled\"}"), "{metrics}");
    assert!(metrics.contains("lost_samples_total{reason=\"buffer-full\"} 0"), "{metrics}");
    let report = lab.attempt(&format!("profctl top 5m@comm={}", mount.name));
    let said = report.stdout + &report.stderr;
    assert!(said.contains(&format!("most in {}: the file system", mount.name)), "{said}");

    mount.server.signal(libc::SIGCONT);
    wait_until(|| daemon.said(), || samples_in(&lab, "main;remote_work") > 100);
    mount.server.signal(libc::SIGSTOP);
    assert_stops_soon(daemon);
}

#[test]
fn a_mount_that_stalls_while_its_binary_is_open_stops_neither_recording_nor_its_end() {
    let lab = Lab::default();
    let (_local, config) = lab.start_busy();
    let mut mount = Mount::new(&lab, 'g');
    let (daemon, _) = start_service(&lab, &mount, &config);
    wait_until(|| daemon.said(), || samples_in(&lab, "main;work") > 0);

    mount.server.signal(libc::SIGSTOP);
    mount.program.send_line();
    wait_until(|| daemon.said(), || stored(&lab).of(&mount.name).total() > 100);
    let so_far = samples_in(&lab, "main;work");
    wait_until(|| daemon.said(), || samples_in(&lab, "main;work") > so_far + 100);
    assert_stops_soon(daemon);
}
