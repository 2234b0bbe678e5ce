//! Files that the real tools write, and real tools that read ours.

use std::collections::BTreeMap;

use profiler_proto::pprof::Profile;
use prost::Message;

use crate::scratch::{Scratch, row, rows};

const PROGRAM: &str = "\
volatile long sink;
long fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
void spin(long rounds) {
    for (long i = 0; i < rounds; i++) sink += i;
}
int main(void) { spin(ROUNDS); sink = fib(18); }
";

/// Builds `FOLDER/app` from its own copy of the source.
fn build(scratch: &Scratch, folder: &str, rounds: u64) {
    scratch.write(&format!("{folder}/app.c"), PROGRAM);
    scratch.shell(&format!("gcc -gdwarf-4 -fno-omit-frame-pointer -DROUNDS={rounds} $PWD/{folder}/app.c -o {folder}/app"));
}

fn cachegrind(scratch: &Scratch, folder: &str, rounds: u64) {
    build(scratch, folder, rounds);
    scratch.shell(&format!("valgrind -q --tool=cachegrind --cache-sim=yes --cachegrind-out-file={folder}.cg {folder}/app"));
}

/// The number that starts the first line that holds `name`.
fn first_number(table: &str, name: &str) -> i64 {
    let line = table
        .lines()
        .find(|line| line.contains(name))
        .unwrap_or_else(|| panic!("no {name} in {table}"));
    line.split_whitespace().next().unwrap().replace(',', "").trim_end_matches("ns").parse().unwrap()
}

#[test]
fn cachegrind_is_read_and_written_as_cg_annotate_counts_it() {
    let scratch = Scratch::new();
    cachegrind(&scratch, "v1", 100_000);
    for event in ["Ir", "Dw"] {
        let theirs =
            scratch.shell(&format!("cg_annotate --auto=no --show={event} --sort={event} v1.cg"));
        let ours = scratch.json(&format!("top v1.cg --event {event}"));
        assert_eq!(ours["total"], first_number(&theirs, "PROGRAM TOTALS"));
        assert_eq!(row(&ours, "fib")["self"], first_number(&theirs, "app.c:fib"));

        scratch.text(&format!("export v1.cg --event {event} -o out.cachegrind"));
        let again = scratch.shell("cg_annotate --auto=no out.cachegrind");
        assert_eq!(first_number(&again, "PROGRAM TOTALS"), first_number(&theirs, "PROGRAM TOTALS"));
        assert_eq!(first_number(&again, "app.c:spin"), first_number(&theirs, "app.c:spin"));
    }
    let annotated = scratch.json("annotate v1.cg spin");
    let hottest = rows(&annotated).iter().max_by_key(|line| line["self"].as_i64()).unwrap();
    assert_eq!(
        (hottest["line"].as_i64(), hottest["text"].as_str()),
        (Some(4), PROGRAM.lines().nth(3))
    );
}

#[test]
fn the_table_by_file_and_function_is_that_of_cg_diff() {
    let scratch = Scratch::new();
    cachegrind(&scratch, "v1", 100_000);
    cachegrind(&scratch, "v2", 101_000);
    let mut theirs = BTreeMap::new();
    let (mut file, mut function) = ("", "");
    let difference = scratch.shell("cg_diff --mod-filename=s/v[12]/vN/ v1.cg v2.cg");
    for line in difference.lines() {
        (file, function) = (
            line.strip_prefix("fl=").unwrap_or(file),
            line.strip_prefix("fn=").unwrap_or(function),
        );
        let counts = line
            .strip_prefix("0 ")
            .and_then(|counts| counts.split(' ').next()?.parse::<i64>().ok());
        theirs.extend(
            counts.filter(|&delta| delta != 0).map(|delta| (format!("{file}:{function}"), delta)),
        );
    }
    let diff = scratch
        .json("diff v1.cg v2.cg --by file:function --all --verbatim --mod-filename s/v[12]/vN/");
    let changed = rows(&diff).iter().filter(|row| row["delta"] != 0);
    let ours: BTreeMap<_, _> = changed
        .map(|row| (row["name"].as_str().unwrap().to_owned(), row["delta"].as_i64().unwrap()))
        .collect();
    assert!(ours == theirs && !ours.is_empty(), "{ours:?}\n{theirs:?}");

    // Counts are exact, so 1% in one run shows; and the build folders need no flag.
    assert_eq!(scratch.verdicts("diff v1.cg v2.cg --by file:function"), ["slower app.c:spin"]);
    let text = scratch.text("diff v1.cg v2.cg --by file:function --all");
    assert_eq!(first_number(&text, "PROGRAM TOTALS"), theirs.values().sum::<i64>());
}

