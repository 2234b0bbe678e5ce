//! Finds the compiled code around an address, and which functions run there.

use profiler_binary::Arch;
use profiler_binary::unwind::{FrameAddress, Rule};
use profiler_model::Language;

use super::functions::{Functions, Shared};
use super::heap::{Heap, small_integer};
use super::positions::{self, Position};
use crate::function::{Function, SourceFrame, mark_inlined};
use crate::memory::Block;

const PAGE: u64 = 4096;
const ALIGNMENT: u64 = 32;
/// V8 does not compile functions that would be much larger.
const LARGEST_CODE: u64 = 1 << 20;
const DEEPEST_INLINING: usize = 256;
const INLINING_BYTES: usize = 16;

/// What is known of one address in compiled code.
pub(super) struct Place {
    /// From the innermost.
    pub(super) frames: Box<[SourceFrame]>,
    /// The stamp of the function that was compiled. None for a regular expression.
    pub(super) owner: Option<u64>,
    /// The rule while the frame is not yet, or no longer, the function's own.
    pub(super) without_frame: Option<Rule>,
    /// Whether it has inlined functions, and does not say where.
    pub(super) hides_inlining: bool,
    /// The address of a word that changes when the code is replaced, and that word.
    pub(super) guard: (u64, u64),
}

struct Code {
    /// Of its first instruction.
    start: u64,
    fields: Block,
    guard: (u64, u64),
}

impl Code {
    /// Nothing lists V8's code, so the header is searched for, back from the address.
    fn find(heap: Heap, pc: u64) -> Option<Self> {
        let Heap { layout, memory } = heap;
        let mut header = (pc / ALIGNMENT * ALIGNMENT).checked_sub(layout.code.header)?;
        while pc - header < LARGEST_CODE {
            let start = header / PAGE * PAGE;
            let page = memory.block(start, header + 8 - start)?;
            while header >= start {
                if heap.type_of_map(page.word(header - start)) == Some(layout.types.instructions) {
                    return Self::at(heap, header, pc);
                }
                header = header.checked_sub(ALIGNMENT)?;
            }
        }
        None
    }

    fn at(heap: Heap, header: u64, pc: u64) -> Option<Self> {
        let (types, own) = (&heap.layout.types, &heap.layout.code);
        let is_one_object = types.instructions == types.code;
        let guard = header + if is_one_object { own.positions } else { 8 };
        let guard = (guard, heap.memory.word(guard, 0)?);
        let code = if is_one_object { header + 1 } else { guard.1 };
        let fields = heap.of_type(code, types.code, own.size + 8)?;
        let start = header + own.header;
        (pc - start < fields.u32(own.size).into()).then_some(Self { start, fields, guard })
    }
}

impl Place {
    /// `in_frame` is the function that the frame at the frame pointer holds. None if the code is
    /// gone, or if it is baseline code of another function.
    pub(super) fn read(
        functions: &mut Functions,
        arch: Arch,
        address: FrameAddress,
        in_frame: Option<Shared>,
    ) -> Option<Self> {
        let (heap, layout) = (functions.heap, functions.heap.layout);
        let code = Code::find(heap, address.for_lookup())?;
        let offset = address.for_lookup() - code.start;
        let data = code.fields.word(layout.code.data);
        let table = heap.bytes(code.fields.word(layout.code.positions)).unwrap_or_default();
        let mut place = Self {
            frames: Box::default(),
            owner: None,
            without_frame: None,
            hides_inlining: false,
            guard: code.guard,
        };
        let bytecode = heap.of_type(data, layout.types.bytecode_array, 16);
        if let FrameAddress::Interrupted(pc) = address {
            place.without_frame = without_frame(heap, arch, code.start, pc, bytecode.is_some());
        }
        if let Some(head) = bytecode {
            let own = in_frame.filter(|it| functions.bytecode(it.pointer) == Some(data));
            let Some(own) = own else { return place.without_frame.is_some().then_some(place) };
            let bytecodes = heap.contents(data, &head, layout.bytecodes)?;
            let function = functions.get(own)?.function;
            let at = positions::bytecode_at(&table, &bytecodes, &layout.bytecode_sizes, offset);
            let line = at.map_or(0, |at| function.lines.at(at));
            place.frames = [SourceFrame::new(Language::JavaScript, function, line)].into();
            place.owner = Some(own.stamp);
        } else if let Some(own) = heap.element(data, layout.code.function) {
            let entries = positions::entries(&table, layout.positions_have_flags);
            let position = entries.take_while(|&(at, _)| u64::from(at) <= offset).last();
            let position = position.map(|(_, it)| it).filter(|_| place.without_frame.is_none());
            let inlined = small_integer(heap.element(data, layout.code.inlined_count)?)?;
            place.hides_inlining = table.is_empty() && inlined > 0 && place.without_frame.is_none();
            place.name_optimized(functions, data, own, position)?;
        } else {
            let name = "<regular expression>".to_owned();
            let function = functions.cache.intern(Function { name, ..Function::default() });
            place.frames = [SourceFrame::new(Language::JavaScript, function, 0)].into();
        }
        (heap.memory.word(code.guard.0, 0)? == code.guard.1).then_some(place)
    }

