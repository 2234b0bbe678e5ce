//! Tells whether the walker has followed a list of frames to its end.

use foldhash::HashSet;
use profiler_common::recipe::RuntimeFrame;
use profiler_model::reasons::Cut;

/// Drops the frames from where the list loops or could not be read, and says why it is not whole.
/// The walker takes no more than `most`. `parts` gives a frame with its extra words.
pub(crate) fn cut_to_whole<T>(
    frames: &mut &[T],
    most: usize,
    parts: impl Fn(&T) -> (&RuntimeFrame, &[u64]),
) -> Result<(), Cut> {
    let all = *frames;
    let is_unread = |(frame, extra): (&RuntimeFrame, &[u64])| {
        [frame.function, frame.position, frame.mark].iter().chain(extra).all(|&word| word == 0)
    };
    let broken_at = match all.iter().map(&parts).position(is_unread) {
        Some(unread) => unread,
        None if all.len() < most => return Ok(()),
        None => {
            let mut met = HashSet::default();
            all.iter().position(|it| !met.insert(parts(it).0.address)).ok_or(Cut::TooDeep)?
        }
    };
    *frames = &all[..broken_at];
    Err(Cut::BrokenFrameList)
}
