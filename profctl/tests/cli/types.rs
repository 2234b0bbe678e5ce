//! The sample types of Go's profiles through import, diff and export, as `go tool pprof` sees them.

use std::collections::BTreeMap;

use crate::scratch::{Scratch, row};

/// Keeps as many blocks of 1 MiB as its argument says, drops 8, and waits for a lock 5 times.
const PROGRAM: &str = r#"package main

import ("context"; "os"; "runtime"; "runtime/pprof"; "strconv"; "sync"; "syscall"; "time")

var kept [64][]byte
var dropped []byte

//go:noinline
func keep(blocks int) { for i := 0; i < blocks; i++ { kept[i] = make([]byte, 1<<20) } }

//go:noinline
func drop() { for i := 0; i < 8; i++ { dropped = make([]byte, 1<<20) }; dropped = nil }

//go:noinline
func contend() {
    var lock sync.Mutex
    for i := 0; i < 5; i++ {
        lock.Lock()
        go func() { time.Sleep(20 * time.Millisecond); lock.Unlock() }()
        lock.Lock()
        lock.Unlock()
    }
}

func create(name string) *os.File { file, _ := os.Create(name + os.Args[1] + ".pb.gz"); return file }

func main() {
    // The new rate holds only after each processor's next sample, which this allocation takes.
    runtime.GOMAXPROCS(1)
    runtime.MemProfileRate = 4096
    dropped = make([]byte, 32<<20)
    runtime.SetBlockProfileRate(1)
    runtime.SetMutexProfileFraction(1)
    blocks, _ := strconv.Atoi(os.Args[1])
    keep(blocks)
    drop()
    contend()
    pprof.Do(context.Background(), pprof.Labels("job", "idle"), func(context.Context) {
        for i := 0; i < 3; i++ { go time.Sleep(time.Hour) }
    })
    runtime.GC()
    for _, name := range []string{"heap", "allocs", "block", "mutex", "goroutine"} {
        pprof.Lookup(name).WriteTo(create(name), 0)
    }
    pprof.StartCPUProfile(create("cpu"))
    var usage syscall.Rusage
    for start := int64(-1); start < 0 || usage.Utime.Nano()-start < 1e8; {
        for i := 0; i < 1e6; i++ { blocks += i }
        syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
        if start < 0 { start = usage.Utime.Nano() }
    }
    pprof.StopCPUProfile()
}"#;

const MIB: u64 = 1 << 20;

/// With `heap16.pb.gz` and so on, for each count of blocks.
fn go_profiles(blocks: &[u32]) -> Scratch {
    let scratch = Scratch::with(&[("main.go", PROGRAM)]);
    scratch.shell("go build -o app main.go");
    blocks.iter().for_each(|count| _ = scratch.shell(&format!("./app {count}")));
    scratch
}

/// What `go tool pprof -raw` prints of a file, free of its IDs and addresses.
#[derive(Debug, PartialEq)]
struct Raw {
    period: Vec<String>,
    types: Vec<String>,
    default_type: String,
    /// The values, by frames and labels.
    samples: BTreeMap<Vec<String>, Vec<u64>>,
}

fn raw(scratch: &Scratch, file: &str) -> Raw {
    let text = scratch.shell(&format!("go tool pprof -raw {file}"));
    let (header, rest) = text.split_once("Samples:\n").unwrap();
    let (types, rest) = rest.split_once('\n').unwrap();
    let (rows, rest) = rest.split_once("Locations\n").unwrap();
    let (locations, _) = rest.split_once("Mappings\n").unwrap();

    // `7: 0x4b9a M=1 main.keep main.go:9 s=0`, then a line for each function that it is inlined in.
    let (mut frames, mut id) = (BTreeMap::<&str, Vec<String>>::new(), "");
    for line in locations.lines() {
        let mut frame = line.trim();
        if let Some((number, rest)) = frame.split_once(": 0x") {
            id = number;
            frame = rest.splitn(3, ' ').last().unwrap();
        }
        // `()` is the empty system name of an export, which keeps pprof from shortening names.
        frames.entry(id).or_default().push(frame.trim_end_matches("()").to_owned());
    }
    // `1 4096: 7 8 9`, then a line for each kind of label.
    let mut listed = Vec::<(Vec<String>, Vec<u64>)>::new();
    for line in rows.lines() {
        if line.contains(":[") {
            listed.last_mut().unwrap().0.push(line.trim().to_owned());
        } else {
            let (values, ids) = line.split_once(':').unwrap();
            let stack = ids.split_whitespace().flat_map(|id| frames[id].clone()).collect();
            listed.push((stack, values.split_whitespace().map(|it| it.parse().unwrap()).collect()));
        }
    }
    let mut samples = BTreeMap::new();
    for (key, values) in listed.into_iter().filter(|(_, values)| values.iter().any(|&it| it > 0)) {
        let sums = samples.entry(key).or_insert_with(|| vec![0; values.len()]);
        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
    }
    let marked = types.split(' ').find_map(|it| it.strip_suffix("[dflt]"));
    Raw {
        period: header.lines().filter(|it| it.starts_with("Period")).map(str::to_owned).collect(),
        types: types.replace("[dflt]", "").split(' ').map(str::to_owned).collect(),
        default_type: marked.or(types.rsplit(' ').next()).unwrap().to_owned(),
        samples,
    }
}

