//! Untidy files give the result of tidy ones, and wrong ones a message with the cause.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::scratch::Scratch;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::default());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

#[test]
fn folded_stacks_as_people_save_them_read_as_a_clean_file() {
    let clean = "main;größe 12\nmain;日本 語 3\n";
    let scratch = Scratch::new();
    for untidy in [
        "\u{feff}main;größe 12\r\nmain;日本 語 3\r\n".as_bytes(),
        "main;größe 12\rmain;日本 語 3\r".as_bytes(),
        "\n# from the 3rd run 1\n  main;größe\t12  \n\n\t\nmain; 日本 語   3".as_bytes(),
        "main;größe 11.5\nmain;日本 語 3.0\nmain;größe; 5e-1\nmain;idle 0\n".as_bytes(),
        &gzip(clean.as_bytes()),
    ] {
        scratch.write("p", untidy);
        assert_eq!(scratch.text("folded p"), clean);
    }
}

#[test]
fn broken_utf8_stays_one_frame() {
    let scratch = Scratch::new();
    scratch.write("p", b"main;caf\xe9 2\n");
    assert_eq!(scratch.text("folded p"), "main;caf\u{fffd} 2\n");
}

#[test]
fn a_malformed_line_is_named_by_file_and_number() {
    let scratch = Scratch::new();
    for (text, cause) in [
        ("a 1\n\nmain;b\n", "p:3: expected frames, a space and a count"),
        ("a 1\nb 1,200\n", "p:2: the line ends in \"1,200\""),
        ("a -3\n", "p:1: the count -3 is negative"),
        ("a NaN\n", "p:1: the line ends in \"NaN\""),
        ("a 18446744073709551615\nb 1\n", "p:2: the counts add up to more"),
        ("a 1 2\nb 1 2\nc 1 2\nd 1 2\ne 1\n", "p:5: the line has one count"),
        (
            "app 1 1.0: 5 cycles:\n\t12 f (/a)\nWarning: lost 3 chunks\n",
            "p:3: \"Warning: lost 3 chunks\" is neither",
        ),
        ("cmd: x\nevents: Ir\nfl=a\nfn=f\n1 2x\n", "p:5: \"2x\" is not a whole number"),
        ("cmd: x\nevents: Ir\nfl=a\nfn=f\n1 2\n", "cut short"),
        ("cmd: x\nevents: Ir\nfl=a\nfn=f\n1 2\nsummary: 9\n", "add up to 2 but its summary says 9"),
    ] {
        scratch.write("p", text);
        scratch.refuses("top p", cause);
    }
}

#[test]
fn what_is_no_profile_is_answered_with_the_fix() {
    let scratch =
        Scratch::with(&[("perf.data", "PERFILE2h\0\0\0"), ("empty", ""), ("good", "a 1")]);
    scratch.refuses("top perf.data", "perf script -i perf.data");
    scratch.refuses("top missing.folded", "\"missing.folded\" is no file, recording or time range");
    scratch.refuses("top empty", "empty has no samples");
    scratch.refuses("diff good empty", "empty has no samples");
    scratch.refuses("diff good", "give two sources");

    scratch.text("export good -o whole.pb.gz");
    scratch.shell("head -c 40 whole.pb.gz > cut.pb.gz; gunzip < whole.pb.gz | head -c 31 > cut.pb");
    scratch.refuses("top cut.pb.gz", "damaged or cut short");
    scratch.refuses("top cut.pb", "cut short");
}

#[test]
fn a_call_that_cannot_be_answered_names_the_cause() {
    let counted = "cmd: x\nevents: Ir\nfl=a\nfn=f\n1 2\nsummary: 2\n";
    let scratch = Scratch::with(&[
        ("p", "main;f 3"),
        ("cg", counted),
        ("mixed/1", "f 1"),
        ("mixed/2", counted),
    ]);
    scratch.refuses("diff p cg", "p measures samples/count and cg measures Ir/count");
    scratch.refuses("top mixed", "keep one kind in a folder");
    scratch.refuses("top p --focus nothing", "--focus 'nothing' matches no function");
    scratch.refuses("top p --ignore main", "leaves no sample of p");
    scratch.refuses("top p@pid=1", "no sample has pid=1");
    scratch.refuses("top p --by module", "has no modules");
    scratch.refuses("top cg --event Dr", "--event takes Ir");
    scratch.refuses("callers p g", "no sampled function matches \"g\"");
    scratch.refuses("annotate p f", "no line numbers");
    scratch.refuses("diff p p --per second", "does not say how long it ran");
    scratch.refuses("export p -o p.txt", ".speedscope.json");
    scratch.refuses("export p -o nowhere/p.folded", "cannot write nowhere/p.folded");
}

