//! The released daemon and this one on one store, judged by the released profctl.

use profiler_tests::{FRAME_POINTERS, Folded, Lab, released, wait_until};

fn old(program: &str) -> String {
    released(program).display().to_string()
}

/// The folded stacks and the total of a source, for each of some kinds of time.
fn answers(lab: &Lab, profctl: &str, source: &str, kinds: &[&str]) -> Vec<(String, u64)> {
    let answer = |kind| {
        let top = lab.run(&format!("{profctl} top {source} --kind {kind} --format json"));
        let total = serde_json::from_str::<serde_json::Value>(&top).unwrap()["total"].as_f64();
        let folded = lab.run(&format!("{profctl} folded {source} --kind {kind}"));
        assert!(Folded::parse(&folded).total() > 0, "{source} has no {kind} time");
        (folded, total.unwrap() as u64)
    };
    kinds.iter().map(answer).collect()
}

#[test]
fn a_released_store_reads_the_same_after_the_upgrade_and_the_release_then_leaves_it_alone() {
    let lab = Lab::default();
    let (profilerd, profctl) = (old("profilerd"), old("profctl"));
    lab.build("brief.c", FRAME_POINTERS);
    lab.run(&format!(
        "{profilerd} -F 997 --off-cpu --name old --repeat 2 -- sh -c './brief 100; sleep 0.1'
         {profilerd} --name spare -- ./brief 50"
    ));
    let of_old = |profctl| answers(&lab, profctl, "old", &["cpu", "off-cpu", "wall"]);
    let expected = of_old(&profctl);
    assert_eq!(of_old("profctl"), expected);
    // Only a recorder upgrades a store.
    lab.run("profctl delete spare");
    assert_eq!(of_old(&profctl), expected);

    let upgrade = lab.attempt("profilerd --name new -- ./brief 50").expect_success("the upgrade");
    assert!(upgrade.stderr.contains("now has format 2"), "{upgrade:?}");
    assert_eq!(of_old("profctl"), expected);

    let files = || lab.run("ls store; cat store/profiles.db store/profiles.db-wal | cksum");
    let before = files();
    for line in [
        format!("{profctl} top old"),
        format!("{profctl} delete old"),
        format!("{profilerd} --name late -- ./brief 1"),
    ] {
        let refusal = lab.attempt(&line);
        assert!(refusal.status != 0 && refusal.stderr.contains("has format 2"), "{refusal:?}");
    }
    assert_eq!(files(), before);
}

#[test]
fn a_released_service_that_still_runs_loses_nothing_and_the_upgrade_follows_its_end() {
    let lab = Lab::default();
    let (profilerd, profctl) = (old("profilerd"), old("profctl"));
    let (target, config) = lab.start_busy();
    lab.write("config.toml", config);
    let samples = |source: &str| {
        Folded::parse(&lab.attempt(&format!("profctl folded {source}")).stdout).total()
    };
    let service = lab.start(&format!("{profilerd} --config config.toml -F 499 --label by=old"));
    wait_until(|| service.said(), || samples("5m@by=old") > 0);

    let pid = target.pid();
    let flags = format!("--pid {pid} -F 499 --window 200ms --off-cpu");
    lab.run(&format!("profilerd {flags} --name beside --duration 1s"));
    let beside = |profctl| answers(&lab, profctl, "beside", &["cpu", "wall"]);
    let expected = beside(&profctl);
    assert_eq!(beside("profctl"), expected);
    // The release sweeps the dictionaries, among the windows that this version wrote.
    lab.run(&format!("{profilerd} --pid {pid} --name spare -d 200ms; {profctl} delete spare"));

    let new = lab.start_profilerd(&format!("{flags} --name across"));
    new.wait_for("keeps format 1");
    let so_far = samples("5m@by=old");
    wait_until(|| service.said(), || samples("5m@by=old") > so_far);
    let ended = service.stop();
    assert!(ended.status == 0 && !ended.stderr.contains("format"), "{ended:?}");
    new.wait_for("now has format 2");
    new.stop();

    assert_eq!(beside("profctl"), expected);
    assert!(samples("across") > 0);
    // The service's last words count the samples that it took.
    let taken = ended.stderr.lines().find_map(|line| line.split_once(" samples in")).unwrap().0;
    let id = lab.run("profctl list --all | awk '/by=old/ { print $1 }'");
    assert_eq!(samples(id.trim()).to_string(), taken.replace(',', ""));
}
