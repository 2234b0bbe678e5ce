//! Names are right however a toolchain has split, shared, merged or dropped what describes the code.

use profiler_tests::{Folded, Lab};

use crate::names::is_in_work;

const SCOPES: &str = "-std=c++20 -g -fno-ipa-icf";
const METHODS: [&str; 2] =
    ["(anonymous namespace)::Parser::run", "(anonymous namespace)::Writer::run"];

#[track_caller]
fn assert_methods_are_inlined(stacks: &Folded) {
    let converting = stacks.only(|stack| stack.has("convert"));
    for method in METHODS {
        converting.assert_at_least(20.0, |stack| stack.has(method));
    }
}

#[test]
fn methods_keep_their_class_and_coroutines_their_name() {
    let lab = Lab::default();
    lab.build("scopes.cc", SCOPES);
    let stacks = lab.record("./scopes 400").stacks;
    assert_methods_are_inlined(&stacks);
    stacks.assert_at_least(5.0, |stack| stack.ends_with("net::serve"));
    stacks.assert_at_least(100.0, |stack| !stack.mentions("_ZN"));
}

#[test]
fn a_function_that_the_linker_removed_names_nothing() {
    let lab = Lab::default();
    // It is longer than the way from address 0 to the end of the live code.
    let body = "sink = sink * 3 + 1;".repeat(3000);
    lab.write(
        "dead.c",
        format!("volatile int sink; void removed(void) {{ {body} }} void kept(void) {{ sink++; }}"),
    );
    lab.run("gcc -O2 -g -ffunction-sections -c dead.c");
    for linker in ["bfd", "gold", "lld"] {
        lab.build(
            "brief.c",
            &format!("-fuse-ld={linker} -Wl,--gc-sections,--undefined=kept dead.o"),
        );
        let stacks = lab.record("./brief 100").stacks;
        stacks.assert_at_least(100.0, |stack| !stack.has("removed"));
        stacks.assert_at_least(85.0, is_in_work);
    }
}

#[test]
fn split_dwarf_is_read_and_the_doctor_knows_when_it_is_gone() {
    let lab = Lab::default();
    let verdict = || lab.attempt("profctl doctor scopes").stdout;
    for version in [5, 4] {
        lab.build("scopes.cc", &format!("{SCOPES} -gdwarf-{version} -gsplit-dwarf"));
        assert_methods_are_inlined(&lab.record("./scopes 400").stacks);
    }
    lab.run("dwp -e scopes; mv scopes.dwo old.dwo");
    assert_methods_are_inlined(&lab.record("./scopes 400").stacks);
    assert!(verdict().contains("with files, lines and inlined calls"), "{}", verdict());

    // Those of another build must not be taken.
    lab.build("scopes.cc", &format!("{SCOPES} -gdwarf-4 -gsplit-dwarf -DTIMED"));
    lab.run("mv old.dwo scopes.dwo");
    let stacks = lab.record("./scopes 400").stacks;
    stacks
        .only(|stack| stack.has("convert"))
        .assert_at_least(100.0, |stack| !stack.mentions("::run"));
    assert!(
        verdict().contains("without inlined calls") && verdict().contains(".dwo"),
        "{}",
        verdict()
    );
}

#[test]
fn rusts_split_debug_information_is_read() {
    let lab = Lab::default();
    for kind in ["unpacked", "packed"] {
        lab.run("rm -f *.dwo");
        lab.build("closures.rs", &format!("-g -Csplit-debuginfo={kind}"));
        let stacks = lab.record("./closures 200").stacks;
        stacks.assert_at_least(80.0, |stack| stack.mentions("@closures.rs:"));
    }
}

#[test]
fn debug_and_dwz_files_are_found_in_a_container_that_has_ended() {
    let lab = Lab::default();
    lab.build("scopes.cc", &format!("{SCOPES} -Wl,--build-id=0x7000aa"));
    lab.build_as("sibling", "scopes.cc", &format!("{SCOPES} -DTIMED"));
    lab.run(
        "mkdir -p debug/.build-id/70 debug/.dwz
        dwz -m debug/.dwz/shared.debug -M /usr/lib/debug/.dwz/shared.debug scopes sibling
        objcopy --only-keep-debug scopes debug/.build-id/70/00aa.debug; strip scopes",
    );
    let inside = "mount --bind debug /usr/lib/debug; exec ./scopes 500";
    assert_methods_are_inlined(&lab.record(&format!("unshare --mount sh -ec '{inside}'")).stacks);
}

#[test]
fn merged_code_has_the_name_that_its_caller_meant_or_says_that_it_is_merged() {
    let lab = Lab::default();
    for linker in ["gold", "lld"] {
        let flags = format!("{SCOPES} -ffunction-sections -fuse-ld={linker} -Wl,--icf=all");
        lab.build("scopes.cc", &flags);
        assert_eq!(lab.run("nm scopes | grep add_ | cut -c-16 | uniq | wc -l"), "1\n");
        let stacks = lab.record("./scopes 400").stacks;
        for (caller, call) in [("bill", "bill;add_prices"), ("ship", "ship;add_weights")] {
            stacks
                .only(|stack| stack.has(caller))
                .assert_at_least(97.0, |stack| stack.ends_with(call));
        }
        lab.run("strip --strip-debug scopes");
        let adding = lab
            .record("./scopes 400")
            .stacks
            .only(|stack| stack.mentions("add_prices") || stack.mentions("add_weights"));
        adding.assert_at_least(100.0, |stack| stack.mentions(" [merged]"));
    }
}

#[test]
fn a_program_without_a_build_id_is_told_from_one_of_the_same_size_and_time() {
    let lab = Lab::default();
    lab.build_as("old", "brief.c", "-Wl,--build-id=none -DWORK=work_a");
    lab.build_as("new", "brief.c", "-Wl,--build-id=none -DWORK=work_b");
    lab.run("touch --reference old new");
    let stacks = lab.record("sh -c 'cp -p old app; ./app 400; cp -p new app; ./app 100'").stacks;
    stacks.assert_at_least(10.0, |stack| stack.has("work_b"));
    stacks.assert_at_least(60.0, |stack| !stack.has("work_b"));
}
