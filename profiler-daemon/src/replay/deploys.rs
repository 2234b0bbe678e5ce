//! Which starts of a process are deploys, and which are not.

use std::time::Duration;

use profiler_model::{Cost, DeployKind, Frame, Function, Meta, Module, Profile, SampleType};

use super::machine::{BOOTED_AT, Machine};
use crate::deliver::deploys::DeployWatch;
use crate::system::clock::SECOND;
use crate::system::host::Host;

const WINDOW: Duration = Duration::from_secs(10);

/// A process of the program `api`: its ID, its parent's, its build, and the seconds of its life.
type Life = (u32, u32, &'static str, std::ops::Range<u64>);

/// Records from second 100 to second 1,000. A process is first sampled in the window `100 + its ID`.
fn deploys(lives: &[Life]) -> Vec<String> {
    let (machine, mut watch): (&'static Machine, _) =
        (Box::leak(Box::default()), DeployWatch::default());
    let mut found = Vec::new();
    for start in (100..1000).step_by(10) {
        machine.0.lock().now = start * SECOND;
        let meta = Meta { start: Some(machine.wall_time()), duration: WINDOW, ..Meta::default() };
        let (mut window, mut state) = (Profile::new(meta, SampleType::CPU), machine.0.lock());
        state.now += 10 * SECOND;
        for (pid, parent, build, life) in lives.iter().filter(|it| it.3.start < start + 10) {
            let ticks = life.start * rustix::param::clock_ticks_per_second();
            let stat =
                format!("{pid} (api) S {parent} {}{ticks} {}", "0 ".repeat(17), "0 ".repeat(30));
            state.proc_files.insert((*pid, "stat"), stat);
            state.ended.extend((life.end <= start + 10).then_some(*pid));
            if life.end > start && start >= 100 + u64::from(*pid) {
                // A build with a tag is the image of a script, which has no build ID.
                let pod = [("namespace", "shop"), ("container_name", "api"), ("image", *build)];
                let (build, pod) =
                    if build.contains(':') { ("", &pod[..]) } else { (*build, &[][..]) };
                let pod = pod.iter().copied();
                let [path, build_id] = ["/srv/api", build].map(|it| window.intern_string(it));
                let module = window.intern_module(Module { path, build_id, is_main: true });
                let function = window.intern_function(Function { module, ..Function::default() });
                let frame = window.intern_frame(Frame { function, ..Frame::default() });
                let (stack, labels) = (
                    window.intern_stack([frame]),
                    window.intern_labels(
                        [("comm", "api"), ("pid", &pid.to_string())].into_iter().chain(pod),
                    ),
                );
                window.add(stack, labels, Cost { count: 1, value: 1 });
            }
        }
        drop(state);
        watch.mark(machine, &mut window, WINDOW);
        found.extend(window.deploys.into_iter().map(|it| {
            match (it.time.as_second() - BOOTED_AT, it.kind) {
                (second, DeployKind::Restart) => format!("restart at {second}"),
                (second, _) => format!("{} to {} at {second}", it.from, it.to),
            }
        }));
    }
    found
}

#[test]
fn a_restart_has_the_time_of_its_process_and_says_if_the_build_is_new() {
    let found = deploys(&[(2, 1, "a", 0..300), (3, 1, "a", 303..600), (4, 1, "b", 601..2000)]);
    assert_eq!(found, ["restart at 303", "restart at 601", "a to b at 601"]);
}

#[test]
fn workers_jobs_and_builds_that_run_side_by_side_are_no_deploys() {
    let workers = [(2, 1, "a", 0..2000), (3, 2, "a", 0..400), (4, 2, "a", 400..2000)];
    let short_jobs = [(2, 1, "a", 200..230), (3, 1, "b", 230..260), (4, 1, "c", 260..290)];
    let rare_jobs = [(2, 1, "a", 200..300), (3, 1, "a", 500..600), (4, 1, "a", 800..900)];
    let containers = [(2, 1, "a", 10..2000), (30, 1, "b", 20..2000), (400, 1, "c", 30..2000)];
    for lives in [workers, short_jobs, rare_jobs, containers] {
        assert_eq!(deploys(&lives), [""; 0], "{lives:?}");
    }
}

#[test]
fn a_quick_rollback_is_a_deploy_and_so_is_the_second_attempt() {
    let lives =
        [(2, 1, "a", 0..300), (3, 1, "b", 301..325), (4, 1, "a", 326..600), (5, 1, "b", 601..2000)];
    let expected =
        ["restart at 301", "a to b at 301", "b to a at 326", "restart at 601", "a to b at 601"];
    assert_eq!(deploys(&lives), expected);
}

#[test]
fn a_new_build_beside_the_old_one_is_one_deploy() {
    assert_eq!(deploys(&[(2, 1, "a", 0..700), (3, 1, "b", 300..2000)]), ["a to b at 300"]);
}

#[test]
fn a_pod_with_a_new_image_is_a_deploy() {
    let lives = [(2, 1, "api:1", 0..700), (3, 1, "api:2", 300..2000)];
    assert_eq!(deploys(&lives), ["api:1 to api:2 at 300"]);
}
