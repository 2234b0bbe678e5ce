//! Names the JavaScript function of a frame, whichever tier runs it.

use std::sync::Arc;

use foldhash::HashMap;
use profiler_binary::Arch;
use profiler_binary::unwind::{FrameAddress, Rule};
use profiler_model::reasons::{Guess, Unnamed};
use profiler_model::{Language, Step};

use super::code::Place;
use super::functions::{Functions, Shared};
use super::heap::{Heap, small_integer};
use super::layout::{BYTECODE_ARRAY, BYTECODE_OFFSET, CLOSURE, Layout, MARKER};
use crate::cache::Key;
use crate::context::{Context, MachineFrame};
use crate::function::SourceFrame;
use crate::memory::Memory;
use crate::runtime::{Reader, Unwound};

const BY_FRAME_POINTER: Unwound = Ok((Rule::FrameRecord, Step::Direct));
/// A builtin without a frame has pushed no more words than this.
const MOST_PUSHED: u64 = 16;

pub(super) struct V8Reader {
    layout: Option<Arc<Layout>>,
    bias: u64,
    /// The guards of compiled code that have been read for this horizon, by their addresses.
    guards: HashMap<u64, Option<u64>>,
    horizon: u64,
}

/// What the frame at the frame pointer holds.
#[derive(Clone, Copy, Default)]
struct Slots {
    /// Even for a frame of a stub, and then its type.
    marker: u64,
    /// None for a stub, and if it could not be read.
    function: Option<Shared>,
    /// Only an interpreted frame has these.
    bytecode: u64,
    offset: u64,
    /// Whether `function` was read long after the sample, through a closure that may have moved.
    is_late: bool,
}

struct Visit<'a, 'b> {
    layout: &'a Layout,
    context: &'a mut Context<'b>,
    guards: &'a mut HashMap<u64, Option<u64>>,
    frame: &'a MachineFrame<'a>,
}

impl V8Reader {
    pub(super) fn new(layout: Option<Arc<Layout>>, bias: u64) -> Self {
        Self { layout, bias, guards: HashMap::default(), horizon: 0 }
    }
}

impl Reader for V8Reader {
    fn check(&mut self, memory: &dyn Memory) -> Result<Option<String>, Unnamed> {
        let layout = self.layout.as_ref().ok_or(Unnamed::UnknownVersion)?;
        memory.u32(layout.probe.wrapping_add(self.bias), 0);
        if memory.is_forbidden() { Err(Unnamed::MemoryForbidden) } else { Ok(None) }
    }

    fn visit(
        &mut self,
        context: &mut Context,
        frame: &MachineFrame,
        frames: &mut Vec<SourceFrame>,
    ) -> Option<Unwound> {
        let layout = self.layout.as_deref()?;
        if std::mem::replace(&mut self.horizon, context.horizon) != context.horizon {
            self.guards.clear();
        }
        let mut visit = Visit { layout, context, guards: &mut self.guards, frame };
        let slots = visit.slots().unwrap_or_default();
        if frame.is_builtin {
            return Some(visit.builtin(slots, frames));
        }
        if layout.wasm_markers.contains(&slots.marker) {
            return None;
        }
        visit.compiled(slots, frames)
    }
}

