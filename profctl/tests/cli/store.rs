//! Recordings and time ranges as sources.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use profiler_model::{
    Cost, Frame, FrameId, Function, FunctionKind, Losses, Measure, Meta, Module, Profile, Run,
    SampleType,
};
use profiler_store::{Kind, NewRecording, Recorder, user_store};
use serde_json::json;

use crate::scratch::{Scratch, row, stdout};

/// Ten seconds that began `age` seconds ago. `loads` are a binary, a function, and its milliseconds a second.
pub(crate) fn window(
    age: i64,
    hertz: u64,
    labels: &[(&str, &str)],
    loads: &[(&str, &str, u64)],
) -> Profile {
    let period = 1_000_000_000 / hertz;
    let start = Timestamp::now().checked_sub(SignedDuration::from_secs(age)).ok();
    let meta = Meta { start, duration: Duration::from_secs(10), ..Meta::default() };
    let mut profile =
        Profile::new(meta, Measure { period: Some(period), ..SampleType::CPU.into() });
    profile.losses = Some(Losses::default());
    for &(binary, name, milliseconds) in loads {
        let frame = frame(&mut profile, binary, name);
        let stack = profile.intern_stack([frame]);
        let labels = profile.intern_labels(labels.iter().copied());
        let count = milliseconds * hertz / 100;
        profile.add(stack, labels, Cost { count, value: count * period });
    }
    profile
}

/// A name such as `[app]` stands for code without a name.
pub(crate) fn frame(profile: &mut Profile, binary: &str, name: &str) -> FrameId {
    let path = profile.intern_string(binary);
    let is_main = !binary.ends_with(".so");
    let module = profile.intern_module(Module { path, is_main, ..Module::default() });
    let kind = FunctionKind::from_name(name, profile.module_name(module));
    let name = profile.intern_string(name);
    let function = profile.intern_function(Function { name, module, kind, ..Function::default() });
    profile.intern_frame(Frame { function, ..Frame::default() })
}

pub(crate) fn begin(scratch: &Scratch, name: &str, kind: Kind) -> Recorder {
    let name = Some(name.to_owned()).filter(|name| !name.is_empty());
    Recorder::begin(
        &user_store(&scratch.path("")),
        NewRecording { name, kind, ..NewRecording::default() },
    )
    .unwrap()
}

fn attach(scratch: &Scratch, name: &str, windows: i64, hertz: u64, loads: &[(&str, &str, u64)]) {
    let mut recorder = begin(scratch, name, Kind::Attached);
    for left in (1..=windows).rev() {
        recorder.write_window(&window(left * 10, hertz, &[("comm", "app")], loads)).unwrap();
    }
    recorder.finish().unwrap();
}

#[test]
fn attached_recordings_of_other_lengths_and_frequencies_compare_by_the_second() {
    let scratch = Scratch::new();
    attach(&scratch, "a", 3, 100, &[("app", "parse", 200), ("app", "io", 300)]);
    attach(&scratch, "b", 12, 1000, &[("app", "parse", 400), ("app", "io", 300)]);
    scratch.text("export a -o a.pb.gz");
    scratch.text("export b -o b.pb.gz");
    for line in ["diff a b", "diff a.pb.gz b.pb.gz", "diff a b.pb.gz"] {
        assert_eq!(scratch.verdicts(line), ["slower parse"]);
        let diff = scratch.json(line);
        assert_eq!([&diff["per"], &diff["within_one_run"]], [&json!("second"), &json!(true)]);
        assert!((row(&diff, "parse")["delta"].as_f64().unwrap() - 2e8).abs() < 1e3);
    }
    assert!(
        scratch.text("diff a b").ends_with("Stacks: 100% whole, 100% named, no samples lost.\n")
    );
}

#[test]
fn a_saturated_server_is_noticed() {
    let scratch = Scratch::new();
    attach(&scratch, "a", 6, 1000, &[("app", "parse", 200), ("app", "io", 800)]);
    attach(&scratch, "b", 6, 1000, &[("app", "parse", 600), ("app", "io", 400)]);
    assert!(scratch.text("diff a b").contains("--per N,M"));
    assert_eq!(scratch.verdicts("diff a b --per 1000,500"), ["slower parse"]);
}

#[test]
fn by_module_collapses_a_library_and_pairs_the_executables() {
    let scratch = Scratch::new();
    let loads = |main, each| {
        [(main, "work", 500), ("liballoc.so", "small", each), ("liballoc.so", "large", each)]
    };
    attach(&scratch, "a", 4, 1000, &loads("/x/old", 50));
    attach(&scratch, "b", 4, 1000, &loads("/x/new", 100));
    assert_eq!(scratch.verdicts("diff a b --by module --all"), ["slower liballoc.so", "noise new"]);
}

