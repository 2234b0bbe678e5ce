//! Takes one sample: finds its process, unwinds its stack, and interns that in a window.

use profiler_binary::unwind::{FrameAddress, Rule};
use profiler_model::reasons::Cut;
use profiler_model::{Span, Step};

use super::process::Process;
use super::processes::Processes;
use super::requests::{Labeled, Requests};
use super::runtime_walk::RuntimeWalker;
use super::unwind_rules::UnwindRules;
use super::walk::{NativeOnly, Walk};
use super::window::{CodeAddress, Owner, StackKey, Unwinding, Waits, Window};
use crate::capture::{Identity, Sample};
use crate::system::command_lines::CommandLines;
use crate::system::host::Host;
use crate::system::mailbox::Client;
use crate::track::{CodeId, Watcher};

pub(super) struct StackBuilder {
    host: &'static dyn Host,
    pub(super) processes: Processes,
    watcher: Client<Watcher>,
    rules: UnwindRules,
    runtimes: RuntimeWalker,
    requests: Requests,
    command_lines: CommandLines,
    /// The sites of the sample at hand, from the leaf.
    stack: Vec<u32>,
    /// The time of the last sample whose budget fell short, or that lay in generated code.
    pub(super) calm_since: u64,
}

impl StackBuilder {
    pub(super) fn new(
        host: &'static dyn Host,
        watcher: Client<Watcher>,
        uses_unwind_tables: bool,
        request_keys: Vec<String>,
    ) -> Self {
        Self {
            host,
            processes: Processes::new(host, watcher.clone()),
            watcher,
            rules: UnwindRules::new(uses_unwind_tables),
            runtimes: RuntimeWalker::default(),
            requests: Requests::new(request_keys),
            command_lines: CommandLines::new(host),
            stack: Vec::new(),
            calm_since: 0,
        }
    }

    pub(super) fn owner(&mut self, who: Identity, time: u64) -> Owner {
        self.processes.advance_to(time);
        owner(who, self.processes.get(who.pid, time))
    }

    pub(super) fn build(
        &mut self,
        sample: &Sample,
        window: &mut Window,
    ) -> (StackKey, Option<Span>) {
        let Self {
            host,
            processes,
            watcher,
            rules,
            runtimes,
            requests,
            command_lines,
            stack,
            calm_since,
        } = self;
        let horizon = processes.advance_to(sample.time);
        let process = processes.get(sample.who.pid, sample.time);
        process.update_command_line(
            command_lines,
            sample.who.pid,
            sample.time,
            sample.command_line,
        );
        let tid = (window.waits == Waits::TrackedWithSlots).then_some(sample.who.tid);
        let Labeled { labels, span } = sample.request.map_or_else(Labeled::default, |published| {
            let of_process = (&mut process.publishing, &*process.mappings);
            requests.label(*host, (sample, published), of_process, &mut window.losses)
        });
        let owner = Owner { tid, request: labels, ..owner(sample.who, process) };

        stack.clear();
        for (depth, &address) in sample.kernel_stack.iter().enumerate() {
            let address = match depth {
                0 => FrameAddress::Interrupted(address),
                _ => FrameAddress::Return(address),
            };
            let site = CodeAddress { code: CodeId::KERNEL, address };
            stack.push(window.site(site, |_| Unwinding::new(Rule::FrameRecord, Step::Direct)));
        }
        let is_launcher = process.is_launching && !sample.kernel_stack.is_empty();
        let cut = sample.user.as_ref().filter(|_| !is_launcher).and_then(|user| {
            let host = *host;
            process.runtimes.update(&process.mappings);
            let mut walk = Walk {
                host,
                sample,
                horizon,
                process,
                window,
                watcher,
                rules,
                stack,
                calm_since,
                has_met_probe: false,
            };
            let is_native = walk.process.runtimes.list.is_empty();
            if is_native { walk.run(user, &mut NativeOnly) } else { runtimes.run(walk, user) }.err()
        });
        // Inside `execve`, the registers are still those of the last program.
        if cut == Some(Cut::Unmapped)
            && let Some(user) = sample.user.as_ref().filter(|_| sample.kernel_stack.is_empty())
        {
            processes.look_for_mapping(sample.who.pid, sample.time, user.registers.pc);
        }
        (window.key(stack, &owner, cut), span)
    }
}

fn owner(
    Identity { pid, uid, process_name, thread_name, .. }: Identity,
    process: &Process,
) -> Owner {
    let (cgroup, command_line) = (process.cgroup.clone(), process.command_line.clone());
    Owner {
        pid,
        tid: None,
        uid,
        process_name,
        thread_name,
        cgroup,
        command_line,
        request: Vec::new(),
    }
}
