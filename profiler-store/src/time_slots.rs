//! The milliseconds that one destination's profiles have been given, for a server that keeps only
//! one profile of a series for each. They are kept in a file, so that a profile that is sent again,
//! even by another process, has the time that it had before.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use foldhash::HashSet;

/// Then the oldest is forgotten: half a day of the usual windows, in 96 KB.
const MAX_SLOTS: usize = 4096;
const SLOT_BYTES: usize = 24;

struct Slot {
    /// Grows with each reservation, and gives its position in the file, which is a ring.
    sequence: u64,
    owner: u64,
    millisecond: i64,
}

/// The millisecond that `owner` has; else the first free one from `earliest` on, which becomes its
/// own. The caller keeps others away from the file.
pub(crate) fn reserve(path: &Path, owner: u64, earliest: i64) -> io::Result<i64> {
    let mut options = File::options();
    // Root may write in a store that a user made.
    options.read(true).write(true).create(true).mode(0o600).custom_flags(nix::libc::O_NOFOLLOW);
    let file = options.open(path)?;
    let slots = read(&file)?;
    if let Some(own) = slots.iter().find(|slot| slot.owner == owner) {
        return Ok(own.millisecond);
    }
    let taken: HashSet<i64> = slots.iter().map(|slot| slot.millisecond).collect();
    let millisecond = (earliest..).find(|time| !taken.contains(time)).unwrap_or(earliest);
    let sequence = slots.iter().map(|slot| slot.sequence.wrapping_add(1)).max().unwrap_or(0);
    let slot = [sequence.to_le_bytes(), owner.to_le_bytes(), millisecond.to_le_bytes()];
    file.write_all_at(slot.as_flattened(), sequence % MAX_SLOTS as u64 * SLOT_BYTES as u64)?;
    Ok(millisecond)
}

fn read(file: &File) -> io::Result<Vec<Slot>> {
    let mut bytes = Vec::new();
    file.take((MAX_SLOTS * SLOT_BYTES) as u64).read_to_end(&mut bytes)?;
    let (numbers, _) = bytes.as_chunks::<8>();
    let slot = |&[sequence, owner, millisecond]: &[[u8; 8]; 3]| Slot {
        sequence: u64::from_le_bytes(sequence),
        owner: u64::from_le_bytes(owner),
        millisecond: i64::from_le_bytes(millisecond),
    };
    Ok(numbers.as_chunks().0.iter().map(slot).collect())
}

#[test]
fn an_owner_keeps_its_time_and_the_file_stays_small() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("times");
    let reserve = |owner, earliest| reserve(&path, owner, earliest).unwrap();
    assert_eq!([reserve(1, 50), reserve(2, 50), reserve(3, 51), reserve(4, 7)], [50, 51, 52, 7]);
    assert_eq!(reserve(2, 50), 51);
    for owner in 5..4200 {
        reserve(owner, owner as i64 * 100);
    }
    assert_eq!([reserve(4199, 0), reserve(4200, 419_900)], [419_900, 419_901]);
    assert_eq!(path.metadata().unwrap().len(), 96 << 10);
}
