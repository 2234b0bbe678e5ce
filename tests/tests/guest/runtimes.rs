//! Debian's Python and Java on aarch64.

use profiler_tests::runtimes::functions;
use profiler_tests::{Lab, guest, rig};

const SCRIPT: &str = "
export LD_LIBRARY_PATH=/lib/aarch64-linux-gnu:/usr/lib/aarch64-linux-gnu SAMPLER='--sampler bpf'
record python -F 199 -- /usr/bin/python3.11 -S split.py 2000
record java -F 199 -- /usr/lib/jvm/java-17-openjdk-arm64/bin/java -XX:+UseSerialGC -cp . Split 5000
record interpreted -F 199 -- /usr/lib/jvm/java-17-openjdk-arm64/bin/java -XX:+UseSerialGC -Xint -cp . Split 2000
";

#[test]
fn python_and_java_on_aarch64() {
    let lab = Lab::default();
    lab.run(&format!(
        "cp -a {}/runtimes-arm64 root; /usr/lib/jvm/default-java/bin/javac -d . $W/Split.java",
        rig().display()
    ));
    let guest = guest::boot(&lab, "6.1-arm64", "Split.class $W/split.py", SCRIPT);
    for (name, entry) in
        [("python", "Py_BytesMain"), ("java", "call_stub"), ("interpreted", "call_stub")]
    {
        guest.stacks(name).only(|stack| functions(stack).contains(&"spin")).assert_at_least(
            95.0,
            |stack| {
                let is_chain =
                    |middle| functions(stack).ends_with(&["main", "serve", middle, "spin"]);
                ["half", "third", "fifth"].into_iter().any(is_chain)
                    && stack.has(entry)
                    && !stack.is_cut()
            },
        );
    }
}