#[test]
fn a_flag_that_would_change_nothing_is_refused_and_not_offered() {
    let scratch = Scratch::with(&[("p", "main;f 3")]);
    for (line, cause) in [
        ("delete a --where bin=old", "`profctl delete` has no use for --where"),
        ("--kind wall speedup p", "no use for --kind"),
        ("folded p --format json", "no use for --format"),
        ("export p -o p.csv --format json", "no use for --format"),
        ("schema create --all", "no use for --all"),
        ("diff p p --threshold 1%", "--all"),
    ] {
        scratch.refuses(line, cause);
    }
    let offers_focus = |line| scratch.text(line).contains("--focus");
    assert_eq!(["top --help", "list --help"].map(offers_focus), [true, false]);
}

#[test]
fn each_command_takes_the_shared_flags_that_it_uses_before_or_after_its_name() {
    const EVERY: &str = "store where focus ignore kind event hide no-inline verbatim format all";
    let without = |left_out: &str| {
        EVERY.split(' ').filter(|flag| !left_out.split(' ').any(|it| it == *flag)).collect()
    };
    let only = |flags: &'static str| flags.split(' ').collect::<Vec<_>>();
    let scratch = Scratch::new();
    for (command, taken) in [
        ("top", only(EVERY)),
        ("diff", only(EVERY)),
        ("callers", only(EVERY)),
        ("annotate", without("all")),
        ("flamegraph", without("format all")),
        ("folded", without("format all")),
        ("export", without("format")),
        ("serve", without("format")),
        ("speedup", only("store where hide no-inline verbatim format")),
        ("threads", only("store where verbatim format all")),
        ("list", only("store where verbatim format all")),
        ("status", only("store verbatim format all")),
        ("doctor", only("store verbatim format all")),
        ("delete", only("store")),
        ("schema create", only("store")),
    ] {
        for flag in EVERY.split(' ') {
            let value = match flag {
                "no-inline" | "verbatim" | "all" => "",
                "kind" => " cpu",
                "format" => "=csv",
                _ => " a=b",
            };
            // `--help` ends the call once all that precedes it has been accepted.
            for line in [
                format!("--{flag}{value} {command} --help"),
                format!("{command} --{flag}{value} --help"),
            ] {
                if taken.contains(&flag) {
                    assert!(scratch.text(&line).contains(&format!("--{flag}")), "{line}");
                } else {
                    scratch.refuses(&line, &format!("has no use for --{flag}"));
                }
            }
        }
    }
}

#[test]
fn input_past_the_limits_is_refused() {
    let scratch = Scratch::with(&[("deep", &("f;".repeat(70_000) + "f 1"))]);
    scratch.refuses("top deep", "deeper than the limit of 65536");
    scratch.write("bomb", gzip(&b"a 1\n".repeat(1 << 20)).repeat(2000));
    scratch.refuses("top bomb", "decompression bomb");
    scratch.write("line", gzip(&b"a".repeat(1 << 20)).repeat(20));
    scratch.refuses("top line", "line:1: the line is over the limit");
    // pprof: locations that hold nothing but empty lines, of two bytes each.
    let location = |length: &[u8], lines| [b"\x22", length, &b"\x22\0".repeat(lines)].concat();
    scratch.write("long.pb", [&b"\x32\0"[..], &location(b"\x80\x80\x80\x01", 1 << 20)].concat());
    scratch.refuses("top long.pb", "over the limit of 1 MiB");
    scratch.write("many.pb", location(b"\x80\x01", 64).repeat(200_000));
    scratch.refuses("top many.pb", "over the limit of 10000000 entries");
    std::fs::File::create(scratch.path("huge")).unwrap().set_len(5 << 30).unwrap();
    scratch.refuses("top huge", "over the limit of 4 GiB");
}

#[test]
fn the_deepest_stack_that_is_allowed_goes_through_every_report() {
    let deep: String = (0..65_000).map(|depth| format!("f{};", depth % 50)).collect();
    let scratch = Scratch::with(&[("a", &format!("{deep}x 500")), ("b", &format!("{deep}x 900"))]);
    assert_eq!(scratch.verdicts("diff a b"), ["slower x"]);
    for line in ["top a", "callers a f3", "flamegraph a", "flamegraph --diff a b", "folded a"] {
        assert!(!scratch.text(line).is_empty());
    }
}

#[test]
fn a_missing_source_file_asks_for_a_folder_only_if_none_was_given() {
    let scratch = Scratch::with(&[("cg", "events: Ir\nfl=gone.c\nfn=f\n3 10\nsummary: 10\n")]);
    let missing = |line| scratch.json(line)["notes"][0].as_str().unwrap().to_owned();
    assert_eq!(
        missing("annotate cg f"),
        "gone.c was not found; give its folder with --source-dir."
    );
    assert_eq!(
        missing("annotate cg f --source-dir ."),
        "gone.c was not found, nor is it in the folders that you gave."
    );
}
