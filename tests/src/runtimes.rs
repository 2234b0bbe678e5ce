//! What must hold for every version of every language runtime. The live tests ask it of Debian's,
//! and `cargo xtask test-runtimes` of those from conda-forge.

use std::path::Path;

use crate::{Folded, Lab, Stack, assert_near};

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Python,
    Java,
    JavaScript,
    Ruby,
    Php,
    Perl,
}

/// One runtime, in a lab of its own.
pub struct Runtime {
    pub lab: Lab,
    language: Language,
    /// The path of `python`, `java`, `node` or the like.
    program: String,
    /// They go before the workload's name.
    pub flags: &'static str,
}

const SHARES: [(&str, f64); 3] = [("half", 50.0), ("third", 30.0), ("fifth", 20.0)];

/// The language's functions in a stack, each without its class and its file.
pub fn functions(stack: &Stack) -> Vec<&str> {
    let marked =
        stack.frames.iter().filter_map(|it| it.strip_suffix("_[j]").or(it.strip_suffix("_[i]")));
    marked
        .map(|name| name.split(" (").next().unwrap().rsplit(['.', '#', ':']).next().unwrap())
        .collect()
}

impl Runtime {
    pub fn new(language: Language, program: impl AsRef<Path>) -> Self {
        let (lab, program) = (Lab::default(), program.as_ref().display().to_string());
        if language == Language::Java {
            lab.run(&format!("{program}c -d . $W/Split.java $W/Churn.java $W/Callback.java"));
        }
        Self { lab, language, program, flags: "" }
    }

    /// The line that runs a workload, such as `split`.
    pub fn command(&self, workload: &str, arguments: &str) -> String {
        let program = format!("{} {}", self.program, self.flags);
        match self.language {
            Language::Python => format!("{program} $W/{workload}.py {arguments}"),
            Language::JavaScript => format!("{program} --expose-gc $W/{workload}.js {arguments}"),
            Language::Ruby => format!("{program} $W/{workload}.rb {arguments}"),
            Language::Perl => format!("{program} $W/{workload}.pl {arguments}"),
            // It frees functions only between requests.
            Language::Php if workload == "churn" => {
                format!("{program} --repeat {arguments} $W/churn.php > /dev/null")
            }
            Language::Php => format!("{program} $W/{workload}.php {arguments}"),
            Language::Java => {
                let class = workload[..1].to_uppercase() + &workload[1..];
                format!("{program} -cp . {class} {arguments}")
            }
        }
    }

    pub fn check_everything(&self) {
        self.check_split_as_command();
        self.check_split_attached();
        self.check_callback();
        self.check_churn();
    }

    /// Only the language's frames of the last recording.
    pub fn stacks(&self) -> Folded {
        Folded::parse(&self.lab.run("profctl folded out.pb.gz --frames language"))
    }

    pub fn record(&self, flags: &str, command: &str) -> Folded {
        self.lab.run(&format!("profilerd -F 4999 -o out.pb.gz {flags} -- {command}"));
        self.stacks()
    }

    pub fn check_split_as_command(&self) {
        self.record("", &self.command("split", "2000"));
        self.check_split();
    }

    pub fn check_split_attached(&self) {
        let mut target = self.lab.start(&self.command("split", "2000 wait"));
        target.wait_for("up");
        let daemon =
            self.lab.start_profilerd(&format!("-F 4999 -o out.pb.gz --pid {}", target.pid()));
        target.send_line();
        daemon.wait().expect_success("attached");
        self.check_split();
    }

    /// Judges the last recording, which is one of `split`.
    pub fn check_split(&self) {
        self.check_chains();
        self.check_line("spin", "hot");
        self.check_line("third", "third");
    }