#[test]
fn every_go_profile_is_exported_as_it_was_and_each_type_adds_up_as_in_pprof() {
    let scratch = go_profiles(&[16]);
    for (name, default_type) in [
        ("heap", "inuse_space/bytes"),
        ("allocs", "alloc_space/bytes"),
        ("block", "delay/nanoseconds"),
        ("mutex", "delay/nanoseconds"),
        ("goroutine", "goroutine/count"),
        ("cpu", "cpu/nanoseconds"),
    ] {
        let file = format!("{name}16.pb.gz");
        let theirs = raw(&scratch, &file);
        assert!(theirs.default_type == default_type && !theirs.samples.is_empty(), "{theirs:?}");
        scratch.text(&format!("export {file} -o once.pb.gz"));
        scratch.text("export once.pb.gz -o twice.pb.gz");
        assert_eq!(raw(&scratch, "once.pb.gz"), theirs);
        assert_eq!(raw(&scratch, "twice.pb.gz"), theirs);

        for (column, sample_type) in theirs.types.iter().enumerate() {
            let (event, _) = sample_type.split_once('/').unwrap();
            let total: u64 = theirs.samples.values().map(|values| values[column]).sum();
            let top = scratch.json(&format!("top twice.pb.gz --event {event}"));
            assert_eq!(
                (top["sample_type"].as_str(), top["total"].as_u64()),
                (Some(event), Some(total))
            );
        }
    }
}

#[test]
fn a_heap_is_reported_in_bytes_and_a_folder_of_heaps_as_their_mean() {
    let scratch = go_profiles(&[16, 32]);
    let top = scratch.json("top heap16.pb.gz");
    assert_eq!(
        (top["unit"].as_str(), row(&top, "main.keep")["self"].as_u64()),
        (Some("bytes"), Some(16 * MIB))
    );
    let text = scratch.text("top heap16.pb.gz --focus main.keep");
    assert!(text.starts_with("Total 16.0 MiB of inuse_space in 16 samples."), "{text}");
    let objects = scratch.json("top heap16.pb.gz --event alloc_objects");
    assert_eq!(
        (objects["unit"].as_str(), row(&objects, "main.drop")["self"].as_u64()),
        (Some("alloc_objects"), Some(8))
    );

    scratch.shell("mkdir heaps; cp heap*.pb.gz heaps");
    assert_eq!(row(&scratch.json("top heaps"), "main.keep")["self"], 24 * MIB);
    assert_eq!(row(&scratch.json("top heaps --event alloc_space"), "main.keep")["self"], 48 * MIB);
}

#[test]
fn a_diff_compares_one_type_and_refuses_two() {
    let scratch = go_profiles(&[4, 64]);
    let diff = scratch.json("diff heap4.pb.gz heap64.pb.gz");
    let keep = row(&diff, "main.keep");
    assert_eq!(
        [&keep["before"], &keep["after"]].map(|it| it.as_u64()),
        [Some(4 * MIB), Some(64 * MIB)]
    );
    assert!(scratch.text("diff heap4.pb.gz heap64.pb.gz").contains(" MiB of inuse_space"));

    for (sides, cause) in [
        (
            "cpu4.pb.gz block4.pb.gz",
            "cpu4.pb.gz measures cpu/nanoseconds and block4.pb.gz measures delay/nanoseconds",
        ),
        (
            "heap4.pb.gz allocs4.pb.gz",
            "inuse_space/bytes and allocs4.pb.gz measures alloc_space/bytes",
        ),
    ] {
        scratch.refuses(&format!("diff {sides}"), cause);
        assert!(
            scratch.text(&format!("diff {sides} --share")).contains("measure different things")
        );
    }
    assert!(
        scratch
            .verdicts("diff heap4.pb.gz allocs4.pb.gz --event alloc_space --focus main.keep")
            .is_empty()
    );

    scratch.write("perf.txt", "app 7 5.000000: 1000 cpu-clock:\n\t1234 f (/bin/app)\n");
    assert_eq!(scratch.json("diff perf.txt cpu4.pb.gz --per run")["unit"], "nanoseconds");
}
