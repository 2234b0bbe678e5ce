//! Short processes are selected and labelled, however late the daemon gets to look at them.

use profiler_tests::{FRAME_POINTERS, Folded, Lab, taken_and_lost};

/// 200 processes that each spend 2 ms in `work`, at 2,999 Hz.
const SAMPLES_IN_WORK: u64 = 1200;

/// Cgroups of version 2 of our own, mounted at `cgroups` for each of its lines.
struct Cgroups<'a> {
    lab: &'a Lab,
    /// The one below which the test makes all others.
    top: String,
}

impl<'a> Cgroups<'a> {
    fn new(lab: &'a Lab) -> Self {
        let top = lab.run("mkdir cgroups; basename $PWD").trim().replace('-', "") + ".slice";
        lab.build("swarm.c", "");
        lab.build("brief.c", FRAME_POINTERS);
        let cgroups = Self { lab, top };
        cgroups.run("mkdir -p $T/web.service $T/other.service $T/pod/profiler");
        cgroups
    }

    /// `$T` is the top cgroup's folder, and `$NAME` its name.
    fn line(&self, line: &str) -> String {
        let (top, line) = (&self.top, line.replace('\'', r"'\''"));
        format!(
            "env NAME={top} T=cgroups/{top} unshare --mount bash -ec 'mount -t cgroup2 none cgroups; {line}'"
        )
    }

    fn run(&self, line: &str) -> String {
        self.lab.run(&self.line(line))
    }
}

impl Drop for Cgroups<'_> {
    fn drop(&mut self) {
        self.lab.attempt(&self.line("find $T -depth -type d -delete"));
    }
}

fn in_work(lab: &Lab, source: &str) -> u64 {
    let stacks = Folded::parse(&lab.attempt(&format!("profctl folded '{source}'")).stdout);
    stacks.only(|stack| stack.has("work")).total()
}

#[track_caller]
fn assert_all_work_is_there(lab: &Lab, source: &str) {
    let found = in_work(lab, source);
    assert!(found > SAMPLES_IN_WORK * 9 / 10, "{source} has {found} of {SAMPLES_IN_WORK} samples");
}

#[test]
fn comm_takes_processes_of_two_milliseconds_by_a_short_or_a_long_name() {
    let lab = Lab::default();
    lab.build("swarm.c", "");
    let pid = std::process::id();
    for (sampler, name) in [
        ("bpf", format!("s{pid}")),
        ("bpf", format!("a-name-that-the-kernel-cuts-{pid}")),
        ("perf", format!("p{pid}")),
    ] {
        lab.build_as(&name, "brief.c", FRAME_POINTERS);
        let line = format!(
            "profilerd --sampler {sampler} -F 2999 --name short --comm '^{name}$' -- ./swarm 200 - {name} 2"
        );
        let (_, lost) = taken_and_lost(&lab.attempt(&line).expect_success(&line).stderr);
        let found = in_work(&lab, "short");
        assert!(found + lost > SAMPLES_IN_WORK * 9 / 10, "{name}: {found}, and {lost} lost");
        // A process is a target from a moment before the kernel has written its new name.
        let strangers = Folded::parse(&lab.run("profctl folded short")).of("swarm");
        assert!(strangers.0.iter().all(|stack| stack.calls().is_empty()), "{strangers:?}");
    }
}

#[test]
fn a_unit_takes_short_processes_that_move_in_or_are_born_there() {
    let lab = Lab::default();
    let cgroups = Cgroups::new(&lab);
    for (selector, way) in [("--cgroup $NAME/web.service", ""), ("--unit $NAME", "+")] {
        cgroups.run(&format!(
            "profilerd -F 2999 --name short {selector} -- sh -c './swarm 200 {way}$T/web.service brief 2; ./swarm 20 - brief 2'"
        ));
        let source = format!("short@unit=web.service@cgroup=/{}/web.service", cgroups.top);
        assert_all_work_is_there(&lab, &source);
        assert_eq!(in_work(&lab, "short"), in_work(&lab, &source));
    }
}

#[test]
fn short_processes_have_their_own_cgroup_and_command_line() {
    let lab = Lab::default();
    let cgroups = Cgroups::new(&lab);
    cgroups.run(
        "profilerd -F 2999 --cmdline --name short -- sh -c './swarm 200 $T/web.service brief 2; ./swarm 200 +$T/other.service brief 2.0'",
    );
    let mut labelled = 0;
    for source in
        ["short@unit=web.service@cmdline=brief 2", "short@unit=other.service@cmdline=brief 2.0"]
    {
        assert_all_work_is_there(&lab, source);
        labelled += in_work(&lab, source);
    }
    assert_eq!(labelled, in_work(&lab, "short"));
}

#[test]
fn a_sample_has_the_title_that_its_process_had_at_that_moment() {
    let lab = Lab::default();
    lab.build("titles.c", FRAME_POINTERS);
    lab.run("env -i SECRET=0123456789-hidden $(which profilerd) -F 2999 --cmdline --name titled --store store -- ./titles");
    for (title, other) in [("reading", "writing"), ("writing", "reading")] {
        let source = format!("'titled@cmdline=titles: worker {title}'");
        let own = Folded::parse(&lab.run(&format!("profctl folded {source}")));
        assert!(own.only(|stack| stack.has(title)).total() > 250, "{own:?}");
        assert_eq!(own.only(|stack| stack.has(other)).total(), 0);
    }
    assert!(!lab.run("profctl top titled --by cmdline").contains("hidden"));
}

#[test]
fn in_a_cgroup_namespace_paths_are_still_the_hosts() {
    let lab = Lab::default();
    let cgroups = Cgroups::new(&lab);
    let procs = |cgroup| format!("echo $$ > $T/{cgroup}/cgroup.procs");
    let busy =
        lab.start(&cgroups.line(&format!("{}; echo in; exec ./brief 60000", procs("web.service"))));
    busy.wait_for("in");
    for sampler in ["bpf", "perf"] {
        cgroups.run(&format!(
            "{}; exec unshare --cgroup profilerd --sampler {sampler} -F 499 --name boxed --cgroup /$NAME/web.service -- ./brief 400",
            procs("pod/profiler")
        ));
        let found = in_work(&lab, &format!("boxed@cgroup=/{}/web.service", cgroups.top));
        assert!(found > 20 && found == in_work(&lab, "boxed"), "{sampler}: {found}");
    }
}

#[test]
fn a_time_namespace_changes_nothing() {
    let lab = Lab::default();
    lab.build("brief.c", FRAME_POINTERS);
    for (sampler, offset) in [("bpf", 86_400), ("bpf", -5), ("perf", 86_400)] {
        lab.run(&format!(
            "unshare --time --fork --monotonic={offset} profilerd --sampler {sampler} -F 499 -o out.folded -- ./brief 300"
        ));
        let stacks = lab.folded("out.folded");
        stacks.assert_at_least(90.0, |stack| stack.calls().contains("main;work"));
        assert!(stacks.total() > 130, "{}", stacks.total());
    }
}
