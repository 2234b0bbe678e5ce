//! Takes one sample: finds its process, unwinds its stack, and interns that in a window.

use profiler_binary::unwind::{FrameAddress, Rule};
use profiler_common::chain_end;
use profiler_model::Step;
use profiler_model::reasons::{Cut, Guess};

use super::generated::Generated;
use super::process::Process;
use super::processes::Processes;
use super::unwind::{self, StackReader};
use super::unwind_rules::{self, UnwindRules};
use super::window::{Code, Owner, Site, StackKey, Unwinding, Window};
use crate::capture::{HOST_ARCH, Identity, Sample, UserState};
use crate::system::clock::SECOND;
use crate::system::host::Host;
use crate::system::mailbox::Client;
use crate::track::{Backing, Binary, CodeId, Mapping, Watcher};

/// A binary whose file system did not answer is tried again after this.
const PAUSE_AFTER_STALL: u64 = 5 * SECOND;

pub(super) struct StackBuilder {
    host: &'static dyn Host,
    pub(super) processes: Processes,
    watcher: Client<Watcher>,
    rules: UnwindRules,
    /// The sites of the sample at hand, from the leaf.
    stack: Vec<u32>,
    /// The time of the last sample that changed a budget or lay in generated code.
    pub(super) calm_since: u64,
}

/// The walk over the user frames of one sample.
struct Walk<'a> {
    host: &'static dyn Host,
    sample: &'a Sample<'a>,
    horizon: u64,
    process: &'a mut Process,
    window: &'a mut Window,
    watcher: &'a Client<Watcher>,
    rules: &'a mut UnwindRules,
    stack: &'a mut Vec<u32>,
    calm_since: &'a mut u64,
}

impl StackBuilder {
    pub(super) fn new(
        host: &'static dyn Host,
        watcher: Client<Watcher>,
        uses_unwind_tables: bool,
    ) -> Self {
        Self {
            host,
            processes: Processes::new(host, watcher.clone()),
            watcher,
            rules: UnwindRules::new(uses_unwind_tables),
            stack: Vec::new(),
            calm_since: 0,
        }
    }

    pub(super) fn owner(&mut self, who: Identity, time: u64) -> Owner {
        self.processes.advance_to(time);
        owner(who, self.processes.get(who.pid, time))
    }

    pub(super) fn build(&mut self, sample: &Sample, window: &mut Window) -> StackKey {
        let Self { host, processes, watcher, rules, stack, calm_since } = self;
        let horizon = processes.advance_to(sample.time);
        let process = processes.get(sample.who.pid, sample.time);
        process.update_command_line(*host, sample.who.pid, sample.time, sample.command_line);
        let owner = owner(sample.who, process);

        stack.clear();
        for (depth, &address) in sample.kernel_stack.iter().enumerate() {
            let address = match depth {
                0 => FrameAddress::Interrupted(address),
                _ => FrameAddress::Return(address),
            };
            let site = Site { code: CodeId::KERNEL, address };
            stack.push(window.site(site, |_| Unwinding::new(Rule::FrameRecord, Step::Direct)));
        }
        let is_launcher = process.is_launching && !sample.kernel_stack.is_empty();
        let cut = sample.user.as_ref().filter(|_| !is_launcher).and_then(|user| {
            let host = *host;
            Walk { host, sample, horizon, process, window, watcher, rules, stack, calm_since }
                .run(user)
                .err()
        });
        window.key(stack, &owner, cut)
    }
}

fn owner(
    Identity { pid, uid, process_name, thread_name, .. }: Identity,
    process: &Process,
) -> Owner {
    let (cgroup, command_line) = (process.cgroup.clone(), process.command_line.clone());
    Owner { pid, uid, process_name, thread_name, cgroup, command_line }
}

