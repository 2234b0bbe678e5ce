//! Records what each script of tests/browser needs, and runs it.

use std::fmt::Write;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use profiler_model::{Cost, Deploy, FunctionKind, Measure, Meta, Profile, SampleType};
use profiler_store::{Kind, NewRecording, Recorder, Retention, Upkeep};
use profiler_tests::clickhouse::ClickHouse;
use profiler_tests::{FRAME_POINTERS, Folded, Lab, rig, wait_until};

use crate::Server;

const MARKUP: &str = "</script><img/src/onerror=window.ran++>";

pub fn browse(lab: &Lab, arguments: &str, script: &str, variables: &str) {
    browse_on(lab, &Server::start(lab, arguments), script, variables);
}

fn browse_on(lab: &Lab, server: &Server, script: &str, variables: &str) {
    let said = lab.run(&format!("PAGE='{}' {variables} node $W/../browser/{script}", server.url));
    assert!(said.contains("# fail 0") || said.contains("ℹ fail 0"), "{said}");
}

fn wait_for_samples(lab: &Lab, source: &str, count: u64) {
    let folded = || lab.attempt(&format!("sleep 0.2; profctl folded '{source}'")).stdout;
    wait_until(|| format!("samples of {source}"), || Folded::parse(&folded()).total() > count);
}

#[test]
fn history_is_selected_zoomed_searched_filtered_compared_and_saved() {
    let lab = Lab::default();
    let [steady, intruder] = ["web", "<u>"].map(|start| format!("{start}{}", std::process::id()));
    lab.build_as(&steady, "split.c", FRAME_POINTERS);
    lab.run(&format!("objcopy -g --redefine-sym 'half={MARKUP}' {steady} '{intruder}'"));
    let targets = format!("comm = ['^({steady}|{intruder})$']");
    let settings = "frequency = 997\nwindow = '150ms'";
    lab.write("config.toml", format!("{targets}\n{settings}\n[labels]\nnote = '{MARKUP}'\n"));

    let mut programs = Vec::new();
    for (program, samples) in [(&steady, 1500), (&intruder, 1200)] {
        programs.push(lab.start(&format!("'./{program}' 120000")));
        let daemon = lab.start_profilerd("--config config.toml");
        wait_for_samples(&lab, &format!("1h@comm={program}"), samples);
        daemon.stop();
        // The store takes a shorter pause for the seam between two windows.
        std::thread::sleep(Duration::from_millis(1200));
    }
    drop(programs);
    browse(
        &lab,
        "",
        "history.mjs",
        &format!("STEADY={steady} INTRUDER='{intruder}' MARKUP='{MARKUP}'"),
    );
}

#[test]
fn recordings_are_listed_compared_and_exported() {
    let lab = Lab::default();
    // A fixed amount of work, in which the new version's `fifth` does fifteen times as much.
    lab.run(&format!(
        "sed 's/FOR_MILLISECONDS.*/for (int round = 0; round < 20; round++) {{/' $W/split.c > old.c
         sed 's/burn(2 /burn(30 /' old.c > new.c
         for version in old new; do gcc -O2 {FRAME_POINTERS} -I$W -o $version $version.c; done
         strip -o stripped old
         profilerd -F 4999 --name ab --repeat 4 --vary bin=./old,./new -- {{bin}}
         profilerd -F 4999 --name stripped -- ./stripped
         profctl export ab@bin=./old -o profile.html
         profctl export --diff ab -o diff.html"
    ));
    browse(&lab, "", "recordings.mjs", "");
}

#[test]
fn waits_the_speedup_stack_and_threads_are_shown() {
    let lab = Lab::default();
    lab.build("scale.c", FRAME_POINTERS);
    lab.run(
        "profilerd -F 997 --name plain -- ./scale sleeper 1 50
         profilerd -F 997 --name sweep --off-cpu --vary threads=1,2 -- ./scale sleeper {threads} 300
         profctl export sweep -o sweep.html",
    );
    browse(&lab, "", "waits.mjs", "");
}

#[test]
fn guessed_stacks_and_other_sample_types_are_shown_as_what_they_are() {
    let lab = Lab::default();
    lab.build_as("bare", "split.c", FRAME_POINTERS);
    lab.run("profilerd -F 997 --unwind fp --name unwindless -- ./bare 500");
    let heap: [&[u8]; 5] = [
        // The sample type, and a sample of 1,572,864 at location 1.
        b"\x0a\x04\x08\x01\x10\x02",
        b"\x12\x06\x08\x01\x10\x80\x80\x60",
        // That location, its function, and the strings.
        b"\x22\x06\x08\x01\x22\x02\x08\x01",
        b"\x2a\x04\x08\x01\x10\x03",
        b"\x32\x00\x32\x0binuse_space\x32\x05bytes\x32\x04grow",
    ];
    lab.write("heap.pb", heap.concat());
    browse(&lab, "unwindless heap.pb", "measures.mjs", "");
}

#[test]
fn changes_and_deploys_lead_to_their_comparisons() {
    let lab = Lab::default();
    let service = NewRecording { kind: Kind::Service, ..NewRecording::default() };
    let mut recorder = Recorder::begin(&lab.path("store"), service).unwrap();
    let first: Timestamp = "2026-01-05T00:00:00Z".parse().unwrap();
    for hour in 0..120 {
        let (start, duration) = (first + SignedDuration::from_hours(hour), Duration::from_hours(1));
        let meta = Meta { start: Some(start), duration, ..Meta::default() };
        let mut window = Profile::new(meta, SampleType::CPU);
        let labels = window.intern_labels([("unit", "<b>.service"), ("comm", "api")]);
        let added = if hour < 80 { 0 } else { 2 };
        for (name, part) in [("render", 5), ("parse", 3), (MARKUP, added)] {
            let frames = ["main", name].map(|it| window.intern_stand_in(it, FunctionKind::Named));
            let (stack, count) =
                (window.intern_stack(frames), part * (5000 + hour as u64 % 24 * 20));
            window.add(stack, labels, Cost { count, value: count * 50_000_000 });
        }
        if hour == 80 {
            let labels = [("unit".into(), "<b>.service".into())].into();
            window.deploys.push(Deploy::restart(start, labels));
        }
        recorder.write_window(&window).unwrap();
    }
    recorder.finish().unwrap();
    browse(&lab, "", "changes.mjs", &format!("MARKUP='{MARKUP}'"));
}