#[test]
fn the_runs_of_a_command_are_replicates_and_two_variants_are_two_sides() {
    let scratch = Scratch::new();
    let mut recorder = begin(&scratch, "ab", Kind::Command);
    for (number, run) in ["1", "2", "3", "4"].into_iter().enumerate() {
        for (bin, load) in [("old", 100), ("new", 150)] {
            let labels = [("run", run), ("bin", bin)];
            let mut run = Run {
                labels: labels.map(|(key, value)| (key.into(), value.into())).into(),
                ..Run::default()
            };
            recorder
                .write_run_window(
                    &run,
                    &window(0, 1000, &labels, &[("app", "f", load + number as u64)]),
                )
                .unwrap();
            run.wall = Some(Duration::from_secs(10));
            run.exit_status = Some(0);
            recorder.save_run(&run).unwrap();
        }
    }
    recorder.finish().unwrap();
    scratch.text("export ab -o ab.pb.gz");
    for line in
        ["diff ab@bin=old ab@bin=new", "diff ab", "diff", "diff ab.pb.gz@bin=old ab.pb.gz@bin=new"]
    {
        let diff = scratch.json(line);
        assert_eq!(
            [&diff["replicates"], &diff["per"], &diff["regressed"]],
            [&json!([4, 4]), &json!("run"), &json!(500_000_000)]
        );
    }
    assert_eq!(row(&scratch.json("top ab --by bin --where run=1"), "new")["total"], 1_500_000_000);
    scratch.refuses("top ab@bin=newer", "bin");
    scratch.refuses("diff ab.pb.gz", "ab.pb.gz@bin=new ab.pb.gz@bin=old");
    let markdown = scratch.text("diff ab --format markdown");
    assert!(markdown.contains("Before is `ab@bin=old`, and after is `ab@bin=new`."), "{markdown}");
    assert!(scratch.text("top ab.pb.gz").contains("over 80.0 s"));
    assert!(!scratch.text("top ab.pb.gz@bin=old").contains("over 80.0 s"));
    assert!(scratch.text("list --where bin=new").contains("@bin=old @bin=new"));
    assert!(scratch.text("list --where bin=newer").starts_with("No recording has these labels"));
}

#[test]
fn a_range_reads_history_and_tells_of_a_gap() {
    let scratch = Scratch::new();
    let mut recorder = begin(&scratch, "", Kind::Service);
    for (age, unit) in [(7200, "old.service"), (300, "getty@tty1.service"), (100, "db.service")] {
        recorder.write_window(&window(age, 100, &[("unit", unit)], &[("app", "f", 100)])).unwrap();
    }
    recorder.finish().unwrap();
    assert_eq!(scratch.json("top 15m --store .local/share/profilerd")["total"], 2_000_000_000);
    assert_eq!(
        scratch.text("folded 15m@unit=getty@tty1.service --store .local/share/profilerd"),
        "f 100\n"
    );
    assert!(
        scratch
            .text("top 15m --by unit --store .local/share/profilerd")
            .contains("nothing was recorded")
    );
}

#[test]
fn the_store_and_filters_may_precede_the_command_or_come_from_the_environment() {
    let scratch = Scratch::new();
    let new = NewRecording { name: Some("top".into()), ..NewRecording::default() };
    let mut recorder = Recorder::begin(&scratch.path("list"), new).unwrap();
    for (age, comm, uid, load) in [(30, "a", "1", 10), (20, "a", "2", 20), (10, "b", "2", 40)] {
        let labels = [("comm", comm), ("uid", uid)];
        recorder.write_window(&window(age, 100, &labels, &[("app", "f", load)])).unwrap();
    }
    recorder.finish().unwrap();
    // The store and the recording have the names of commands.
    for line in [
        "--store list --where comm=a --where uid=2 folded top",
        "--store=list --where comm=a folded top --where uid=2",
        "--store nowhere --focus f folded --store list top@comm=a@uid=2",
    ] {
        assert_eq!(scratch.text(line), "a;f 20\n", "{line}");
    }
    let with_variable = |line, store| stdout(scratch.command(line).env("PROFILERD_STORE", store));
    assert_eq!(with_variable("folded top@comm=b", "list"), "b;f 40\n");
    assert_eq!(with_variable("--store list folded top@comm=b", "nowhere"), "b;f 40\n");
    assert_eq!(with_variable("folded top@comm=b --store list", "nowhere"), "b;f 40\n");
    assert!(scratch.text("--store list help top").contains("--closures"));
}

#[test]
fn recordings_are_listed_found_by_id_and_deleted() {
    let scratch = Scratch::new();
    attach(&scratch, "a", 2, 100, &[("app", "older", 100)]);
    attach(&scratch, "a", 1, 100, &[("app", "newer", 100)]);
    let list = scratch.json("list --store .local/share/profilerd");
    let older = list["recordings"][0]["id"].as_str().unwrap();
    assert!(scratch.text("list").contains(older));
    assert_eq!(scratch.text("folded a"), "app;newer 100\n");
    assert_eq!(scratch.text(&format!("folded {older}")), "app;older 200\n");

    scratch.text("delete a");
    assert_eq!(scratch.text("folded a"), "app;older 200\n");
    scratch.refuses("delete b", "no recording has the name");
    scratch.refuses("list --store nowhere", "does not exist");
}

