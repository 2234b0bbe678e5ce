//! Turns the records of the ring into events.

use profiler_common::scheduler::{Cause, Facts, LONG_WAIT, Switch, Wake, state};
use profiler_common::{SampleHeader, Section, record, tag};
use profiler_runtime::Captured;
use profiler_runtime::request::Published;

use super::cause::Classifier;
use crate::capture::event::{Event, Identity, Sample, ThreadState, Transition, UserState};
use crate::capture::registers;
use crate::capture::sampler::EventHandler;
use crate::capture::stack_memory::{Copied, StackMemory};
use crate::system::fields::Fields;

#[derive(Default)]
pub(crate) struct Decoder {
    classifier: Classifier,
    dropped: u32,
}

impl Decoder {
    /// Returns what `handle` last said; none for a record that is not whole.
    pub(crate) fn decode(&mut self, bytes: &[u8], handle: EventHandler) -> Option<bool> {
        let mut fields = Fields(bytes);
        Some(match Fields(bytes).next::<u32>()? {
            record::SWITCH => {
                let Switch { dropped, time, leaving, arriving, cause, .. } = fields.next()?;
                self.note_dropped(dropped, time, handle);
                let transition = match cause.state & state::DEAD {
                    0 => Transition::Enters(self.state(&cause)),
                    _ => Transition::Ends,
                };
                let transitions =
                    [(leaving, transition), (arriving, Transition::Enters(ThreadState::Running))];
                let of_targets = transitions.into_iter().filter(|&(tid, _)| tid != 0);
                of_targets.fold(true, |_, (tid, transition)| {
                    handle(time, Event::Transition { tid, transition })
                })
            }
            record::WAKE => {
                let Wake { dropped, time, tid, .. } = fields.next()?;
                self.note_dropped(dropped, time, handle);
                handle(time, Event::Transition { tid: tid as u32, transition: Transition::Wakes })
            }
            record::IDENTITY | record::CENSUS => self.facts(&fields.next()?, handle),
            kind => {
                let header = fields.array::<SampleHeader>(1)?.first()?;
                let sample = &sample(header, fields)?;
                let event = match kind {
                    record::WAIT_STACK => {
                        let chance = f64::from(header.weight) / f64::from(LONG_WAIT);
                        Event::WaitStack { sample, since: header.detail, chance }
                    }
                    record::EVENT => Event::Counted { sample, weight: header.detail },
                    record::HEAP_STACK => Event::HeapStack { sample },
                    _ => {
                        let counts = (header.detail != 0).then(|| bytemuck::cast(header.detail));
                        Event::Tick { sample, weight: header.weight.into(), counts }
                    }
                };
                handle(header.time, event)
            }
        })
    }

    pub(super) fn note_dropped(&mut self, dropped: u32, time: u64, handle: EventHandler) {
        if dropped.wrapping_sub(self.dropped) as i32 > 0 {
            self.dropped = dropped;
            handle(time, Event::TransitionsLost);
        }
    }

    fn facts(&mut self, facts: &Facts, handle: EventHandler) -> bool {
        let Facts { time, pid, tid, process_name, thread_name, since, cause, .. } = *facts;
        self.note_dropped(facts.dropped, time, handle);
        let who = Identity { pid, tid, uid: facts.uid as u32, process_name, thread_name };
        // The count of a thread that is running is up to a tick old.
        let cpu_time = (cause.is_on_cpu == 0).then_some(facts.cpu_time);
        let goes_on = handle(time, Event::Identity { who, cpu_time });
        if facts.kind == record::IDENTITY {
            return goes_on;
        }
        let state = if cause.is_on_cpu != 0 { ThreadState::Running } else { self.state(&cause) };
        handle(time, Event::Transition { tid, transition: Transition::Found { state, since } })
    }

    fn state(&mut self, cause: &Cause) -> ThreadState {
        if cause.state == 0 { ThreadState::Ready } else { self.classifier.classify(cause) }
    }
}

fn sample<'a>(header: &SampleHeader, mut body: Fields<'a>) -> Option<Sample<'a>> {
    let SampleHeader { time, pid, tid, uid, process_name, thread_name, .. } = *header;
    let who = Identity { pid, tid, uid, process_name, thread_name };
    let mut sample =
        Sample { time, who, command_line: &[], kernel_stack: &[], user: None, request: None };
    let (mut memory, mut chain_end, mut runtime) = (StackMemory::default(), 0, None);
    while let Some(Section { tag, len, address, detail }) = body.next() {
        let bytes = &body.bytes((len as usize).next_multiple_of(8))?[..len as usize];
        match tag {
            tag::CHAIN => {
                memory.chain = bytemuck::try_cast_slice(bytes).ok()?;
                memory.chain_next = address;
                chain_end = detail as u16;
            }
            tag::KERNEL_STACK => sample.kernel_stack = bytemuck::try_cast_slice(bytes).ok()?,
            tag::STACK_TOP => memory.top = Copied { start: address, bytes, holes: detail },
            tag::STACK_BASE => memory.base = Copied { start: address, bytes, holes: detail },
            tag::STACK_FAR => memory.far = Copied { start: address, bytes, holes: detail },
            tag::COMMAND_LINE if detail != 0 => sample.command_line = Fields(bytes).text(),
            tag::COMMAND_LINE => sample.command_line = bytes,
            tag::RUNTIME_FRAMES => {
                let frames = bytemuck::try_cast_slice(bytes).ok()?;
                runtime = Some(Captured { runtime: detail as u32, anchor: address, frames });
            }
            tag::GO_LABELS => {
                let labels = bytemuck::try_cast_slice(bytes).ok()?;
                sample.request = Some(Published::GoLabels { labels, count: detail });
            }
            tag::THREAD_CONTEXT => sample.request = Some(Published::ThreadContext(bytes)),
            _ => {}
        }
    }
    let (registers, is_32_bit) = registers::from_pt_regs(&header.registers);
    // The kernel's own workers, such as io_uring's, share a process's memory but never run in it.
    if header.has_user_state != 0 && registers.pc != 0 {
        sample.user = Some(UserState { registers, is_32_bit, memory, chain_end, runtime });
    }
    Some(sample)
}
