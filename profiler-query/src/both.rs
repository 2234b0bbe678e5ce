//! Works on the two sides of a diff at once.

pub(crate) fn map<T: Send, U: Send>(
    [before, after]: [T; 2],
    work: impl Fn(T) -> U + Sync,
) -> [U; 2] {
    std::thread::scope(|scope| {
        let after = scope.spawn(|| work(after));
        [work(before), after.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))]
    })
}
