//! The labels and spans of requests, by each way in which programs publish them.

use profiler_tests::{Folded, Lab};

/// Each with its function, the byte of its trace's ID, and its route.
const SPANS: [(&str, &str, &str); 2] = [("in_cart", "a0", "/cart"), ("in_search", "B0", "/search")];
const OUTSIDE: [&str; 3] = ["while_invalid", "in_damaged", "between_spans"];

fn folded(lab: &Lab, source: &str) -> Folded {
    Folded::parse(&lab.run(&format!("profctl folded {source}")))
}

fn check_spans(lab: &Lab, command: &str) {
    lab.record_between_lines("-F 1999 --request-label route --name s", command);
    let all = folded(lab, "s");
    for (own, id, route) in SPANS {
        for filter in [format!("trace_id={}", id.repeat(16)), format!("route={route}")] {
            let selected = folded(lab, &format!("s@{filter}"));
            let count = |stacks: &Folded, name| stacks.only(|stack| stack.has(name)).total();
            let (found, due) = (count(&selected, own), count(&all, own));
            assert!(
                due > 20 && found * 100 >= due * 99,
                "{command}: {found} of {due} for {filter}"
            );
            let others = SPANS.iter().map(|it| it.0).filter(|&it| it != own).chain(OUTSIDE);
            others.for_each(|other| assert_eq!(count(&selected, other), 0, "{command}: {other}"));
        }
    }
}

#[test]
fn each_sample_has_its_span_wherever_the_variable_lies() {
    let lab = Lab::default();
    lab.run("gcc -O2 -pthread -rdynamic $W/spans.c $W/context.c -o own");
    check_spans(&lab, "./own 120");
    lab.build_as("loads", "spans.c", "-DLOADS");
    let descriptors = if cfg!(target_arch = "x86_64") { "-mtls-dialect=gnu2" } else { "" };
    let far_descriptors = format!("{descriptors} -DBALLAST");
    for flags in ["", "-ftls-model=initial-exec", descriptors, &far_descriptors] {
        lab.build_as("context.so", "context.c", &format!("-shared -fPIC {flags}"));
        check_spans(&lab, "./loads 120 ./context.so");
    }
    lab.run("musl-gcc -O2 -DLOADS $W/spans.c -o musl; musl-gcc -O2 -shared -fPIC $W/context.c -o context.so");
    check_spans(&lab, "./musl 120 ./context.so");
}

#[test]
fn only_named_keys_are_stored_their_values_are_capped_and_the_rest_is_counted() {
    let lab = Lab::default();
    lab.run("gcc -O2 -pthread -rdynamic $W/spans.c $W/context.c -o spans");
    lab.run("sleep 1 | profilerd -F 1999 --off-cpu --name plain -- ./spans 200");
    assert!(
        !lab.run("profctl export plain -o plain.pb.gz; zcat plain.pb.gz | strings")
            .contains("secret")
    );
    let traces = lab.json("top plain --by trace_id");
    assert_eq!(traces["rows"][0]["name"], "a0".repeat(16), "{traces:#}");
    let waits = folded(&lab, &format!("plain@span_id={} --kind off-cpu", "a1".repeat(8)));
    assert!(waits.only(|stack| stack.has("sleep_in_cart")).total() > 0);

    let said = lab.record_between_lines("-F 2999 --request-label user --name users", "./spans 300");
    assert!(said.contains("Labels are missing"), "{said}");
    let report = lab.json("top users --by user --all");
    let names = report["rows"].as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap());
    let (users, others): (Vec<_>, Vec<_>) = names.partition(|name| name.starts_with("secret"));
    assert!(users.len() == 256 && others.contains(&"[other]"), "{} and {others:?}", users.len());
}

#[test]
fn debians_go_has_its_routes() {
    profiler_tests::go::check_routes("go", "-ldflags='-s -w'");
    profiler_tests::go::check_routes("go", "-buildmode=pie -ldflags=-linkmode=external");
}
