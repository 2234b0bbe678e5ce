//! Starts the best sampler that the kernel allows, or the one that was asked for.

use anyhow::{Context, Result, bail};

use super::choices::SamplerKind;
use super::options::SamplerOptions;
use super::sampler::Capture;
use super::selectors::Selectors;
use super::{bpf, perf, refusal};

pub(crate) fn start(options: SamplerOptions, selectors: &Selectors) -> Result<Capture> {
    let with_bpf = || {
        refusal::check_privileges()
            .and_then(|()| bpf::start(options, selectors))
            .map_err(refusal::of_bpf)
    };
    match (options.kind, options.needs_bpf()) {
        (Some(SamplerKind::Perf), Some(flag)) => {
            bail!("{flag} needs BPF; leave out --sampler perf")
        }
        (Some(SamplerKind::Perf), None) => perf::start(options, selectors),
        (_, Some(flag)) => with_bpf().with_context(|| format!("cannot record with {flag}")),
        (Some(SamplerKind::Bpf), None) => with_bpf(),
        (None, None) => with_bpf().or_else(|why| {
            let capture = perf::start(options, selectors)?;
            tracing::info!("Sampling by perf events instead: {why:#}.");
            Ok(capture)
        }),
    }
}
