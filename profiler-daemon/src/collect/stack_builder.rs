//! Takes one sample: finds its process, repairs its stack, and places it in a window.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use profiler_binary::unwind::{FrameAddress, Rule};
use profiler_model::quality::{ChainEnd, Cut};

use crate::processes::{Backing, Binary, CodeId, Generated, Mapping, Process, Processes, Watcher};
use crate::sampler::{HOST_ARCH, Identity, Sample, UserState};
use crate::unwind::{self, StackReader};
use crate::window::{Code, Key, Owner, Site, Window};

/// Some 4 MB. When it is full it starts again: a rule costs four short reads.
const MOST_CACHED_RULES: usize = 57_000;

pub(crate) struct Placer {
    pub(crate) processes: Processes,
    watcher: Arc<Mutex<Watcher>>,
    repairs_stacks: bool,
    rules: HashMap<Site, Rule>,
    stack: Vec<u32>,
    /// The time of the last sample that changed a budget or lay in generated code.
    pub(crate) calm_since: u64,
}

/// Places the frames of one sample in the window.
struct Locator<'a> {
    sample: &'a Sample<'a>,
    horizon: u64,
    process: &'a mut Process,
    window: &'a mut Window,
    watcher: &'a Mutex<Watcher>,
    rules: &'a mut HashMap<Site, Rule>,
    stack: &'a mut Vec<u32>,
    calm_since: &'a mut u64,
}

impl Placer {
    pub(crate) fn new(watcher: Arc<Mutex<Watcher>>, repairs_stacks: bool) -> Self {
        Self {
            processes: Processes::new(watcher.clone()),
            watcher,
            repairs_stacks,
            rules: HashMap::default(),
            stack: Vec::new(),
            calm_since: 0,
        }
    }

    pub(crate) fn owner(&mut self, who: Identity, time: u64) -> Owner {
        self.processes.advance_to(time);
        owner(who, self.processes.get(who.pid, time))
    }

    pub(crate) fn place(&mut self, sample: &Sample, window: &mut Window) -> Key {
        let horizon = self.processes.advance_to(sample.time);
        let process = self.processes.get(sample.who.pid, sample.time);
        process.update_command_line(sample.who.pid, sample.time, sample.command_line);
        let owner = owner(sample.who, process);

        self.stack.clear();
        for (depth, &address) in sample.kernel_stack.iter().enumerate() {
            let address = if depth == 0 {
                FrameAddress::Interrupted(address)
            } else {
                FrameAddress::Return(address)
            };
            self.stack
                .push(window.site(Site { code: CodeId::KERNEL, address }, |_| Rule::FrameRecord));
        }
        let user = sample
            .user
            .as_ref()
            .filter(|_| !process.is_launching || sample.kernel_stack.is_empty());
        let cut = user.and_then(|user| {
            *window.quality.chain_ends.entry(user.chain_end).or_default() += 1;
            let Self { watcher, rules, stack, calm_since, .. } = self;
            Locator { sample, horizon, process, window, watcher, rules, stack, calm_since }
                .walk(user, self.repairs_stacks)
                .err()
        });
        window.key(&self.stack, &owner, cut)
    }
}

fn owner(
    Identity { pid, uid, process_name, thread_name, .. }: Identity,
    process: &Process,
) -> Owner {
    let (cgroup, command_line) = (process.cgroup.clone(), process.command_line.clone());
    Owner { pid, uid, process_name, thread_name, cgroup, command_line }
}

