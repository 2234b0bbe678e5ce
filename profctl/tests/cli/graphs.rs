//! Flame graphs, read back with an XML parser.

use crate::scratch::Scratch;

/// The tooltip, width in percent and colour of each frame.
fn frames(scratch: &Scratch, line: &str) -> Vec<(String, f64, String)> {
    scratch.write("graph.svg", scratch.text(line));
    let script = "import xml.etree.ElementTree as X
for g in X.parse('graph.svg').iterfind('.//{*}g'): print(g[0].text, g[1].get('width')[:-1], g[1].get('fill'), sep='\\t')";
    let table = scratch.shell(&format!("PYTHONUTF8=1 python3 -c \"{script}\""));
    let frame = |line: &str| {
        let cells: Vec<_> = line.split('\t').collect();
        (cells[0].to_owned(), cells[1].parse().unwrap(), cells[2].to_owned())
    };
    table.lines().map(frame).collect()
}

#[test]
fn a_flame_graph_keeps_odd_names_whole_and_as_text() {
    let scratch =
        Scratch::with(&[("p", "main;<script>&\x01]]> 30\nmain;worker 1 60\nmain;sys_[k] 10\n")]);
    let drawn = frames(&scratch, "flamegraph p --title <t>");
    for (start, width) in [
        ("<script>&\u{fffd}]]> (30 samples", 30.0),
        ("worker\u{a0}1 (60 samples", 60.0),
        ("main (100", 100.0),
    ] {
        assert!(
            drawn.iter().any(|frame| frame.0.starts_with(start) && frame.1 == width),
            "{start} in {drawn:?}"
        );
    }
    let svg = scratch.shell("cat graph.svg");
    assert!(["&lt;t&gt;", "Total 100 samples", ">kernel<"].iter().all(|text| svg.contains(text)));
    assert_eq!(frames(&scratch, "flamegraph --diff p p").len(), 5);
}

#[test]
fn a_focused_graph_is_that_of_a_file_with_only_those_stacks() {
    let kept = "main;serve;parse 30\nmain;load;parse;lex 10\n";
    let all = format!("main;idle 50\n{kept}main;serve 5\nmain;test;parse 5\n");
    let scratch = Scratch::with(&[("kept", kept), ("all", &all)]);
    let focused = frames(&scratch, "flamegraph all --focus parse --ignore test");
    assert_eq!(focused, frames(&scratch, "flamegraph kept"));
    assert_eq!(focused.len(), 7);
}

#[test]
fn a_differential_graph_colours_total_cost_shows_what_vanished_and_leaves_noise_grey() {
    let scratch = Scratch::with_runs(
        "main;serve;parse 1000\nmain;idle 1000\nmain;cache 2000",
        "main;serve;parse 2000\nmain;idle 1005",
    );
    let drawn = frames(&scratch, "flamegraph --diff a b");
    let frame = |name: &str| drawn.iter().find(|frame| frame.0.starts_with(name)).unwrap();
    // How much more red than blue a frame has.
    let warmth = |name| {
        let [_, red, _, blue] = u32::from_str_radix(&frame(name).2[1..], 16).unwrap().to_be_bytes();
        i32::from(red) - i32::from(blue)
    };
    assert!(
        warmth("serve") > 50
            && warmth("parse") > 50
            && warmth("cache") < -50
            && warmth("idle").abs() < 8
    );
    assert!(frame("cache").0.contains("gone") && (frame("cache").1 - 40.0).abs() < 0.5);
    assert!(scratch.shell("cat graph.svg").contains("Before: a. After: b."));
}

#[test]
fn an_inverted_differential_graph_starts_at_the_leaves_and_has_the_same_findings() {
    let scratch = Scratch::with_runs(
        "main;load;memcpy 900\nmain;save;memcpy 100\nmain;io 700",
        "main;load;memcpy 900\nmain;save;memcpy 400\nmain;io 700",
    );
    let drawn = frames(&scratch, "flamegraph --diff a b --inverted");
    let tips = |name| drawn.iter().filter(|it| it.0.starts_with(name)).collect::<Vec<_>>();
    assert_eq!([tips("memcpy").len(), tips("main").len()], [1, 3]);
    assert!((tips("memcpy")[0].1 - 65.0).abs() < 0.5);
    assert!(tips("save")[0].0.ends_with("slower") && tips("load")[0].0.ends_with("no finding"));
    assert!(scratch.shell("cat graph.svg").contains("slower: save and callees, 100 → 400"));
}

#[test]
fn on_a_terminal_the_graph_goes_to_a_new_file_that_is_named() {
    let scratch = Scratch::with(&[("cpu", "main 1"), ("cpu.svg", "mine")]);
    assert!(
        scratch
            .shell("script -qec '$PROFCTL flamegraph cpu' /dev/null </dev/null")
            .contains("Wrote cpu-2.svg")
    );
    assert_eq!(scratch.shell("cat cpu.svg; tail -c 7 cpu-2.svg"), "mine</svg>\n");
}

#[test]
fn an_output_has_the_umasks_permissions_or_keeps_its_own_and_a_link_stays_a_link() {
    let scratch = Scratch::with(&[("p", "main 1"), ("real.folded", "old")]);
    let script =
        "umask 027; chmod 600 real.folded; ln -s real.folded link.folded; $PROFCTL export p -o new.folded -o link.folded
        stat -c %a new.folded real.folded; readlink link.folded; cat real.folded; ls -A | wc -l";
    assert_eq!(scratch.shell(script), "640\n600\nreal.folded\nmain 1\n4\n");
}
