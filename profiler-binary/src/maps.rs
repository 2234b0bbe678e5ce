//! Where a process has code, as `/proc/PID/maps` lists it. Paths there are bytes, not always text.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping<'a> {
    pub addresses: Range<u64>,
    pub offset: u64,
    /// The major and minor number of its file system.
    pub device: (u32, u32),
    pub inode: u64,
    /// A file, a name such as `[vdso]`, or nothing.
    pub path: &'a Path,
}

/// The executable mappings in the text of a `maps` file. Code that a program has moved onto huge
/// pages is listed as the part of its file that it replaces.
pub fn executable(maps: &[u8]) -> impl Iterator<Item = Mapping<'_>> {
    let mut lines = maps.split(|&byte| byte == b'\n').filter_map(parse).peekable();
    let mut before = None;
    let all = std::iter::from_fn(move || {
        let line = lines.next()?;
        let moved = before.as_ref().zip(lines.peek()).and_then(|(a, b)| moved_code(a, &line, b));
        before = Some(line.clone());
        Some(line.is_code.then(|| moved.unwrap_or(line.mapping)))
    });
    all.flatten()
}

/// Every mapping in such a text.
pub fn all(maps: &[u8]) -> impl Iterator<Item = Mapping<'_>> {
    maps.split(|&byte| byte == b'\n').filter_map(parse).map(|line| line.mapping)
}

/// Those of files that can be neither written nor run.
pub fn read_only(maps: &[u8]) -> impl Iterator<Item = Mapping<'_>> {
    let lines = maps.split(|&byte| byte == b'\n').filter_map(parse);
    lines.filter(|line| line.is_read_only && line.mapping.inode != 0).map(|line| line.mapping)
}

#[derive(Clone)]
struct Line<'a> {
    mapping: Mapping<'a>,
    is_code: bool,
    is_read_only: bool,
}

/// Anonymous memory that fills a hole in one file's mappings.
fn moved_code<'a>(before: &Line<'a>, line: &Line<'a>, after: &Line<'a>) -> Option<Mapping<'a>> {
    let [first, own, last] = [&before.mapping, &line.mapping, &after.mapping];
    let is_anonymous =
        own.inode == 0 || own.path.as_os_str().as_bytes().starts_with(b"/anon_hugepage");
    let fills_hole = first.inode != 0
        && (first.device, first.inode) == (last.device, last.inode)
        && (first.addresses.end..last.addresses.start) == own.addresses;
    let offset_by =
        |it: &Mapping| it.offset.wrapping_add(own.addresses.start.wrapping_sub(it.addresses.start));
    // Each segment may lie at another distance from its place in the file.
    let offset = match (before.is_code, after.is_code) {
        _ if !is_anonymous || !fills_hole => return None,
        (true, _) => offset_by(first),
        (_, true) => offset_by(last),
        _ => Some(offset_by(first)).filter(|&offset| offset == offset_by(last))?,
    };
    Some(Mapping { addresses: own.addresses.clone(), offset, ..first.clone() })
}

/// The path that a file had, from how the kernel shows it.
pub fn path(shown: &[u8]) -> &Path {
    OsStr::from_bytes(shown.strip_suffix(b" (deleted)").unwrap_or(shown)).as_ref()
}

fn parse(line: &[u8]) -> Option<Line<'_>> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut text = || std::str::from_utf8(fields.next()?).ok();
    let (range, permissions, offset, device, inode) = (text()?, text()?, text()?, text()?, text()?);
    let (start, end) = range.split_once('-')?;
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let (major, minor) = device.split_once(':')?;
    let mapping = Mapping {
        addresses: hex(start)?..hex(end)?,
        offset: hex(offset)?,
        device: (hex(major)? as u32, hex(minor)? as u32),
        inode: inode.parse().ok()?,
        path: path(fields.next().unwrap_or_default().trim_ascii_start()),
    };
    let (is_code, is_read_only) = (permissions.contains('x'), permissions.starts_with("r--"));
    Some(Line { mapping, is_code, is_read_only })
}

#[test]
fn code_is_listed_with_its_path_whatever_that_holds() {
    let maps = b"00400000-00401000 r--p 00000000 fe:00 12      /opt/my app\n\
        00401000-00402000 r-xp 00001000 fe:00 12      /opt/my app (deleted)\n\
        7f12a000-7f12c000 rwxp 00000000 00:00 0 \n";
    let expected = [
        Mapping {
            addresses: 0x401000..0x402000,
            offset: 0x1000,
            device: (0xfe, 0),
            inode: 12,
            path: Path::new("/opt/my app"),
        },
        Mapping {
            addresses: 0x7f12a000..0x7f12c000,
            offset: 0,
            device: (0, 0),
            inode: 0,
            path: Path::new(""),
        },
    ];
    assert_eq!(executable(maps).collect::<Vec<_>>(), expected);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    const LINES: &str = "((0|1000|2000|f{16,17})-(1000|2000|f{16}) r-[x-]p (0|f{16}) [0f]{1,9}:0 [01] \
        ( /a| /anon_hugepage| \\(deleted\\))?\n|.){0,8}";

    proptest! {
        #![proptest_config(Config { cases: 256, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn fuzz_code_is_among_the_mappings(text in LINES) {
            let all = Vec::from_iter(super::all(text.as_bytes()).map(|it| it.addresses));
            prop_assert!(super::executable(text.as_bytes()).all(|it| all.contains(&it.addresses)));
        }
    }
}
