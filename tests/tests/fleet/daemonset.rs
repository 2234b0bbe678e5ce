//! What can be tried of the DaemonSet without a kubelet: its pod under containerd, and its server.

use profiler_model::reasons::Unlabeled;
use profiler_tests::clickhouse::{PASSWORD, free_addresses};
use profiler_tests::{Folded, Lab, rig, wait_until};

use crate::otlp;
use crate::support::*;

const MANIFEST: &str = include_str!("../../../packaging/daemonset.yaml");

fn between(start: &str, end: &str) -> &'static str {
    MANIFEST.split_once(start).unwrap().1.split_once(end).unwrap().0
}

#[test]
fn its_configuration_and_capabilities_are_enough_to_push_another_users_stacks() {
    let lab = Lab::default();
    let server = server(&lab);
    let [metrics] = free_addresses();
    lab.write("config.toml", between("profilerd.toml: |", "---"));
    lab.write("credentials", format!("user = fleet\npassword = '{PASSWORD}'\n"));
    lab.build("brief.c", "");
    lab.run("chown nobody brief; chmod 500 brief");
    let target =
        lab.start("setpriv --reuid nobody --regid nogroup --clear-groups nice ./brief 120000");

    let capabilities = between("add: [", "]").to_lowercase().replace(", ", ",+");
    let url = server.url();
    // Debian's kernels want more, as the manifest says.
    let is_strict =
        lab.run("cat /proc/sys/kernel/perf_event_paranoid").trim().parse::<i32>().unwrap() > 2;
    let more = if is_strict { ",+sys_admin" } else { "" };
    let daemon = lab.start(&format!(
        "setpriv --no-new-privs --bounding-set=-all,+{capabilities}{more} profilerd --config config.toml \
         --pid {} -F 499 --window 200ms --metrics {metrics} --push '{url}?credentials=credentials'",
        target.pid()
    ));
    let is_named = || {
        let stacks =
            Folded::parse(&lab.attempt(&format!("profctl folded 5m --store {url}")).stdout);
        stacks.0.iter().any(|stack| stack.ends_with("main;work") && !stack.is_cut())
    };
    wait_until(|| daemon.said(), is_named);
    daemon.stop();
}

#[test]
fn a_fleet_has_the_names_of_pods_and_says_how_many_samples_lack_them() {
    let lab = Lab::default();
    let server = server(&lab);
    let url = server.url();
    let mut host = Host::service(&lab, &url, "h", "");
    let named = ("pod=api-x2x4z,namespace=shop,container_name=api", "main;serve", 5);
    let mut window = host.window(recently(), &[named, ("container=0123abcd", "main", 3)]);
    window.losses.get_or_insert_default().unlabeled.insert(Unlabeled::NoPodLogs, 3);
    host.recorder.write_window(&window).unwrap();
    host.push();
    for store in [url.as_str(), "h"] {
        let report =
            lab.attempt(&format!("profctl top 5m@namespace=shop --by pod --store {store}"));
        let said = report.stdout + &report.stderr;
        for words in ["100.0%  api-x2x4z", "missing from 3 of all samples", "/var/log/pods"] {
            assert!(said.contains(words), "{said}");
        }
    }
}

/// A cgroup of the test's own, which stands for the node's root.
struct NodeCgroup<'a>(&'a Lab);

impl NodeCgroup<'_> {
    /// `$T` is its folder.
    fn line(&self, line: &str) -> String {
        let mount = "mkdir -p cgroups; mount -t cgroup2 none cgroups";
        let top = format!("cgroups/profilerd-node-{}", std::process::id());
        format!("env T={top} unshare --mount bash -ec '{mount}; {line}'")
    }
}

impl Drop for NodeCgroup<'_> {
    fn drop(&mut self) {
        // Its processes take a moment to end.
        let remove =
            "for _ in {1..100}; do find $T -depth -type d -delete && break; sleep 0.1; done";
        self.0.attempt(&self.line(remove));
    }
}

#[test]
fn its_pod_under_containerd_names_the_pods_beside_it_and_keeps_none_of_their_secrets() {
    let lab = Lab::default();
    lab.write("manifest.yaml", MANIFEST);
    lab.build("brief.c", "-static");
    lab.write("pause.c", "#include <unistd.h>\nint main(void) { return pause(); }");
    lab.run("gcc -static -o pause pause.c; strip -o profilerd $(command -v profilerd)");
    let (cgroup, programs) = (NodeCgroup(&lab), rig().join("containerd/usr"));
    let programs = programs.display();
    let mut node = lab.start(&cgroup.line(&format!(
        "mkdir $T; echo $$ > $T/cgroup.procs; PATH={programs}/bin:{programs}/sbin:$PATH \
         exec unshare --pid --kill-child --mount-proc --cgroup --net --ipc --uts \
         nice python3 {SCRIPTS}/node.py manifest.yaml \"{} 127.0.0.1 4318\" \
         --push otlp://127.0.0.1 --window 300ms -F 199 --pod-images",
        otlp::stand_in()
    )));
    node.wait_for("both pods run");
    let report = |command: &str| {
        lab.attempt(&format!("profctl {command} --store node/var/lib/profilerd-pod")).stdout
    };
    for pod in ["api-earlier", "api-later"] {
        let labels = format!("pod={pod}@namespace=shop@container_name=api@image=localhost/api:1.4");
        let is_named = || {
            let stacks = Folded::parse(&report(&format!("folded 5m@{labels}@uid=1000")));
            stacks.0.iter().any(|stack| stack.ends_with("main;work") && !stack.is_cut())
        };
        wait_until(|| node.said() + &report("top 5m --by cgroup"), is_named);
    }
    let is_of_pod =
        |it: &serde_json::Value| it["k8s.pod.name"] == "api-later" && it["service.name"] == "api";
    wait_until(|| node.said(), || otlp::accepted(&lab).iter().any(|it| is_of_pod(&it["resource"])));
    node.send_line();
    let said = node.wait().expect_success("the node").stdout;
    assert!(!said.contains("status 4") && !said.contains("s3cret"), "{said}");

    let sent = otlp::accepted(&lab);
    let mut resources = sent.iter().map(|sample| &sample["resource"]);
    let resource = resources.find(|it| is_of_pod(it)).unwrap();
    let [uid, id] = ["k8s.pod.uid", "container.id"].map(|key| resource[key].as_str().unwrap());
    let path = format!("/profilerd-node-{}/kubepods/burstable/pod{uid}/{id}", std::process::id());
    assert_eq!(resource["process.linux.cgroup"], path);
    assert!(lab.path(&format!("node/var/log/containers/api-later_shop_api-{id}.log")).is_symlink());
    assert_eq!(lab.attempt("grep -rq s3cret accepted node/var/lib/profilerd-pod").status, 1);
}