impl Visit<'_, '_> {
    fn functions(&mut self) -> Functions<'_> {
        let heap = Heap { layout: self.layout, memory: self.context.memory };
        Functions { heap, cache: self.context.cache, process: self.context.process }
    }

    fn slots(&mut self) -> Option<Slots> {
        let (fp, sp) = (self.frame.fp?, self.frame.sp);
        // The running function may not have pushed them all yet.
        let is_pushed =
            |offset| self.frame.registers.is_none() || fp.wrapping_add_signed(offset) >= sp;
        let captured = self.context.captured_for(Language::JavaScript).map(|it| it.frames);
        let captured = captured.and_then(|all| {
            all.get(all.binary_search_by_key(&fp, |frame| frame.address).ok()?).copied()
        });
        let stack = self.context.stack;
        let slot = |offset, captured: Option<u64>| {
            let read = || stack.word(fp.wrapping_add_signed(offset));
            captured.or_else(read).filter(|_| is_pushed(offset))
        };
        let marker = slot(MARKER, captured.map(|it| it.mark))?;
        let mut slots = Slots { marker, is_late: captured.is_none(), ..Slots::default() };
        if marker & 1 == 0 || !is_pushed(CLOSURE) {
            return Some(slots);
        }
        slots.bytecode = slot(BYTECODE_ARRAY, captured.map(|it| it.code)).unwrap_or(0);
        slots.offset = slot(BYTECODE_OFFSET, captured.map(|it| it.position)).unwrap_or(1);
        slots.function = match captured {
            Some(it) => {
                (it.function & 1 == 1).then_some(Shared { pointer: it.function, stamp: it.stamp })
            }
            None => slot(CLOSURE, None).and_then(|closure| self.follow(closure)),
        };
        Some(slots)
    }

    fn follow(&mut self, closure: u64) -> Option<Shared> {
        let (layout, functions) = (self.layout, self.functions());
        let (its_type, fields) = functions.heap.object(closure, layout.shared + 8)?;
        layout
            .types
            .closures
            .contains(&its_type)
            .then(|| functions.now_at(fields.word(layout.shared)))
    }

    /// None if the code is gone, or is not that of the function in the frame.
    fn place(&mut self, address: FrameAddress, slots: Slots) -> Option<Arc<Place>> {
        let is_leaf = matches!(address, FrameAddress::Interrupted(_));
        let (process, memory, arch) =
            (self.context.process, self.context.memory, self.context.arch);
        let key = Key { process, address: address.resumes_at(), stamp: is_leaf.into() };
        let fits = |place: &Place| match (place.owner, slots.function) {
            (Some(owner), Some(it)) if !slots.is_late => {
                place.without_frame.is_some() || owner == it.stamp
            }
            _ => true,
        };
        if let Some(place) = self.context.cache.get::<Arc<Place>>(key).cloned() {
            let (address, word) = place.guard;
            let now = self.guards.entry(address).or_insert_with(|| memory.word(address, 0));
            // What the walker has seen in the frame outweighs what lies there by now.
            let is_vouched = !slots.is_late && place.owner.is_some() && slots.function.is_some();
            if fits(&place) && now.map_or(is_vouched || place.owner.is_none(), |now| now == word) {
                return Some(place);
            }
        }
        let place = Arc::new(Place::read(&mut self.functions(), arch, address, slots.function)?);
        let bytes = size_of::<Place>() + size_of_val(&*place.frames);
        self.context.cache.put(key, place.clone(), bytes);
        Some(place).filter(|place| fits(place))
    }

    fn compiled(&mut self, slots: Slots, frames: &mut Vec<SourceFrame>) -> Option<Unwound> {
        if let Some(place) = self.place(self.frame.address, slots) {
            frames.extend_from_slice(&place.frames);
            let step = if place.hides_inlining {
                Step::Guessed(Guess::InlinedCalls)
            } else {
                Step::Direct
            };
            return Some(Ok((place.without_frame.unwrap_or(Rule::FrameRecord), step)));
        }
        if slots.marker & 1 == 0 || self.context.memory.is_forbidden() {
            return None;
        }
        // The code is gone, and the frame still says whose it was.
        let own = slots.function.filter(|_| !slots.is_late).and_then(|it| self.functions().get(it));
        self.context.was_late = true;
        Some(match own {
            Some(known) => {
                frames.push(SourceFrame::new(Language::JavaScript, known.function, 0));
                Ok((Rule::FrameRecord, Step::Guessed(Guess::InlinedCalls)))
            }
            None => {
                frames.push(self.context.unknown(Language::JavaScript));
                BY_FRAME_POINTER
            }
        })
    }

    /// The interpreter is a builtin. So are most helpers of compiled code, which have no frame.
    fn builtin(&mut self, slots: Slots, frames: &mut Vec<SourceFrame>) -> Unwound {
        if slots.marker & 1 == 0 {
            return BY_FRAME_POINTER;
        }
        if let Some(rule) = self.return_into_compiled(slots) {
            return Ok((rule, Step::Bridged));
        }
        let known = slots.function.and_then(|shared| {
            let mut functions = self.functions();
            // A closure that has moved leaves its place to another.
            let is_sure =
                !slots.is_late || functions.bytecode(shared.pointer) == Some(slots.bytecode);
            is_sure.then(|| functions.get(shared))?
        });
        let offset = self.bytecode_offset(slots);
        match known {
            Some(known) => {
                let line = offset.map_or(0, |offset| known.function.lines.at(offset));
                frames.push(SourceFrame::new(Language::JavaScript, known.function, line));
            }
            None if offset.is_some() || !slots.is_late && slots.function.is_some() => {
                frames.push(self.context.unknown(Language::JavaScript));
            }
            None => {}
        }
        BY_FRAME_POINTER
    }

    /// None unless the frame is an interpreted one.
    fn bytecode_offset(&self, slots: Slots) -> Option<u32> {
        // The frame has the offset only as of the last call. Both count from the array's tagged start.
        let [array, offset] = if self.context.arch == Arch::X86_64 { [12, 9] } else { [20, 19] };
        let running = self.frame.registers.filter(|registers| registers[array] == slots.bytecode);
        let running = running.and_then(|registers| u32::try_from(registers[offset]).ok());
        let first = self.layout.bytecodes as u32 - 1;
        let saved = small_integer(slots.offset).filter(|_| slots.bytecode & 1 == 1)?;
        let plausible = running.filter(|&offset| (first..1 << 24).contains(&offset));
        // The entry of a function has the offset -1.
        Some(plausible.unwrap_or(saved).checked_sub(first - 1)?.saturating_sub(1))
    }

    /// For a running builtin that has no frame, and that the frame's compiled code has called.
    fn return_into_compiled(&mut self, slots: Slots) -> Option<Rule> {
        let (arch, stack) = (self.context.arch, self.context.stack);
        let (registers, sp, fp) = (self.frame.registers?, self.frame.sp, self.frame.fp?);
        let pushed = (0..MOST_PUSHED).map(|words| 8 * words).take_while(|bytes| sp + bytes < fp);
        let candidates: Vec<(u64, u64)> = match arch {
            Arch::X86_64 => {
                pushed.map_while(|bytes| Some((bytes, stack.peek(sp + bytes)?))).collect()
            }
            Arch::Aarch64 => vec![(0, registers[30])],
        };
        let (bytes, address) = candidates
            .into_iter()
            .find(|&(_, address)| stack.is_generated(address) == Some(true))?;
        self.place(FrameAddress::Return(address), slots)
            .map(|_| Rule::frameless(arch, bytes as i32))
    }
}