    pub(crate) fn check_chains(&self) {
        let in_program = self
            .stacks()
            .only(|stack| functions(stack).iter().any(|it| ["serve", "spin"].contains(it)));
        let is_chain =
            |stack: &Stack, middle| functions(stack).ends_with(&["main", "serve", middle, "spin"]);
        let is_any_chain = |stack: &Stack| SHARES.iter().any(|(middle, _)| is_chain(stack, middle));
        in_program.assert_at_least(97.0, is_any_chain);
        let exact = in_program.only(is_any_chain);
        for (middle, share) in SHARES {
            // Java and Node run by the clock, so on a shared CPU they get fewer samples.
            let deviation = (share * (100.0 - share) / exact.total() as f64).sqrt();
            let found = exact.percent(|stack| is_chain(stack, middle));
            assert_near(middle, &[found], share, (5.0 * deviation).max(3.0));
        }
    }

    /// The function's costliest line is the one whose comment is this word.
    pub(crate) fn check_line(&self, function: &str, comment: &str) {
        let file = match self.language {
            Language::Python => "split.py",
            Language::Java => "Split.java",
            Language::JavaScript => "split.js",
            Language::Ruby => "split.rb",
            Language::Php => "split.php",
            Language::Perl => "split.pl",
        };
        let line = self.lab.run(&format!("grep -nE '(#|//) {comment}$' $W/{file} | cut -d: -f1"));
        let report = self.lab.json("top out.pb.gz --by line --sort total");
        let mut rows =
            report["rows"].as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap());
        let row = rows.find(|name| name.contains(&format!("{function} ")) && name.contains(':'));
        assert!(row.unwrap().ends_with(&format!("{file}:{}", line.trim())), "{row:?}, not {line}");
    }

    /// The language calls native code, which calls the language.
    pub fn check_callback(&self) {
        let (flags, outer, middle) = match self.language {
            Language::Python => (String::new(), "outer (", "middle"),
            Language::JavaScript => (String::new(), "outer (", "Builtins_JSEntry"),
            Language::Ruby => (String::new(), "#outer (", "qsort_r"),
            Language::Php => (String::new(), "outer (", "zend_call_function"),
            Language::Perl => (String::new(), "::outer", "Util"),
            Language::Java => {
                let headers =
                    format!("$(dirname $(realpath $(command -v {})))/../include", self.program);
                let flags = format!("-DJNI -I{headers} -I{headers}/linux");
                (flags, "Callback$$Lambda.run_", "Java_Callback_middle")
            }
        };
        self.lab.build_as("libcallback.so", "callback.c", &format!("-shared -fPIC {flags}"));
        let stacks = self.lab.record(&self.command("callback", "700")).stacks;
        let in_inner = stacks.only(|stack| functions(stack).contains(&"inner"));
        in_inner.assert_at_least(97.0, |stack| {
            let place = |part: &str| stack.frames.iter().rposition(|frame| frame.contains(part));
            let inner = stack.frames.iter().rposition(|it| {
                ["inner (", ".inner_", "::inner_"].iter().any(|name| it.contains(name))
            });
            // A stripped Node has no names for its builtins.
            let middle = place(middle).or(place("v8::internal::Execution::Call"));
            !stack.is_cut() && place(outer).is_some() && place(outer) < middle && middle < inner
        });
    }

    /// Returns how many samples it took.
    pub fn check_churn(&self) -> u64 {
        self.lab
            .run(&format!("profilerd -F 4999 -o out.pb.gz -- {}", self.command("churn", "2500")));
        assert_eq!(self.lab.attempt("zcat out.pb.gz | grep -ac SECRET").stdout, "0\n");
        let stacks = self.stacks();
        let number = |frame: &str, prefix: &str, digits: usize| -> Option<u64> {
            frame.split_once(prefix)?.1.get(..digits)?.parse().ok()
        };
        let pair = |stack: &Stack| {
            let mut calls = stack.frames.windows(2);
            calls.find_map(|call| number(&call[0], "made_", 7).zip(number(&call[1], "mark_", 1)))
        };
        let is_right = |stack: &Stack| {
            let in_own_file = stack.frames.iter().all(|frame| {
                number(frame, "made_", 7).zip(number(frame, "file_", 7)).is_none_or(|(a, b)| a == b)
            });
            in_own_file && pair(stack).is_none_or(|(made, mark)| made % 7 == mark)
        };
        stacks.assert_at_least(100.0, is_right);
        assert!(stacks.only(|stack| pair(stack).is_some()).total() >= 20, "{stacks:?}");
        stacks.total()
    }
}
