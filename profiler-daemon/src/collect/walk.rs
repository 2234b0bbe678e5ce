//! The walk over the user frames of one sample, which gives each frame its site in the window.

use profiler_binary::unwind::{FrameAddress, Rule};
use profiler_common::chain_end;
use profiler_model::Step;
use profiler_model::reasons::{Cut, Guess};

use super::generated::Generated;
use super::process::Process;
use super::unwind::{self, StackReader};
use super::unwind_rules::{self, UnwindRules};
use super::window::{Code, CodeAddress, Unwinding, Window};
use crate::capture::{HOST_ARCH, Sample, UserState};
use crate::system::clock::SECOND;
use crate::system::host::Host;
use crate::system::mailbox::Client;
use crate::track::{Backing, Binary, CodeId, Mapping, Watcher};

/// A binary whose file system did not answer is tried again after this.
const PAUSE_AFTER_STALL: u64 = 5 * SECOND;

pub(super) struct Walk<'a> {
    pub(super) host: &'static dyn Host,
    pub(super) sample: &'a Sample<'a>,
    pub(super) horizon: u64,
    pub(super) process: &'a mut Process,
    pub(super) window: &'a mut Window,
    pub(super) watcher: &'a Client<Watcher>,
    pub(super) rules: &'a mut UnwindRules,
    pub(super) stack: &'a mut Vec<u32>,
    pub(super) calm_since: &'a mut u64,
    pub(super) has_met_probe: bool,
}

/// What a walk does with each frame.
pub(super) trait Visitor {
    /// Adds the frame to the stack and returns its rule, if there is code at its address.
    /// `frame_pointer` gives that register's value in the frame.
    fn visit(
        &mut self,
        walk: &mut Walk,
        frame: FrameAddress,
        sp: u64,
        frame_pointer: impl FnOnce() -> Option<u64>,
    ) -> Option<Rule>;

    /// Called after the last frame. Returns the size of the stack copy that its own reads wanted.
    fn finish(&mut self, _walk: &mut Walk, _is_whole: bool) -> u64 {
        0
    }
}

/// For a process without a language runtime.
pub(super) struct NativeOnly;

impl Visitor for NativeOnly {
    #[inline]
    fn visit(
        &mut self,
        walk: &mut Walk,
        frame: FrameAddress,
        _sp: u64,
        _frame_pointer: impl FnOnce() -> Option<u64>,
    ) -> Option<Rule> {
        walk.add(frame).map(|unwinding| unwinding.rule)
    }
}

