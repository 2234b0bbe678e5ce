//! Folded stacks, read without the product's own parser.

use std::fmt;

#[derive(Clone, Debug)]
pub struct Stack {
    pub process: String,
    /// The frames from the root on, with suffixes such as `_[k]`.
    pub frames: Vec<String>,
    pub count: u64,
}

#[derive(Clone, Default)]
pub struct Folded(pub Vec<Stack>);

impl Stack {
    pub fn has(&self, frame: &str) -> bool {
        self.frames.iter().any(|it| it == frame || it.strip_suffix("_[i]") == Some(frame))
    }

    pub fn mentions(&self, part: &str) -> bool {
        self.frames.iter().any(|frame| frame.contains(part))
    }

    /// The functions that have a frame of their own in user space, joined by `;`.
    pub fn calls(&self) -> String {
        let own =
            self.frames.iter().filter(|frame| !frame.ends_with("_[k]") && !frame.ends_with("_[i]"));
        own.cloned().collect::<Vec<_>>().join(";")
    }

    /// Whether `calls` ends in these whole frames.
    pub fn ends_with(&self, calls: &str) -> bool {
        format!(";{}", self.calls()).ends_with(&format!(";{calls}"))
    }

    pub fn is_cut(&self) -> bool {
        self.has("[truncated]")
    }
}

impl Folded {
    pub fn parse(text: &str) -> Self {
        let stack = |line: &str| {
            let (frames, count) =
                line.rsplit_once(' ').unwrap_or_else(|| panic!("not a folded line: {line:?}"));
            let mut frames = frames.split(';').map(str::to_owned);
            let count = count.parse().unwrap_or_else(|_| panic!("not a count: {line:?}"));
            Stack { process: frames.next().unwrap(), frames: frames.collect(), count }
        };
        Self(text.lines().map(stack).collect())
    }

    pub fn total(&self) -> u64 {
        self.0.iter().map(|stack| stack.count).sum()
    }

    pub fn only(&self, keep: impl Fn(&Stack) -> bool) -> Self {
        Self(self.0.iter().filter(|stack| keep(stack)).cloned().collect())
    }

    pub fn of(&self, process: &str) -> Self {
        self.only(|stack| stack.process == process)
    }

    pub fn percent(&self, test: impl Fn(&Stack) -> bool) -> f64 {
        100.0 * self.only(test).total() as f64 / self.total() as f64
    }

    /// Fails with the stacks that miss, and also when there are too few samples to tell.
    #[track_caller]
    pub fn assert_at_least(&self, percent: f64, test: impl Fn(&Stack) -> bool) {
        assert!(self.total() >= 40, "only {} samples:\n{self:?}", self.total());
        let found = self.percent(&test);
        eprintln!(
            "{}: {found:.2}% of {}, for {percent}%",
            std::panic::Location::caller(),
            self.total()
        );
        assert!(
            found >= percent,
            "{found:.2}% of {} samples, not {percent}%. The others:\n{:?}",
            self.total(),
            self.only(|it| !test(it))
        );
    }
}

/// Shows only the stacks with the most samples.
impl fmt::Debug for Folded {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut stacks: Vec<_> = self.0.iter().collect();
        stacks.sort_by_key(|stack| std::cmp::Reverse(stack.count));
        stacks.iter().take(8).try_for_each(|stack| {
            writeln!(out, "{} {};{:.900}", stack.count, stack.process, stack.frames.join(";"))
        })
    }
}
