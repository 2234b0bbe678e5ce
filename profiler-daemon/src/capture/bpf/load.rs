//! Sizes the BPF programs for this machine, loads them, and attaches all but the timer's.

use std::os::fd::{AsFd, OwnedFd};

use anyhow::{Context, Error, Result, anyhow};
use aya::maps::{Array, Map, MapError};
use aya::programs::{Iter, PerfEvent, Program, ProgramError, RawTracePoint};
use aya::util::KernelVersion;
use aya::{Btf, Ebpf, EbpfLoader, VerifierLogLevel};
use profiler_common::process::{Transitions, state};
use profiler_common::scheduler::MAX_THREADS;
use profiler_common::{SampleSource, Settings};
use profiler_model::INITIAL_PID_NAMESPACE;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::automaton::Automaton;
use super::offsets::KernelTypes;
#[cfg(feature = "experiments")]
use crate::capture::choices::Experiment;
use crate::capture::options::SamplerOptions;
use crate::capture::registers::LAYOUT;
use crate::system::cgroup_namespace::CgroupNamespace;
use crate::system::{own, threads};

#[cfg(not(feature = "experiments"))]
pub(super) const OBJECT: &[u8] = aya::include_bytes_aligned!("../../../bpf/profiler.bpf.o");
#[cfg(feature = "experiments")]
pub(super) const OBJECT: &[u8] = aya::include_bytes_aligned!("../../../bpf/experiments.bpf.o");
pub(super) const MISMATCH: &str =
    "the BPF object does not match profilerd; run `cargo xtask build-ebpf`";

/// Returns the program for the timer too.
pub(super) fn load(options: SamplerOptions, automaton: &Automaton) -> Result<(Ebpf, OwnedFd)> {
    let (mut programs, settings) = create_maps(options, automaton).map_err(too_old_to_sample)?;
    let name = "take_sample";
    #[cfg(feature = "experiments")]
    let name = match options.experiment {
        Some(Experiment::EmptyProgram) => "do_nothing",
        Some(Experiment::RaceWalks) => "race_walks",
        _ => name,
    };
    let on_tick = for_perf_event(&mut programs, name)?;
    let mut states: Array<_, Transitions> =
        programs.map_mut("SELECTORS").context(MISMATCH)?.try_into()?;
    for (number, transitions) in (0..).zip(&automaton.states) {
        states.set(number, transitions, 0)?;
    }
    attach(&mut programs, "follow_fork", &["sched_process_fork"])?;
    attach(&mut programs, "follow_move", &["cgroup_attach_task"])?;
    if automaton.first_of_names != state::REJECTED {
        attach(&mut programs, "follow_rename", &["task_rename"])?;
    }
    if options.copy_command_lines {
        attach(&mut programs, "follow_exec", &["sched_process_exec"])?;
    }
    attach(&mut programs, "name_address", &[])?;
    if options.off_cpu {
        let census: &mut Iter = program(&mut programs, "take_census")?;
        census
            .load("task", &Btf::from_sys_fs()?)
            .map_err(|error| too_old(error.into(), (5, 18), "--off-cpu with BPF"))?;
        if settings.walks_on_resume != 0 {
            attach(&mut programs, "note_resume", &["sched_exit_tp"])?;
        }
        attach(&mut programs, "note_switch", &["sched_switch"])?;
        attach(&mut programs, "note_wake", &["sched_wakeup", "sched_wakeup_new"])?;
    }
    Ok((programs, on_tick))
}

pub(super) fn for_perf_event(programs: &mut Ebpf, name: &str) -> Result<OwnedFd> {
    let program: &mut PerfEvent = program(programs, name)?;
    program.load().map_err(too_old_to_sample)?;
    Ok(program.fd()?.as_fd().try_clone_to_owned()?)
}

/// The size of the ring of process events: some 160 of them, or 650 if each `exec` may send one.
pub(super) fn process_ring_bytes(options: SamplerOptions, automaton: &Automaton) -> u32 {
    if options.copy_command_lines || automaton.first_of_names != state::REJECTED {
        1 << 20
    } else {
        256 << 10
    }
}

fn create_maps(options: SamplerOptions, automaton: &Automaton) -> Result<(Ebpf, Settings)> {
    let settings = settings(options, automaton)?;
    // At level 0 the verifier removes the logging code.
    let verbose = tracing::enabled!(tracing::Level::DEBUG);
    let log_level = if verbose { aya_log::Level::Debug as u8 } else { 0 };
    let last_source = if options.memory {
        SampleSource::Allocator { cpu: settings.cpus - 1 }
    } else if options.off_cpu {
        SampleSource::Census
    } else {
        SampleSource::Timer { cpu: settings.cpus - 1 }
    };
    let scratches = last_source.scratch_slot(settings.cpus) + 1;
    let threads = if options.off_cpu { MAX_THREADS } else { 1 };
    let programs = loader()?
        .btf(None)
        .verifier_log_level(if verbose {
            VerifierLogLevel::default()
        } else {
            VerifierLogLevel::STATS
        })
        .override_global("SETTINGS", bytemuck::bytes_of(&settings), true)
        .override_global(aya_log::LEVEL, &log_level, true)
        .map_max_entries("SAMPLES", settings.buffer_bytes)
        .map_max_entries("PROCESS_EVENTS", process_ring_bytes(options, automaton))
        .map_max_entries("SELECTORS", automaton.states.len() as u32)
        .map_max_entries("SCRATCH", scratches)
        .map_max_entries("THREADS", threads)
        .map_max_entries("HEAP_EVENTS", if options.memory { 4 << 20 } else { 4 << 10 })
        .load(OBJECT)?;
    Ok((programs, settings))
}

