//! What must hold for every version of Ruby, PHP and Perl, beyond what holds for all runtimes.

use crate::Stack;
use crate::runtimes::{Runtime, functions};

/// For each of PHP's two compilers. They need opcache.
pub const PHP_JITS: [&str; 2] = [
    "-d opcache.enable_cli=1 -d opcache.file_update_protection=0 -d opcache.jit_buffer_size=32M -d opcache.jit=tracing",
    "-d opcache.enable_cli=1 -d opcache.file_update_protection=0 -d opcache.jit_buffer_size=32M -d opcache.jit=function",
];

impl Runtime {
    pub fn check_script(&self) {
        self.check_split_attached();
        self.check_callback();
        self.check_churn();
        self.check_kinds();
    }

    /// Each kind of frame has the stack that the workload's comments give, and a wait has its line.
    pub fn check_kinds(&self) {
        let command = self.command("kinds", "");
        let path = command.split_whitespace().last().unwrap();
        let (source, file) =
            (self.lab.run(&format!("cat {path}")), format!("({}", &path[3..]) + ")");
        let expected: Vec<_> = (source.lines().skip(3))
            .filter_map(|line| line.split_once("# => ").or(line.split_once("// => ")))
            .map(|(_, callers)| callers.replace(" @", &format!(" {file}")))
            .collect();
        let callers = |stack: &Stack| {
            let burn = functions(stack).iter().position(|name| name.ends_with("burn"))?;
            Some(stack.frames[..burn].join(";").replace("_[j]", ""))
        };
        let burning = self.record("--off-cpu", &command).only(|stack| callers(stack).is_some());
        burning
            .assert_at_least(97.0, |it| !it.is_cut() && expected.contains(&callers(it).unwrap()));
        for chain in &expected {
            // Each is due 400 samples. This asks that it is seen; `check_chains` judges shares.
            let found = burning.only(|stack| callers(stack).as_ref() == Some(chain)).total();
            assert!(found >= 5, "{found} of {chain} in\n{burning:?}");
        }

        let line = source.lines().position(|line| line.ends_with(" blocks")).unwrap() + 1;
        let waits =
            self.lab.json("top out.pb.gz --kind off-cpu --by line --sort total --focus pause");
        let mut rows =
            waits["rows"].as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap());
        let blocked = rows.find(|name| name.contains("pause"));
        assert!(blocked.is_some_and(|name| name.ends_with(&format!(":{line}"))), "{waits}");
    }

    /// Compiled code has the stacks of the interpreter, and native frames down to the root.
    pub fn check_compiled(&self) {
        self.record("", &self.command("split", "2000"));
        self.check_chains();
        self.check_line("third", "third");
        let all = crate::Folded::parse(&self.lab.run("profctl folded out.pb.gz"));
        let spinning = all.only(|stack| functions(stack).contains(&"spin"));
        spinning.assert_at_least(97.0, |stack| !stack.is_cut() && !stack.mentions("[jit]"));
        // That it has no line shows that it was compiled.
        let rows = &self.lab.json("top out.pb.gz --by line")["rows"];
        let hottest = rows[0]["name"].as_str().unwrap();
        assert!(hottest.contains("spin") && !hottest.ends_with(char::is_numeric), "{hottest}");
    }
}
