//! The labels of requests, perf events and allocations.

use profiler_tests::guest::Sections;
use profiler_tests::{Folded, Lab};

/// In the folder of the guest's files.
pub fn build(compiler: &str, go_arch: &str) -> String {
    format!(
        "{compiler} -O2 -pthread -rdynamic $W/spans.c $W/context.c -o own
        {compiler} -O2 -pthread -DLOADS $W/spans.c -o loads
        {compiler} -O2 -shared -fPIC -DBALLAST $W/context.c -o context.so
        GOARCH={go_arch} go build -ldflags='-s -w' $W/labeled.go
        {compiler} -O2 $W/faults.c -o faults
        {compiler} -O2 -x c $W/allocators.cc -o allocators"
    )
}

pub const SCRIPT: &str = r#"
for program in own loads labeled; do mkfifo $program.in; done; exec 5<>own.in 6<>loads.in 7<>labeled.in; : > said
./own 1000 <&5 >> said & pids=$!
./loads 1000 ./context.so <&6 >> said & pids="$pids $!"
./labeled <&7 >> said & pids="$pids $!"
until [ "$(grep -c up said)" = 3 ]; do sleep 0.1; done
: > log; profilerd -F 499 --request-label route --pid $(echo $pids | tr ' ' ,) -o routes.pb.gz 2> log & daemon=$!
until grep -q Recording log || ! kill -0 $daemon; do sleep 0.1; done
echo >&5; echo >&6; echo >&7
until [ "$(grep -c done said)" = 3 ]; do sleep 0.1; done
kill $daemon; wait $daemon; section routes.log; cat log; rm log; kill $pids; wait $pids; exec 5>&- 6>&- 7>&-
section routes; base64 routes.pb.gz
record faults --event page-faults -- ./faults 4
record memory --memory --memory-budget 100% -- ./allocators
section shell
"#;

pub fn check(lab: &Lab, guest: &Sections, has_probes: bool) {
    lab.write("routes", guest.text("routes"));
    lab.run("base64 -d routes > routes.pb.gz");
    let folded = |filter| Folded::parse(&lab.run(&format!("profctl folded routes.pb.gz{filter}")));
    for program in ["own", "loads", "labeled"] {
        let count = |filter| folded(filter).of(program).only(|it| it.mentions("in_cart")).total();
        let (due, found) = (count(""), count("@route=/cart"));
        assert!(due > 10 && found == due, "{program}: {found} of {due}");
    }

    let share = guest.stacks("faults").percent(|stack| stack.has("many"));
    assert!((share - 75.0).abs() < 10.0, "{share}");

    if has_probes {
        let retained = guest.stacks("memory");
        let bytes = |function| retained.only(|stack| stack.has(function)).total();
        let found =
            ["by_malloc", "by_calloc", "by_realloc", "by_posix_memalign", "passing"].map(bytes);
        assert_eq!(found, [50_000, 100_000, 150_000, 250_000, 0]);
    } else {
        assert!(
            guest.text("memory.log").contains("needs Linux 6.10"),
            "{}",
            guest.text("memory.log")
        );
    }
}
