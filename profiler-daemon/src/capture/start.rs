//! Starts the best sampler that the kernel allows, or the one that was asked for.

use anyhow::Result;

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
    match options.kind {
        Some(SamplerKind::Bpf) => with_bpf(),
        Some(SamplerKind::Perf) => perf::start(options, selectors),
        None => with_bpf().or_else(|why| {
            let capture = perf::start(options, selectors)?;
            tracing::info!("Sampling by perf events instead: {why:#}.");
            Ok(capture)
        }),
    }
}