#[test]
fn a_folder_hides_a_recording_of_its_name_only_if_it_holds_profiles() {
    let scratch = Scratch::new();
    attach(&scratch, "build", 1, 100, &[("app", "recorded", 100)]);
    scratch.shell("mkdir build; cp /bin/true build/app");
    assert_eq!(scratch.text("folded build@comm=app"), "app;recorded 100\n");
    assert!(scratch.text("top build").contains("the folder of that name holds no profile"));
    scratch.shell("echo cut > build/two.pb.gz");
    assert_eq!(scratch.run("top build").status.code(), Some(2));
    scratch.shell("rm build/*; echo 'saved 1' > build/one.folded");
    assert_eq!(scratch.text("folded build"), "saved 1\n");
}

#[test]
fn every_report_refuses_a_selection_without_samples_in_words() {
    let scratch = Scratch::new();
    attach(&scratch, "a[x]", 2, 100, &[("app", "work", 100)]);
    attach(&scratch, "idle", 1, 100, &[]);
    for source in ["a[x]@comm=zz", "a[x]@tid=1", "idle"] {
        for report in [
            "top {}",
            "flamegraph {} -o a.svg",
            "flamegraph {} --diff {} -o a.svg",
            "folded {}",
            "callers {} work",
            "diff {} {}",
            "stalls {}",
            "threads {}",
            "export {} -o a.pb.gz",
            "export {} -o a.html",
        ] {
            let output = scratch.run(&report.replace("{}", source));
            let said = String::from_utf8_lossy(&output.stderr);
            assert!(
                output.status.code() == Some(2) && said.starts_with("profctl: "),
                "{report} {source}: {output:?}"
            );
        }
    }
}

#[test]
fn processes_are_named_and_a_wrong_label_gets_the_labels_that_there_are() {
    let scratch = Scratch::new();
    let mut recorder = begin(&scratch, "build", Kind::Attached);
    for (age, comm, load) in [(30, "sh", 10), (20, "rustc", 900), (10, "sh", 10)] {
        let labels = [("pid", "473"), ("comm", comm), ("uid", "5")];
        recorder.write_window(&window(age, 1000, &labels, &[("app", "f", load)])).unwrap();
    }
    recorder.finish().unwrap();
    assert!(scratch.text("top build --by pid").contains("  473 rustc\n"));
    assert_eq!(scratch.json("top build --by pid")["rows"][0]["name"], "473");
    for line in ["top build --by crate", "diff build build --by crate", "top build --by unit"] {
        scratch.refuses(line, "pid, thread, uid");
    }
    scratch.refuses("top build --by unit", "only processes in a systemd unit");
    assert!(scratch.text("list").contains(" 9,200"));
    assert_eq!(scratch.json("callers f")["function"], "f");
    scratch.refuses("annotate f", "install its debug package");
}

#[test]
fn a_row_of_code_without_symbols_is_explained() {
    let scratch = Scratch::new();
    attach(&scratch, "a", 4, 1000, &[("/x/db", "[db]", 100), ("/x/db", "f", 500)]);
    attach(&scratch, "b", 4, 1000, &[("/x/db", "[db]", 300), ("/x/db", "f", 500)]);
    let explains = |line| scratch.text(line).contains("[db] is all the code without symbols");
    assert_eq!(
        ["top a", "diff a b", "top a -n 1", "diff a a"].map(explains),
        [true, true, false, false]
    );
}

#[test]
fn files_that_were_recorded_at_once_share_their_time() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("ranks")).unwrap();
    for (name, age) in [("a", 100), ("b", 100), ("c", 50)] {
        let mut recorder = begin(&scratch, name, Kind::Attached);
        let mut profile = window(age, 100, &[], &[("app", "f", 1000)]);
        profile.meta.start = Timestamp::from_second(1_700_000_000 - age).ok();
        recorder.write_window(&profile).unwrap();
        recorder.finish().unwrap();
        scratch.text(&format!("export {name} -o ranks/{name}.pb.gz"));
    }
    assert!(scratch.text("top ranks").contains("over 20.0 s: 1.50 cores"));
}

#[test]
fn files_of_runs_that_may_have_taken_turns_claim_no_cores() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("turns")).unwrap();
    let mut recorder = begin(&scratch, "ab", Kind::Command);
    for (age, run, bin) in [(40, "1", "a"), (30, "1", "b"), (20, "2", "a"), (10, "2", "b")] {
        let of_run = [("run", run), ("bin", bin)];
        let labels = of_run.map(|(key, value)| (key.into(), value.into())).into();
        let run = Run { labels, wall: None, exit_status: Some(0), failed: false };
        recorder.write_run_window(&run, &window(age, 100, &of_run, &[("app", "f", 1000)])).unwrap();
        recorder.save_run(&run).unwrap();
    }
    recorder.finish().unwrap();
    for bin in ["a", "b"] {
        scratch.text(&format!("export ab@bin={bin} -o turns/{bin}.pb.gz"));
    }
    let top = scratch.text("top turns");
    assert!(top.starts_with("Total 40.0 s") && !top.contains("cores"), "{top}");
    scratch.refuses("top ab --by bn", "file:function, bin, cgroup, comm");
}