impl Locator<'_> {
    fn walk(&mut self, user: &UserState, repairs: bool) -> Result<(), Cut> {
        let leaf = FrameAddress::Interrupted(user.registers.pc);
        if self.process.mappings.find(user.registers.pc).is_none() {
            // The address is real even so, unlike a return address that points nowhere.
            let site = Site { code: CodeId::UNMAPPED, address: FrameAddress::Interrupted(0) };
            self.stack.push(self.window.site(site, |_| Rule::Missing));
            Err(Cut::Unmapped)
        } else if user.is_32_bit {
            self.visit(leaf);
            Err(Cut::Compat32)
        } else if repairs {
            self.walk_with_repair(user)
        } else {
            self.follow_chain(user)
        }
    }

    fn walk_with_repair(&mut self, user: &UserState) -> Result<(), Cut> {
        let mut reader = StackReader::new(&user.memory);
        let end =
            unwind::unwind(HOST_ARCH, &user.registers, &mut reader, |frame| self.visit(frame));
        if let Some(bytes) = self.process.budget.observe(reader.wanted, user.memory.top.bytes.len())
        {
            tracing::debug!(
                "process {} now sends up to {bytes} bytes of its stack",
                self.sample.who.pid
            );
            self.watcher.lock().set_budget(self.sample.who.pid, bytes);
            *self.calm_since = self.sample.time;
        }
        end
    }

    fn follow_chain(&mut self, user: &UserState) -> Result<(), Cut> {
        let last_rule = unwind::follow_chain(HOST_ARCH, user.registers.pc, &user.memory, |frame| {
            self.visit(frame)
        });
        // The C library starts a thread with a zero frame pointer, and keeps none itself.
        let is_started_by_libc = || {
            let mapping = user
                .memory
                .chain
                .last()
                .and_then(|last| self.process.mappings.find(last.return_address));
            matches!(mapping, Some(Mapping { backing: Backing::Binary(binary), .. }) if is_libc(binary))
        };
        match user.chain_end {
            _ if last_rule == Some(Rule::Outermost) => Ok(()),
            ChainEnd::Zero if is_started_by_libc() => Ok(()),
            ChainEnd::TooDeep => Err(Cut::TooDeep),
            _ => Err(Cut::StackCopyShort),
        }
    }

    /// Adds a frame to the stack and returns its rule, if there is code at its address.
    #[inline]
    fn visit(&mut self, frame: FrameAddress) -> Option<Rule> {
        let recent = self.window.recent.get(self.process.mappings.version, frame);
        let number = recent.or_else(|| self.locate(frame))?;
        self.stack.push(number);
        Some(self.window.rules[number as usize])
    }

    /// The number of the frame's site.
    #[inline(never)]
    fn locate(&mut self, frame: FrameAddress) -> Option<u32> {
        let Identity { pid, tid, uid, .. } = self.sample.who;
        let mapping = self.process.mappings.find(frame.for_lookup())?;
        Some(match &mapping.backing {
            Backing::Binary(binary) => {
                let offset =
                    (frame.for_lookup() - mapping.addresses.start).wrapping_add(mapping.offset);
                let site = Site { code: binary.id, address: frame.moved_to(offset) };
                let number = self.window.site(site, |code| {
                    let open = || {
                        binary.handle().or_else(|| {
                            binary.elf.as_ref().ok()?;
                            self.watcher.lock().reopen(tid, mapping, binary);
                            binary.handle()
                        })
                    };
                    match code
                        .entry(binary.id)
                        .or_insert_with(|| Code::Binary(binary.clone(), open()))
                    {
                        Code::Binary(_, Some(handle)) => {
                            if self.rules.len() >= MOST_CACHED_RULES {
                                self.rules.clear();
                            }
                            *self
                                .rules
                                .entry(site)
                                .or_insert_with(|| binary.rule(&handle.file, site.address))
                        }
                        _ => self.rules.get(&site).copied().unwrap_or(Rule::Missing),
                    }
                });
                self.window.recent.set(self.process.mappings.version, frame, number);
                number
            }
            Backing::Generated => {
                *self.calm_since = self.sample.time;
                let generated =
                    self.process.generated.get_or_insert_with(|| Generated::new(pid, tid, uid));
                let rule = generated.rule(tid, frame);
                let prefix = generated.prefix(self.horizon);
                self.window.site(Site { code: prefix.id, address: frame }, |code| {
                    code.entry(prefix.id).or_insert_with(|| Code::Generated(prefix.clone()));
                    rule
                })
            }
        })
    }
}

fn is_libc(binary: &Binary) -> bool {
    let name = binary.path.file_name().unwrap_or_default().as_encoded_bytes();
    ["libc.so", "libc-2.", "libpthread", "ld-musl"]
        .iter()
        .any(|start| name.starts_with(start.as_bytes()))
}