#[test]
fn callgrind_is_read_as_callgrind_annotate_counts_it() {
    let scratch = Scratch::new();
    build(&scratch, "v1", 100_000);
    for flags in ["", "--dump-instr=yes --collect-jumps=yes --cache-sim=yes"] {
        scratch.shell(&format!(
            "valgrind -q --tool=callgrind {flags} --callgrind-out-file=out v1/app"
        ));
        let theirs = scratch.shell("callgrind_annotate --auto=no --inclusive=yes out");
        let ours = scratch.json("top out");
        assert_eq!(row(&ours, "spin")["self"], first_number(&theirs, "app.c:spin"));
        assert_eq!(row(&ours, "main")["total"], first_number(&theirs, "app.c:main"));
        assert_eq!(ours["total"], first_number(&scratch.shell("sed -n 's/^totals: //p' out"), ""));
    }
}

#[test]
fn perf_script_is_read_as_perf_report_counts_it_and_pprof_agrees_with_the_export() {
    let scratch = Scratch::new();
    build(&scratch, "v1", 100_000_000);
    for (record, script) in [("-g", ""), ("", ""), ("-g", "-F +pid,+srcline --header")] {
        scratch.shell(&format!(
            "perf record -o data -q -N -F 499 -e cpu-clock {record} v1/app; perf script -i data {script} > perf.txt"
        ));
        let theirs =
            scratch.shell("perf report -i data --stdio --no-children -g none -F period,sym");
        let ours = scratch.json("top perf.txt --no-inline");
        assert_eq!(row(&ours, "spin")["self"], first_number(&theirs, " spin"));
        assert!(theirs.contains(&format!("(approx.): {}\n", ours["total"])), "{theirs}");

        scratch.text("export perf.txt -o cpu.pb.gz -o cpu.speedscope.json");
        let pprof = scratch.shell("go tool pprof -top -unit=ns cpu.pb.gz");
        assert!(pprof.contains(&format!("of {}ns total", ours["total"])), "{pprof}");
        assert_eq!(row(&ours, "spin")["self"], first_number(&pprof, " spin"));

        let speedscope: serde_json::Value =
            serde_json::from_str(&scratch.shell("cat cpu.speedscope.json")).unwrap();
        let weights = speedscope["profiles"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|one| one["weights"].as_array().unwrap());
        assert_eq!(
            Some(weights.map(|weight| weight.as_f64().unwrap()).sum()),
            ours["total"].as_f64()
        );
    }
}

#[test]
fn a_go_profile_is_read_as_pprof_counts_it() {
    let program = r#"package main
import ("os"; "runtime/pprof"; "time")
func main() {
    file, _ := os.Create("go.pb.gz")
    pprof.StartCPUProfile(file)
    for start := time.Now(); time.Since(start) < 400*time.Millisecond; {}
    pprof.StopCPUProfile()
}"#;
    let scratch = Scratch::with(&[("main.go", program)]);
    let theirs = scratch.shell("go run main.go; go tool pprof -top -unit=ns go.pb.gz");
    let ours = scratch.json("top go.pb.gz");
    assert!(theirs.contains(&format!("of {}ns total", ours["total"])), "{theirs}");
    let hottest = &ours["rows"][0];
    assert_eq!(
        hottest["self"],
        first_number(&theirs, &format!(" {}", hottest["name"].as_str().unwrap()))
    );
}

/// Spins in threads whose names look like perf's other fields.
const THREADS: &str = r##"
#include <pthread.h>
#include <sys/prctl.h>
volatile long sink;
void *spin(void *name) {
    prctl(PR_SET_NAME, name);
    for (long i = 0; i < 30000000; i++) sink += i;
    return 0;
}
int main(void) {
    char *names[] = {"#1 worker", "[NET 0]", "pool 12 34/5", "a: 1.5: b", "dd"};
    for (int i = 0; i < 5; i++) {
        pthread_t thread;
        pthread_create(&thread, 0, spin, names[i]);
        pthread_join(thread, 0);
    }
}"##;

