//! Has the captured frames named, and gives each group of them to a call of the evaluator.

use std::ops::Range;

use profiler_common::recipe::{MAX_RUNTIME_FRAMES, WideFrame};
use profiler_model::Language;
use profiler_model::reasons::{Cut, Unnamed};

use super::namer::{List, Namer, Sample};
use crate::context::{Context, MachineFrame, Stack, Walked};
use crate::frame_list::cut_to_whole;
use crate::function::{Function, SourceFrame};
use crate::memory::Memory;
use crate::runtime::{Reader, Unwound};

/// The name of the native frame of an interpreter's generated code.
const COMPILED: &str = "compiled code";

/// All addresses are the process's.
pub(super) struct InterpreterReader {
    pub(super) language: Language,
    pub(super) code: Range<u64>,
    pub(super) evaluator: Range<u64>,
    pub(super) namer: Option<Box<dyn Namer>>,
}

impl InterpreterReader {
    fn outermost_own_frame(&self, native: &[Walked]) -> Option<usize> {
        native.iter().rposition(|frame| self.code.contains(&frame.address.for_lookup()))
    }

    /// The native frames that are to have a function without a name, and the reason.
    fn stand_ins(
        &self,
        is_walked: bool,
        native: &[Walked],
        calls: Vec<usize>,
    ) -> (Vec<usize>, Unnamed) {
        let why = match self.namer {
            None => Unnamed::UnknownVersion,
            Some(_) if is_walked => return (calls, Unnamed::NoThreadState),
            Some(_) => Unnamed::NotWalked,
        };
        let any = self.evaluator.is_empty().then(|| self.outermost_own_frame(native)).flatten();
        (any.map_or(calls, |at| vec![at]), why)
    }

    /// Replaces the number of each frame's group by the index of its native frame.
    fn assign(&self, sample: &Sample, is_native_whole: bool, list: &mut List) {
        let List { frames, groups, calls } = list;
        // Generated code does not store where it is, so the innermost frame tells an earlier place.
        let mut innermost =
            sample.native.iter().take(calls.first().map_or(usize::MAX, |at| at + 1));
        if let Some((_, leaf)) = frames.first_mut()
            && innermost.any(|frame| frame.is_generated)
        {
            leaf.line = 0;
        }
        // The innermost call and the innermost group do not begin or end at the same instant.
        let mut early = 0;
        if sample.is_list_whole && is_native_whole {
            early = groups.saturating_sub(calls.len());
            calls.drain(..calls.len().saturating_sub(*groups));
        }
        let root = self.outermost_own_frame(sample.native).filter(|_| is_native_whole);
        let beyond = root.unwrap_or(sample.native.len()).max(calls.last().copied().unwrap_or(0));
        for (place, _) in frames {
            *place = calls.get(place.saturating_sub(early)).copied().unwrap_or(beyond);
        }
    }
}

impl Reader for InterpreterReader {
    fn check(&mut self, memory: &dyn Memory) -> Result<Option<String>, Unnamed> {
        self.namer.as_ref().ok_or(Unnamed::UnknownVersion)?;
        memory.word(self.code.start, 0).ok_or(Unnamed::MemoryForbidden)?;
        Ok(None)
    }

    fn visit(
        &mut self,
        context: &mut Context,
        frame: &MachineFrame,
        frames: &mut Vec<SourceFrame>,
    ) -> Option<Unwound> {
        let unwound = self.namer.as_ref()?.unwind(context, frame, &self.code)?;
        // The functions that it runs are in the list.
        frames.push(SourceFrame::new(
            self.language,
            context.cache.intern(Function::stub(COMPILED)),
            0,
        ));
        Some(unwound)
    }

    /// Its middle is far from where it sets up its frame and takes it down.
    fn host_of(&self, stack: &dyn Stack, generated: u64) -> Option<u64> {
        let is_hosted = self.namer.as_ref()?.runs_in_evaluator(stack, generated);
        is_hosted.then(|| self.evaluator.start.midpoint(self.evaluator.end))
    }

    fn interleave(
        &mut self,
        context: &mut Context,
        native: &[Walked],
        frames: &mut Vec<(usize, SourceFrame)>,
    ) -> Result<Option<usize>, Cut> {
        // A runtime with one list for the process has it sent for threads that never enter it too.
        if context.is_native_whole && self.outermost_own_frame(native).is_none() {
            return Ok(None);
        }
        let is_call = |&at: &usize| self.evaluator.contains(&native[at].address.for_lookup());
        let mut list =
            List { calls: (0..native.len()).filter(is_call).collect(), ..List::default() };
        let captured = context.captured_for(self.language);
        let wide = captured.and_then(|it| bytemuck::try_cast_slice::<_, WideFrame>(it.frames).ok());
        let (Some(namer), Some([head, wide @ ..])) = (&mut self.namer, wide) else {
            let (places, why) = self.stand_ins(captured.is_some(), native, list.calls);
            frames.extend(places.iter().map(|&at| (at, SourceFrame::unknown(self.language, why))));
            return Ok(None);
        };
        let mut wide = wide;
        let end = cut_to_whole(&mut wide, MAX_RUNTIME_FRAMES - 1, |it| (&it.frame, &it.extra));
        let is_list_whole = end.is_ok();
        let sample = Sample { head, frames: wide, native, is_list_whole };
        namer.name(context, &sample, &mut list);
        self.assign(&sample, context.is_native_whole, &mut list);
        frames.append(&mut list.frames);
        end.map(|()| None)
    }
}