/// aya's loader always begins by parsing the kernel's BTF, which our object does not need and which
/// costs more than all the rest of starting. So it is made on a thread that can open no file.
fn loader() -> Result<EbpfLoader<'static>> {
    let no_opening: BpfProgram = SeccompFilter::new(
        [(libc::SYS_openat, Vec::new())].into(),
        SeccompAction::Allow,
        SeccompAction::Errno(libc::ENOENT as u32),
        std::env::consts::ARCH.try_into()?,
    )?
    .try_into()?;
    Ok(threads::join(threads::spawn("loader", move || {
        // Without seccomp it is only slower.
        let _ = seccompiler::apply_filter(&no_opening);
        EbpfLoader::new()
    })?))
}

fn too_old_to_sample(error: impl Into<Error>) -> Error {
    too_old(error.into(), (5, 17), "BPF sampling")
}

/// Asked only after a refusal, since enterprise kernels have features beyond their version.
fn too_old(error: Error, (major, minor): (u8, u8), what: &str) -> Error {
    if KernelVersion::current().is_ok_and(|own| own < KernelVersion::new(major, minor, 0)) {
        tracing::debug!("{error:?}");
        return anyhow!("{what} needs Linux {major}.{minor} or later");
    }
    error
}

fn settings(options: SamplerOptions, automaton: &Automaton) -> Result<Settings> {
    let cpus = aya::util::nr_cpus().map_err(|(_, error)| error)? as u32;
    let namespace = own::namespace("pid").context("mount /proc for this PID namespace")?;
    // A second of typical samples, within limits. The reader is woken long before it is full.
    let wanted = u64::from(cpus) * u64::from(options.frequency) * 4096;
    let wanted = if options.memory {
        // A burst sends thousands of stacks in a few milliseconds.
        (u64::from(cpus) << 21).max(32 << 20)
    } else if options.off_cpu || options.event.is_some() {
        (u64::from(cpus) << 21).max(8 << 20)
    } else {
        wanted.min(u64::from(cpus) << 21)
    };
    let types = KernelTypes::read()?;
    let walks_on_resume = options.off_cpu && types.has("btf_trace_sched_exit_tp");
    #[cfg(feature = "experiments")]
    let walks_on_resume = walks_on_resume && options.experiment != Some(Experiment::WalkOnLeaving);
    Ok(Settings {
        top_cgroup: CgroupNamespace::own().top.unwrap_or(0),
        first_state_of_names: automaton.first_of_names.into(),
        first_state_of_cgroups: automaton.first_of_cgroups.into(),
        copy_command_lines: options.copy_command_lines.into(),
        sample_all: options.sample_all.into(),
        copy_stacks: options.copy_stacks.into(),
        pid_namespace: if namespace == INITIAL_PID_NAMESPACE { 0 } else { namespace as u32 },
        buffer_bytes: wanted.clamp(2 << 20, 64 << 20).next_power_of_two() as u32,
        register_words: LAYOUT.words,
        sp_word: LAYOUT.sp,
        fp_word: LAYOUT.fp,
        pc_word: LAYOUT.pc,
        syscall_word: LAYOUT.syscall,
        argument_words: LAYOUT.arguments,
        mode_word: LAYOUT.mode,
        cpus,
        walks_on_resume: walks_on_resume.into(),
        reads_labels: options.reads_labels.into(),
        call_words: LAYOUT.call,
        goroutine_word: LAYOUT.goroutine,
        first_kept_word: LAYOUT.first_kept,
        page_bytes: rustix::param::page_size() as u32,
        offsets: types.offsets()?,
        padding: 0,
    })
}

fn attach(programs: &mut Ebpf, name: &str, tracepoints: &[&str]) -> Result<()> {
    let program: &mut RawTracePoint = program(programs, name)?;
    program.load()?;
    Ok(tracepoints.iter().try_for_each(|tracepoint| program.attach(tracepoint).map(drop))?)
}

pub(super) fn program<'a, T>(programs: &'a mut Ebpf, name: &str) -> Result<T>
where
    T: TryFrom<&'a mut Program, Error = ProgramError>,
{
    Ok(programs.program_mut(name).context(MISMATCH)?.try_into()?)
}

pub(super) fn take_map<T: TryFrom<Map, Error = MapError>>(
    programs: &mut Ebpf,
    name: &str,
) -> Result<T> {
    Ok(programs.take_map(name).context(MISMATCH)?.try_into()?)
}