impl Walk<'_> {
    pub(super) fn run(&mut self, user: &UserState, visitor: &mut impl Visitor) -> Result<(), Cut> {
        if self.process.mappings.find(user.registers.pc).is_none() {
            // The address is real even so, unlike a return address that points nowhere.
            let site =
                CodeAddress { code: CodeId::UNMAPPED, address: FrameAddress::Interrupted(0) };
            self.stack
                .push(self.window.site(site, |_| Unwinding::new(Rule::Missing, Step::Direct)));
            Err(Cut::Unmapped)
        } else if user.is_32_bit {
            self.add(FrameAddress::Interrupted(user.registers.pc));
            Err(Cut::Compat32)
        } else {
            let end = match self.rules.are_followed {
                true => self.follow_rules(user, visitor),
                false => self.follow_chain(user, visitor),
            };
            if self.has_met_probe { Err(Cut::Probed) } else { end }
        }
    }

    fn follow_rules(&mut self, user: &UserState, visitor: &mut impl Visitor) -> Result<(), Cut> {
        let mut reader = StackReader::new(&user.memory);
        let (mut inferred, mut is_refuted) = (None, false);
        let end = unwind::unwind(HOST_ARCH, &user.registers, &mut reader, |frame, walker| {
            if inferred.is_some_and(|callee| !self.can_call(frame, callee)) {
                is_refuted = true;
                return None;
            }
            let rule =
                visitor.visit(self, frame, walker.stack_pointer(), || walker.frame_pointer());
            inferred = matches!(rule, Some(Rule::Inferred(_))).then_some(frame);
            rule
        });
        let end = if is_refuted { Err(Cut::NoUnwindRule) } else { end };
        let is_stalled = self.stack.last().is_some_and(|&it| self.window.unwinding(it).is_stalled);
        let mut needs = reader.needs(end.is_ok());
        needs.top_bytes = needs.top_bytes.max(visitor.finish(self, end.is_ok()));
        let (pid, copied) = (self.sample.who.pid, user.memory.top.bytes.len());
        if let Some(plan) = self.process.budget.observe(needs, copied) {
            tracing::debug!("process {pid} now sends up to {} bytes of its stack", plan.bytes);
            self.watcher.tell(move |watcher| watcher.set_copy_plan(pid, plan));
            if needs.top_bytes > copied as u64 || needs.has_other_stack {
                *self.calm_since = self.sample.time;
            }
        }
        end.map_err(|cut| if is_stalled { Cut::BinaryStalled } else { cut })
    }

    /// Whether the return address follows a call that can lead to `callee`.
    #[inline(never)]
    fn can_call(&mut self, caller: FrameAddress, callee: FrameAddress) -> bool {
        let mappings = &self.process.mappings;
        let Some(mapping) = mappings.find(caller.for_lookup()) else { return false };
        // The bytes of generated code are not at hand.
        let Backing::Binary(binary) = &mapping.backing else { return true };
        let in_same_binary = mappings.find(callee.for_lookup()).filter(
            |other| matches!(&other.backing, Backing::Binary(other) if other.id == binary.id),
        );
        let callee = in_same_binary.map(|mapping| mapping.offset_of(callee.for_lookup()));
        let address = caller.moved_to(mapping.offset_of(caller.for_lookup()));
        let open = || unwind_rules::open(self.watcher, self.sample.who.tid, mapping, binary);
        self.rules.can_call(CodeAddress { code: binary.id, address }, binary, open, callee)
    }

    fn follow_chain(&mut self, user: &UserState, visitor: &mut impl Visitor) -> Result<(), Cut> {
        let mut sp = user.registers.by_number[usize::from(HOST_ARCH.stack_pointer().0)];
        let mut records = user.memory.chain.iter().map(|record| record.address);
        let last_rule = unwind::follow_chain(HOST_ARCH, user.registers.pc, &user.memory, |frame| {
            let record = records.next();
            let rule = visitor.visit(self, frame, sp, || record);
            sp = record.map_or(sp, |record| record.wrapping_add(16));
            rule
        });
        visitor.finish(self, false);
        // The C library starts a thread with a zero frame pointer, and keeps none itself.
        let is_started_by_libc = || {
            let last = user.memory.chain.last();
            let mapping = last.and_then(|last| self.process.mappings.find(last.return_address));
            matches!(mapping, Some(Mapping { backing: Backing::Binary(binary), .. }) if is_libc(binary))
        };
        match user.chain_end {
            _ if matches!(last_rule, Some(Rule::Outermost | Rule::FiberEntry)) => Ok(()),
            _ if last_rule == Some(Rule::GoGrowth) => Err(Cut::StackGrowth),
            chain_end::ZERO if is_started_by_libc() => Ok(()),
            chain_end::TOO_DEEP => Err(Cut::TooDeep),
            _ => Err(Cut::StackCopyShort),
        }
    }

    /// Adds a frame of machine code to the stack, if there is code at its address.
    #[inline]
    pub(super) fn add(&mut self, frame: FrameAddress) -> Option<&Unwinding> {
        let recent = self.window.recent.get(self.process.mappings.version, frame);
        let site = recent.or_else(|| self.locate(frame))?;
        self.stack.push(site);
        Some(self.window.unwinding(site))
    }

    /// None if there is no code at its address.
    #[inline]
    pub(super) fn is_generated(&self, frame: FrameAddress) -> Option<bool> {
        let mappings = &self.process.mappings;
        // Only the sites of binaries are kept there.
        if self.window.recent.get(mappings.version, frame).is_some() {
            return Some(false);
        }
        let mapping = || mappings.find(frame.for_lookup());
        Some(!self.is_in_probe(frame) && matches!(mapping()?.backing, Backing::Generated))
    }

    /// A return address that a probe has replaced is the first byte of the kernel's page, so no call
    /// lies before it.
    fn is_in_probe(&self, frame: FrameAddress) -> bool {
        let mapping = self.process.mappings.find(frame.resumes_at());
        mapping.is_some_and(|it| matches!(it.backing, Backing::Probes))
    }

    /// The number of the frame's site.
    #[inline(never)]
    fn locate(&mut self, frame: FrameAddress) -> Option<u32> {
        if self.is_in_probe(frame) {
            self.has_met_probe = true;
            return None;
        }
        let Process { mappings, generated, runtimes, stale_from, .. } = &mut *self.process;
        let (who, mapping) = (self.sample.who, mappings.find(frame.for_lookup())?);
        let Backing::Binary(binary) = &mapping.backing else {
            *self.calm_since = self.sample.time;
            let generated =
                generated.get_or_insert_with(|| Generated::new(self.host, who, runtimes));
            let prefix = generated.prefix(self.horizon).clone();
            let site = CodeAddress { code: prefix.id, address: frame };
            return Some(self.window.site(site, |code| {
                code.entry(prefix.id).or_insert(Code::Generated(prefix));
                let mut unwinding = generated.unwinding(frame, mappings);
                if unwinding.step == Step::Bridged && !self.rules.are_followed {
                    unwinding.step = Step::Guessed(Guess::FramePointersOnly);
                }
                unwinding
            }));
        };
        if binary.was_stalled() {
            stale_from.get_or_insert(self.sample.time + PAUSE_AFTER_STALL);
        }
        let offset = mapping.offset_of(frame.for_lookup());
        let site = CodeAddress { code: binary.id, address: frame.moved_to(offset) };
        let number = self.window.site(site, |code| {
            let open = || unwind_rules::open(self.watcher, who.tid, mapping, binary);
            match code.entry(binary.id).or_insert_with(|| Code::Binary(binary.clone(), open())) {
                Code::Binary(binary, file) => self.rules.of(site, binary, file),
                _ => Unwinding::new(Rule::Missing, Step::Direct),
            }
        });
        self.window.recent.set(mappings.version, frame, number);
        Some(number)
    }
}

fn is_libc(binary: &Binary) -> bool {
    let name = binary.file_name();
    ["libc.so", "libc-2.", "libpthread", "ld-musl"]
        .iter()
        .any(|start| name.starts_with(start.as_bytes()))
}