#[test]
fn a_live_store_is_followed() {
    let lab = Lab::default();
    let name = format!("live{}", std::process::id());
    lab.build_as(&name, "brief.c", FRAME_POINTERS);
    let _program = lab.start(&format!("./{name} 240000"));
    lab.write("config.toml", format!("comm = ['^{name}$']\nfrequency = 97\nwindow = '300ms'\n"));
    let _daemon = lab.start_profilerd("--config config.toml");
    wait_for_samples(&lab, "1h", 10);
    lab.build("brief.c", FRAME_POINTERS);
    wait_for_samples(&lab, "1h", 300);
    browse(&lab, "", "live.mjs", &format!("PROGRAM={name}"));
}

#[test]
fn ranges_are_shown_and_read_in_one_zone() {
    let lab = Lab::default();
    let service = NewRecording { kind: Kind::Service, ..NewRecording::default() };
    let mut recorder = Recorder::begin(&lab.path("store"), service).unwrap();
    let first: Timestamp = "2020-10-23T00:00:00Z".parse().unwrap();
    for at in 0..4 * 48 {
        let (start, duration) =
            (first + SignedDuration::from_mins(30 * at), Duration::from_mins(30));
        let meta = Meta { start: Some(start), duration, ..Meta::default() };
        let mut window =
            Profile::new(meta, Measure { period: Some(1_000_000), ..SampleType::CPU.into() });
        let frame =
            window.intern_stand_in(if at == 52 { "nightly" } else { "serve" }, FunctionKind::Named);
        let (stack, labels) =
            (window.intern_stack([frame]), window.intern_labels([("comm", "shop")]));
        window.add(stack, labels, Cost { count: 50, value: 50_000_000 });
        recorder.write_window(&window).unwrap();
    }
    let now = first + SignedDuration::from_hours(6 * 24);
    while recorder.maintain(&Retention::default(), now).unwrap() != Upkeep::Done {}
    recorder.finish().unwrap();
    for zone in ["UTC", "Europe/Berlin"] {
        let server = Server::start_with(&lab, &format!("TZ={zone}"), "");
        browse_on(&lab, &server, "calendar.mjs", &format!("ZONE={zone}"));
    }
}

#[test]
fn a_fleet_is_browsed_and_named_afterwards() {
    let lab = Lab::default();
    let [server] = ClickHouse::start(rig());
    let url = server.url();
    lab.build("brief.c", FRAME_POINTERS);
    lab.run(&format!(
        "profctl schema create --store {url}; strip -o stripped brief
         profilerd -F 997 --window 200ms --name pushed --push {url} -- ./stripped 1500"
    ));
    browse(&lab, &format!("--store {url} --symbols brief"), "fleet.mjs", &format!("STORE={url}"));
}

#[test]
fn filters_searches_and_downloads_are_those_that_are_shown_in_either_browser() {
    let lab = Lab::default();
    let before = "main;serve;parse_old 3000\nmain;serve;render 2000\nmain;serve;query 3000\nmain;serve 1000\nmain;query 1000\n";
    lab.write("before.folded", before);
    lab.write("after.folded", before.replace("parse_old", "parse_new"));
    lab.write("both.folded", "main;hot 1000 4000\nmain;calm 20000 20000\n");
    lab.write("both-before.folded", "main;hot 1000\nmain;calm 20000\n");
    lab.write("both-after.folded", "main;hot 4000\nmain;calm 20000\n");
    lab.build("split.c", FRAME_POINTERS);
    // A link does not bring a file into the folder.
    lab.run(
        "mkdir sources; cp $W/split.py sources; ln -s $W/split.c sources
         profilerd -F 997 -o native.pb.gz -- ./split 200
         profilerd -F 997 -o python.pb.gz -- /usr/bin/python3 $W/split.py 500",
    );
    let files =
        "before.folded after.folded both*.folded native.pb.gz python.pb.gz --source-dir sources";
    for browser in ["", "firefox"] {
        browse(&lab, files, "views.mjs", &format!("BROWSER={browser}"));
    }
}

#[test]
fn threads_stalls_and_single_samples_are_drawn_over_time() {
    let lab = Lab::default();
    lab.build("loop.c", FRAME_POINTERS);
    lab.write("sums.folded", "main;hot 1000\n");
    lab.run("profilerd --name loop -F 999 --off-cpu -- nice -n -20 ./loop 2900 300 1000");
    browse(&lab, "loop sums.folded", "tracks.mjs", "");
}

#[test]
fn files_too_large_to_send_whole_are_still_exact() {
    let lab = Lab::default();
    let mut leaves = "main;sys_[k] 9998\nmain;zz;[libz.so.1] 1\nmain;zz;leaf(a) 1\n".to_owned();
    for leaf in 0..80_000 {
        writeln!(leaves, "main;shard{};leaf{} 1", leaf / 20_000, leaf % 20_000).unwrap();
    }
    lab.write("before.folded", format!("{leaves}main;hot_[j] 10000\n"));
    lab.write("after.folded", format!("{leaves}main;hot_[j] 30000\n"));
    browse(&lab, "before.folded after.folded", "files.mjs", "");
}
