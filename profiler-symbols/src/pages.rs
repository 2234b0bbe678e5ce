//! Keeps the symbolizer child from holding the pages of the files that it has mapped. They stay in
//! the page cache, from which the kernel can take them without our help.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::time::{Duration, Instant};

/// In pages of 4 KiB, this is 8 MiB.
const MOST_PAGES: u64 = 2048;
/// Few megabytes can be faulted in within this time.
const BETWEEN_CHECKS: Duration = Duration::from_micros(500);

struct Pages {
    maps: File,
    statm: File,
    /// The program and its libraries. Their relocated pages would be lost.
    own: Vec<Range<u64>>,
    /// How many pages of files were resident after the last release.
    at_rest: u64,
    checked_at: Instant,
}

thread_local! {
    static PAGES: RefCell<Option<Pages>> = const { RefCell::new(None) };
}

/// Makes [`limit`] work in this process, which must not load a library afterwards.
#[cfg(target_os = "linux")]
pub(crate) fn start_limiting() -> io::Result<()> {
    let (maps, statm) = (File::open("/proc/self/maps")?, File::open("/proc/self/statm")?);
    let (own, at_rest) = (read_only_files(&maps)?, resident_in_files(&statm).unwrap_or(0));
    PAGES.set(Some(Pages { maps, statm, own, at_rest, checked_at: Instant::now() }));
    Ok(())
}

/// Lets go of the pages if they have become many. It is cheap enough for any loop over a file.
pub(crate) fn limit() {
    PAGES.with_borrow_mut(|pages| {
        let pages = pages.as_mut().filter(|it| it.checked_at.elapsed() >= BETWEEN_CHECKS)?;
        if resident_in_files(&pages.statm)? > pages.at_rest + MOST_PAGES {
            let mapped = read_only_files(&pages.maps).ok()?;
            let is_own = |it: &Range<u64>| pages.own.iter().any(|own| own.contains(&it.start));
            mapped.into_iter().filter(|it| !is_own(it)).for_each(release);
            pages.at_rest = resident_in_files(&pages.statm)?;
        }
        pages.checked_at = Instant::now();
        Some(())
    });
}

fn release(Range { start, end }: Range<u64>) {
    // SAFETY: the mapping is of a file and was never written to, so it reads the same afterwards.
    unsafe { libc::madvise(start as *mut _, (end - start) as usize, libc::MADV_DONTNEED) };
}

fn read_only_files(maps: &File) -> io::Result<Vec<Range<u64>>> {
    Ok(profiler_binary::maps::read_only(&reread(maps)?).map(|it| it.addresses).collect())
}

fn resident_in_files(statm: &File) -> Option<u64> {
    str::from_utf8(&reread(statm).ok()?).ok()?.split(' ').nth(2)?.parse().ok()
}

fn reread(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4096);
    file.rewind()?;
    file.take(u64::MAX).read_to_end(&mut bytes)?;
    Ok(bytes)
}
