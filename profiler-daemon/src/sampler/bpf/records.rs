//! Turns the records of the ring into events.

use profiler_common::scheduler::{Cause, Facts, LONG_WAIT, Switch, Wake, state};
use profiler_common::{Excerpt, SampleHeader, chain_end, record};
use profiler_model::quality::ChainEnd;

use super::cause::Classifier;
use crate::perf::Fields;
use crate::sampler::timer::Timer;
use crate::sampler::{Each, Event, Identity, Sample, UserState, registers};
use crate::unwind::{Copied, StackMemory};
use crate::waiting::{State, Step};

#[derive(Default)]
pub(super) struct Decoder {
    classifier: Classifier,
    dropped: u32,
}

impl Decoder {
    /// Returns what `each` last said; none for a record that is not whole.
    pub(super) fn decode(&mut self, bytes: &[u8], timer: &Timer, each: Each) -> Option<bool> {
        let mut fields = Fields(bytes);
        Some(match Fields(bytes).next::<u32>()? {
            record::SWITCH => {
                let Switch { dropped, time, leaving, arriving, cause, .. } = fields.next()?;
                self.note_dropped(dropped, time, each);
                let step = match cause.state & state::DEAD {
                    0 => Step::Enters(self.state(&cause)),
                    _ => Step::Ends,
                };
                let steps = [(leaving, step), (arriving, Step::Enters(State::Running))];
                let of_targets = steps.into_iter().filter(|&(tid, _)| tid != 0);
                of_targets.fold(true, |_, (tid, step)| each(time, Event::Step { tid, step }))
            }
            record::WAKE => {
                let Wake { dropped, time, tid, .. } = fields.next()?;
                self.note_dropped(dropped, time, each);
                each(time, Event::Step { tid: tid as u32, step: Step::Wakes })
            }
            record::IDENTITY | record::CENSUS => self.facts(&fields.next()?, each),
            kind => {
                let header = fields.array::<SampleHeader>(1)?.first()?;
                let sample = &sample(header, fields, timer)?;
                let (since, chance) =
                    (header.since, f64::from(header.chance) / f64::from(LONG_WAIT));
                let is_wait = kind == record::WAIT_STACK;
                each(
                    header.time,
                    if is_wait {
                        Event::WaitStack { sample, since, chance }
                    } else {
                        Event::Sample(sample)
                    },
                )
            }
        })
    }

    pub(super) fn note_dropped(&mut self, dropped: u32, time: u64, each: Each) {
        if dropped.wrapping_sub(self.dropped) as i32 > 0 {
            self.dropped = dropped;
            each(time, Event::StepsLost);
        }
    }

    fn facts(&mut self, facts: &Facts, each: Each) -> bool {
        let Facts { time, pid, tid, process_name, thread_name, since, cause, .. } = *facts;
        self.note_dropped(facts.dropped, time, each);
        let who = Identity { pid, tid, uid: facts.uid as u32, process_name, thread_name };
        // The count of a thread that is running is up to a tick old.
        let cpu_time = (cause.is_on_cpu == 0).then_some(facts.cpu_time);
        let goes_on = each(time, Event::Identity { who, cpu_time });
        if facts.kind == record::IDENTITY {
            return goes_on;
        }
        let state = if cause.is_on_cpu != 0 { State::Running } else { self.state(&cause) };
        each(time, Event::Step { tid, step: Step::Found { state, since } })
    }

    fn state(&mut self, cause: &Cause) -> State {
        if cause.state == 0 { State::Ready } else { self.classifier.classify(cause) }
    }
}

fn sample<'a>(header: &SampleHeader, mut body: Fields<'a>, timer: &Timer) -> Option<Sample<'a>> {
    let chain = body.array(header.chain_len as usize)?;
    let kernel_stack = body.array(header.kernel_len as usize)?;
    let mut copied = |Excerpt { start, len, holes }| {
        Some(Copied { start, bytes: body.bytes(len as usize)?, holes })
    };
    let (top, base) = (copied(header.top)?, copied(header.base)?);
    let command_line = body.bytes(header.command_line.len as usize)?;
    let command_line = if header.command_line.ends_at_nul != 0 {
        Fields(command_line).text()
    } else {
        command_line
    };
    let (registers, is_32_bit) = registers::from_pt_regs(&header.registers);
    // The kernel's own workers, such as io_uring's, share a process's memory but never run in it.
    let user = (header.has_user_state != 0 && registers.pc != 0).then_some(UserState {
        registers,
        is_32_bit,
        memory: StackMemory { chain, chain_next: header.chain_next, top, base },
        chain_end: match header.chain_end {
            chain_end::ZERO => ChainEnd::Zero,
            chain_end::NOT_A_FRAME => ChainEnd::NotAFrame,
            chain_end::UNREADABLE => ChainEnd::Unreadable,
            _ => ChainEnd::TooDeep,
        },
    });
    let SampleHeader { time, pid, tid, uid, process_name, thread_name, .. } = *header;
    let who = Identity { pid, tid, uid, process_name, thread_name };
    Some(Sample { time, weight: timer.period_at(time), who, command_line, kernel_stack, user })
}