#[test]
fn every_list_of_fields_and_every_record_of_perf_script_gives_the_same_samples() {
    let scratch = Scratch::with(&[("app (copy)/app.c", THREADS)]);
    scratch.shell("cd app*; gcc -gdwarf-4 -fno-omit-frame-pointer -pthread app.c -o app");
    let records = "task mmap switch namespace cgroup lost round bpf text-poke".split(' ');
    let records: String = records.map(|kind| format!("--show-{kind}-events ")).collect();
    // With `--show-round-events`, perf does not sort the CPUs' records, and names samples too early.
    let cpu = scratch.shell("grep Cpus_allowed_list /proc/self/status | grep -o '[0-9]*$'");
    let cpu = cpu.trim();
    for chains in ["-g", ""] {
        scratch.shell(&format!(
            "taskset -c {cpu} perf record -o data -q -N -e cpu-clock/period=2000000/ {chains} -d --sample-cpu --user-regs \
             --switch-events --namespaces --all-cgroups app*/app"
        ));
        let lines = scratch.shell("perf script -i data -G -F comm,ip,sym");
        let count = |part: &str| lines.lines().filter(|line| line.contains(part)).count();
        for flags in [
            "--header",
            &records,
            &format!("-F comm,tid,ip,sym {records}"),
            "-F +pid,+misc,+flags,+insnlen,+uregs --ns",
            "-F +srcline,+addr",
            "-F comm,pid,tid,time,event,ip,sym,dso",
            "-F comm,time,ip,sym",
            "-F comm,event,ip,sym",
            "-F comm,tid,cpu,period,ip,sym",
            "-F comm,period,ip,sym,dso",
            "-F comm,ip,sym",
            "-F tid,ip,sym",
            "-F period,event,ip,sym",
            "-F ip,sym",
        ] {
            // For a stray frame in anonymous memory, perf writes to an addr2line that has exited.
            scratch.shell(&format!("trap '' PIPE; perf script -i data {flags} > perf.txt"));
            let top = scratch.json("top perf.txt");
            let case = format!("{chains} {flags}: {top}");
            assert_eq!(top["samples"], count(""), "{case}");
            let period = top["total"].as_u64().unwrap() as usize / count("");
            assert_eq!(row(&top, "spin")["self"], count(" spin") * period, "{case}");
            if flags.contains(",event") || flags.contains('+') {
                assert!(top["unit"] == "nanoseconds" && period == 2_000_000, "{case}");
            }
            assert!(!top["notes"].to_string().contains("cut short"), "{case}");
            if flags.contains("comm") || flags.contains('+') {
                let threads = scratch.json("top perf.txt --by comm");
                for name in ["#1 worker", "[NET 0]", "pool 12 34/5", "a: 1.5: b", "dd"] {
                    let samples = count(&format!("{name:>16} "));
                    assert_eq!(row(&threads, name)["self"], samples * period, "{case}");
                }
            }
        }
    }
}

#[test]
fn dropped_frames_are_those_that_pprof_drops() {
    let scratch = Scratch::with(&[(
        "in.folded",
        "main;malloc(int);grow 5\nmain;malloc_kept;grow 3\nmalloc;main;free 2\nmain;work 7",
    )]);
    scratch.text("export in.folded -o plain.pb.gz");
    scratch.shell("gunzip plain.pb.gz");
    let mut file = std::fs::read(scratch.path("plain.pb")).unwrap();
    // Messages that follow each other read as one.
    let strings = Profile::decode(&file[..]).unwrap().string_table.len() as i64;
    let string_table = vec![b"malloc.*|free".to_vec(), b"malloc_kept".to_vec()];
    let (drop_frames, keep_frames) = (strings, strings + 1);
    file.extend(
        Profile { string_table, drop_frames, keep_frames, ..Profile::default() }.encode_to_vec(),
    );
    scratch.write("drop.pb", file);
    let folded = scratch.text("folded drop.pb");
    assert_eq!(folded, "main 5\nmain;malloc_kept;grow 3\nmain;work 7\nmalloc;main 2\n");
    assert_eq!(first_number(&scratch.shell("go tool pprof -top drop.pb"), "%  main"), 7);
}

#[test]
fn a_folder_names_the_file_that_is_cut_short() {
    let whole = "app 7 5.000000: 1000 cpu-clock:\n\t1234 f (/bin/app)\n\t1300 main (/bin/app)\n\n";
    let cut = format!("{whole}{}", &whole[..whole.len() - 6]);
    let scratch = Scratch::with(&[("runs/1", whole), ("runs/2", &cut)]);
    assert!(scratch.text("top runs").contains("runs/2: The file ends in the middle of a sample"));
}
