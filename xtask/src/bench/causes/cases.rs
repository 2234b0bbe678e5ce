//! The regressions that are planted in real software, and where each enters.

pub(super) struct Program {
    /// As `serve.sh` knows it.
    pub(super) name: &'static str,
    /// Requests a second, which take about a quarter of a core.
    pub(super) rate: u32,
    pub(super) cases: [Case; 2],
}

pub(super) struct Case {
    pub(super) variant: &'static str,
    pub(super) shape: &'static str,
    /// For each cause, the function that was changed. Where a setting was, those that it switches to.
    pub(super) causes: &'static [&'static [&'static str]],
}

const fn case(
    variant: &'static str,
    shape: &'static str,
    causes: &'static [&'static [&'static str]],
) -> Case {
    Case { variant, shape, causes }
}

const NEW_CALLER: &str = "a new caller of a library";
const LEAF: &str = "a slower leaf";
const HELPER: &str = "a slower shared helper";
const CACHE: &str = "a lost cache";
const MORE_CALLS: &str = "more calls";
const TWO: &str = "two causes";

pub(super) const PROGRAMS: [Program; 7] = [
    Program {
        name: "flask",
        rate: 110,
        cases: [
            case("rows", NEW_CALLER, &[&["order_row"]]),
            case("cache", CACHE, &[&["_compile_w_cache", "_compiler"]]),
        ],
    },
    Program {
        name: "redis",
        rate: 150,
        cases: [
            case("listpack", HELPER, &[&["lpFind"]]),
            case("sorted", MORE_CALLS, &[&["zzlFirstInRange", "zcountCommand"]]),
        ],
    },
    Program {
        name: "jackson",
        rate: 90,
        cases: [case("mapper", CACHE, &[&["reply"]]), case("checks", MORE_CALLS, &[&["validate"]])],
    },
    Program {
        name: "gofmt",
        rate: 65,
        cases: [
            case("helper", HELPER, &[&["searchInts"]]),
            case("caller", NEW_CALLER, &[&["parseIdent"]]),
        ],
    },
    Program {
        name: "postgres",
        rate: 190,
        cases: [
            case("index", MORE_CALLS, &[&["ExecSeqScan", "ExecScan", "SeqNext"]]),
            case("plans", CACHE, &[&["GetCachedPlan", "BuildCachedPlan"]]),
        ],
    },
    Program {
        name: "typescript",
        rate: 45,
        cases: [
            case("leaf", LEAF, &[&["isIdentifierPart"]]),
            case("two", TWO, &[&["computeLineStarts"], &["bindSourceFile"]]),
        ],
    },
    Program {
        name: "logs",
        rate: 120,
        cases: [
            case("compile", CACHE, &[&["redact"]]),
            case("two", TWO, &[&["count_errors"], &["encode"]]),
        ],
    },
];

impl Case {
    /// Whether `function` is one of the causes, however a tool spells its class, module and file.
    pub(super) fn is_cause(&self, function: &str) -> bool {
        let qualified = function.split(" (").next().unwrap_or(function);
        let bare = qualified.rsplit(['.', ':']).next().unwrap_or(qualified);
        self.causes.iter().any(|names| names.contains(&bare))
    }
}

/// The names of the regressions in a report, the first first.
pub(super) fn regressions(diff: &serde_json::Value) -> Vec<String> {
    let rows = diff["rows"].as_array().into_iter().flatten();
    let slower = rows.filter(|row| row["verdict"] == "slower");
    slower.filter_map(|row| Some(row["name"].as_str()?.to_owned())).collect()
}