impl Walk<'_> {
    fn run(&mut self, user: &UserState) -> Result<(), Cut> {
        if self.process.mappings.find(user.registers.pc).is_none() {
            // The address is real even so, unlike a return address that points nowhere.
            let site = Site { code: CodeId::UNMAPPED, address: FrameAddress::Interrupted(0) };
            self.stack
                .push(self.window.site(site, |_| Unwinding::new(Rule::Missing, Step::Direct)));
            Err(Cut::Unmapped)
        } else if user.is_32_bit {
            self.visit(FrameAddress::Interrupted(user.registers.pc));
            Err(Cut::Compat32)
        } else if self.rules.are_followed {
            self.follow_rules(user)
        } else {
            self.follow_chain(user)
        }
    }

    fn follow_rules(&mut self, user: &UserState) -> Result<(), Cut> {
        let mut reader = StackReader::new(&user.memory);
        let end =
            unwind::unwind(HOST_ARCH, &user.registers, &mut reader, |frame| self.visit(frame));
        let (pid, copied) = (self.sample.who.pid, user.memory.top.bytes.len());
        if let Some(bytes) = self.process.budget.observe(reader.wanted, copied) {
            tracing::debug!("process {pid} now sends up to {bytes} bytes of its stack");
            self.watcher.tell(move |watcher| watcher.set_budget(pid, bytes));
            *self.calm_since = self.sample.time;
        }
        end.map_err(|cut| {
            let last = self.stack.last().map(|&site| self.window.unwinding(site));
            if last.is_some_and(|last| last.is_stalled) { Cut::BinaryStalled } else { cut }
        })
    }

    fn follow_chain(&mut self, user: &UserState) -> Result<(), Cut> {
        let last_rule = unwind::follow_chain(HOST_ARCH, user.registers.pc, &user.memory, |frame| {
            self.visit(frame)
        });
        // The C library starts a thread with a zero frame pointer, and keeps none itself.
        let is_started_by_libc = || {
            let last = user.memory.chain.last();
            let mapping = last.and_then(|last| self.process.mappings.find(last.return_address));
            matches!(mapping, Some(Mapping { backing: Backing::Binary(binary), .. }) if is_libc(binary))
        };
        match user.chain_end {
            _ if last_rule == Some(Rule::Outermost) => Ok(()),
            chain_end::ZERO if is_started_by_libc() => Ok(()),
            chain_end::TOO_DEEP => Err(Cut::TooDeep),
            _ => Err(Cut::StackCopyShort),
        }
    }

    /// Adds a frame to the stack and returns its rule, if there is code at its address.
    #[inline]
    fn visit(&mut self, frame: FrameAddress) -> Option<Rule> {
        let recent = self.window.recent.get(self.process.mappings.version, frame);
        let site = recent.or_else(|| self.locate(frame))?;
        self.stack.push(site);
        Some(self.window.unwinding(site).rule)
    }

    /// The number of the frame's site.
    #[inline(never)]
    fn locate(&mut self, frame: FrameAddress) -> Option<u32> {
        let Process { mappings, generated, stale_from, .. } = &mut *self.process;
        let (who, mapping) = (self.sample.who, mappings.find(frame.for_lookup())?);
        let Backing::Binary(binary) = &mapping.backing else {
            *self.calm_since = self.sample.time;
            let generated = generated
                .get_or_insert_with(|| Generated::new(self.host, who, mappings, self.watcher));
            let mut unwinding = generated.unwinding(who.tid, frame);
            if unwinding.step == Step::Bridged && !self.rules.are_followed {
                unwinding.step = Step::Guessed(Guess::FramePointersOnly);
            }
            let prefix = generated.prefix(self.horizon);
            return Some(self.window.site(Site { code: prefix.id, address: frame }, |code| {
                code.entry(prefix.id).or_insert_with(|| Code::Generated(prefix.clone()));
                unwinding
            }));
        };
        if binary.was_stalled() {
            stale_from.get_or_insert(self.sample.time + PAUSE_AFTER_STALL);
        }
        let offset = (frame.for_lookup() - mapping.addresses.start).wrapping_add(mapping.offset);
        let site = Site { code: binary.id, address: frame.moved_to(offset) };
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
    let name = binary.path.file_name().unwrap_or_default().as_encoded_bytes();
    ["libc.so", "libc-2.", "libpthread", "ld-musl"]
        .iter()
        .any(|start| name.starts_with(start.as_bytes()))
}