    fn name_optimized(
        &mut self,
        functions: &mut Functions,
        data: u64,
        mut own: u64,
        mut position: Option<Position>,
    ) -> Option<()> {
        let (heap, layout) = (functions.heap, functions.heap.layout);
        if heap.type_of(own)? != layout.types.shared {
            own = heap.field(own, 8)?;
        }
        let own = functions.now_at(own);
        let mut frames = Vec::new();
        let mut add = |functions: &mut Functions, shared, position: Option<Position>| {
            let known = functions.get(shared)?;
            let line = functions.line(&known, position.and_then(Position::offset));
            frames.push(SourceFrame::new(Language::JavaScript, known.function, line));
            (frames.len() <= DEEPEST_INLINING).then_some(())
        };
        let mut inlinings = None;
        while let Some(number) = position.and_then(Position::inlining) {
            if inlinings.is_none() {
                inlinings = heap.bytes(heap.element(data, layout.code.inlinings)?);
            }
            // Each has the position of the call, and the callee's place among the literals.
            let call = Block(inlinings.as_ref()?.chunks(INLINING_BYTES).nth(number)?.to_vec());
            let callee = match call.u32(8) {
                u32::MAX => own,
                index => {
                    let literals = heap.element(data, layout.code.literals)?;
                    functions.now_at(heap.element(literals, index.into())? & !2)
                }
            };
            add(functions, callee, position)?;
            position = Some(Position(call.word(0)));
        }
        add(functions, own, position)?;
        mark_inlined(&mut frames);
        (self.frames, self.owner) = (frames.into(), Some(own.stamp));
        Some(())
    }
}

/// The rule for an instruction before the frame is built, or after it is removed.
fn without_frame(heap: Heap, arch: Arch, start: u64, pc: u64, is_baseline: bool) -> Option<Rule> {
    const LONGEST_CHECKS: u64 = 64;
    /// Baseline code loads two registers, and then calls a builtin that builds its frame.
    const BASELINE_ENTRY: u64 = 20;
    let find = |code: &[u8], instructions: &[u8]| memchr::memmem::find(code, instructions);
    let offset = pc - start;
    let first = heap.memory.bytes(start, LONGEST_CHECKS).filter(|_| offset < LONGEST_CHECKS);
    let before = heap.memory.bytes(pc - 32, 32)?;
    match arch {
        Arch::X86_64 => {
            // push %rbp; mov %rsp, %rbp
            let push = first.and_then(|code| find(&code, &[0x55, 0x48, 0x89, 0xe5]));
            match push.map(|push| offset as i64 - push as i64) {
                _ if is_baseline && offset < BASELINE_ENTRY => {
                    return Some(Rule::frameless(arch, 0));
                }
                Some(..=0) => return Some(Rule::frameless(arch, 0)),
                Some(1) => return Some(Rule::frameless(arch, 8)),
                _ => {}
            }
            // mov %rbp, %rsp; pop %rbp. Then the arguments are counted, and the function returns.
            let left = memchr::memmem::rfind(&before, &[0x48, 0x8b, 0xe5, 0x5d])?;
            let has_returned = before[left + 4..].iter().any(|byte| matches!(byte, 0xc2 | 0xc3));
            (!has_returned).then(|| Rule::frameless(arch, 0))
        }
        Arch::Aarch64 => {
            const PUSH: [u8; 4] = 0xa9bf_7bfd_u32.to_le_bytes();
            const POP: [u8; 4] = 0xa8c1_7bfd_u32.to_le_bytes();
            const RETURN: [u8; 4] = 0xd65f_03c0_u32.to_le_bytes();
            match first.and_then(|code| find(&code, &PUSH)).map(|push| offset as i64 - push as i64)
            {
                _ if is_baseline && offset < BASELINE_ENTRY => {
                    return Some(Rule::frameless(arch, 0));
                }
                Some(..=0) => return Some(Rule::frameless(arch, 0)),
                Some(4) => return Some(Rule::frameless(arch, 16)),
                _ => {}
            }
            let since = &before[memchr::memmem::rfind(&before, &POP)?..];
            find(since, &RETURN).is_none().then(|| Rule::frameless(arch, 0))
        }
    }
}
