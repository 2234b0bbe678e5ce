//! Gives names to the sites of a window, each distinct one once.

pub(crate) mod child;
mod client;
mod debuginfod;
mod kernel;
mod native;
mod perf_map;
mod protocol;

use std::io::{BufReader, Read, Seek};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use profiler_binary::unwind::{FrameAddress, Rule};
use profiler_model::quality::Unnamed;
use profiler_model::{Frame, FrameId, FrameKind, Module, ModuleId, Profile, named_after_binary};

pub(crate) use self::debuginfod::Debuginfod;
use self::kernel::KernelSymbols;
use self::native::NativeSymbols;
use crate::processes::{Binary, CodeId, Handle, PerfMap};
use crate::sampler::KernelNamer;
use crate::window::{Code, Window};

/// How long a window waits for debuginfod. Sampling goes on meanwhile.
const DOWNLOAD_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub(crate) struct NamedSite {
    /// The function, then those inlined into it.
    pub(crate) frames: Vec<FrameId>,
    pub(crate) module: ModuleId,
    pub(crate) unnamed: Option<Unnamed>,
}

pub(crate) struct Symbols {
    native: NativeSymbols,
    kernel: KernelSymbols,
}

/// Collects the named sites of one window.
struct Naming<'a> {
    profile: &'a mut Profile,
    sites: Vec<NamedSite>,
}

/// A site's number in the window, and the address by which it is looked up.
type Lookup = (usize, u64);

impl Symbols {
    pub(crate) fn new(debuginfod: Option<Debuginfod>, kernel_namer: Option<KernelNamer>) -> Self {
        Self { native: NativeSymbols::new(debuginfod), kernel: KernelSymbols::new(kernel_namer) }
    }

    /// In the order of the window's sites.
    pub(crate) fn name(&mut self, window: &mut Window, profile: &mut Profile) -> Vec<NamedSite> {
        self.kernel.announce(std::mem::take(&mut window.kernel_symbols));
        let mut by_code: HashMap<CodeId, Vec<Lookup>> = HashMap::default();
        for (number, (site, &rule)) in window.sites.values().iter().zip(&window.rules).enumerate() {
            // The kernel, not a call, makes a signal handler return to its trampoline.
            let address = if rule == Rule::Signal {
                FrameAddress::Interrupted(site.address.resumes_at())
            } else {
                site.address
            };
            by_code.entry(site.code).or_default().push((number, address.for_lookup()));
        }
        let mut naming = Naming { profile, sites: vec![NamedSite::default(); window.rules.len()] };
        let mut generated: HashMap<CodeId, (&PerfMap, Vec<_>)> = HashMap::default();
        let deadline = Instant::now() + DOWNLOAD_WAIT;
        for (code, lookups) in
            by_code.iter().filter_map(|(id, lookups)| Some((window.code.get(id)?, lookups)))
        {
            match code {
                Code::Binary(binary, handle) => {
                    naming.binary(&mut self.native, binary, handle.as_deref(), lookups, deadline)
                }
                Code::Kernel => naming.kernel(&mut self.kernel, lookups),
                Code::Generated(prefix) => {
                    let (_, queries) =
                        generated.entry(prefix.map.id).or_insert((&prefix.map, Vec::new()));
                    queries.extend(
                        lookups.iter().map(|&(site, address)| ((address, prefix.len), site)),
                    );
                }
                Code::Unmapped => lookups.iter().for_each(|&(site, _)| {
                    naming.set(
                        site,
                        ModuleId::default(),
                        FrameKind::Native,
                        Err::<[_; 0], _>(Unnamed::Unmapped),
                    );
                }),
            }
        }
        generated.into_values().for_each(|(map, queries)| naming.generated(map, queries));
        naming.sites
    }

    /// The child's process ID, and how often a binary has killed one.
    pub(crate) fn child_and_deaths(&self) -> (Option<u32>, u64) {
        (self.native.client.pid(), self.native.client.deaths)
    }

    pub(crate) fn stop_child(&mut self) {
        self.native.client.stop();
    }

    pub(crate) fn let_go_of_idle(&mut self) {
        self.native.let_go_of_idle();
    }
}

impl Naming<'_> {
    fn binary(
        &mut self,
        native: &mut NativeSymbols,
        binary: &Arc<Binary>,
        handle: Option<&Handle>,
        lookups: &[Lookup],
        deadline: Instant,
    ) {
        let elf = binary.elf.as_ref().map_err(|&reason| reason);
        let build_id = elf.ok().and_then(|elf| elf.build_id.as_deref()).unwrap_or_default();
        let module = self.module(
            &binary.path.to_string_lossy(),
            build_id,
            elf.is_ok_and(|elf| elf.is_program),
        );
        let known = elf.map(|elf| {
            let addresses =
                lookups.iter().filter_map(|&(_, offset)| elf.address_of(offset)).collect();
            (elf, native.learn(binary, elf, handle, addresses, deadline))
        });
        for &(site, offset) in lookups {
            let frames = known.and_then(|(elf, known)| {
                known.frames(elf.address_of(offset).ok_or(Unnamed::NoSymbol)?)
            });
            self.set(site, module, FrameKind::Native, frames);
        }
    }

    fn kernel(&mut self, symbols: &mut KernelSymbols, lookups: &[Lookup]) {
        symbols.check_modules();
        let module = self.module("[kernel]", "", false);
        for &(site, address) in lookups {
            self.set(
                site,
                module,
                FrameKind::Kernel,
                symbols.name(address).map(|name| [(name, "", 0)]),
            );
        }
    }

    fn generated(&mut self, map: &PerfMap, mut queries: Vec<(perf_map::Query, usize)>) {
        queries.sort_unstable();
        let (queries, sites): (Vec<_>, Vec<_>) = queries.into_iter().unzip();
        let names = map.open().and_then(|(file, len)| {
            (&*file).rewind().map_err(|_| Unnamed::PerfMapRefused)?;
            Ok(perf_map::look_up(BufReader::with_capacity(1 << 16, (&*file).take(len)), &queries))
        });
        let module = self.module("[jit]", "", false);
        for (at, site) in sites.into_iter().enumerate() {
            let name = names
                .as_ref()
                .map_err(|&reason| reason)
                .and_then(|names| names[at].as_deref().ok_or(Unnamed::NoPerfMap));
            self.set(site, module, FrameKind::Jit, name.map(|name| [(name, "", 0)]));
        }
    }

    fn module(&mut self, path: &str, build_id: &str, is_main: bool) -> ModuleId {
        let [path, build_id] = [path, build_id].map(|text| self.profile.intern_string(text));
        self.profile.intern_module(Module { path, build_id, is_main })
    }

    fn set<'a>(
        &mut self,
        site: usize,
        module: ModuleId,
        kind: FrameKind,
        found: Result<impl IntoIterator<Item = (&'a str, &'a str, u32)>, Unnamed>,
    ) {
        let unnamed = found.as_ref().err().copied();
        let stand_in = unnamed.map(|_| named_after_binary(self.profile.module_name(module)));
        let mut frames = Vec::new();
        let mut push = |(function, file, line): (&str, &str, u32)| {
            let [function, file] = [function, file].map(|text| self.profile.intern_string(text));
            let kind = if frames.is_empty() { kind } else { FrameKind::Inlined };
            frames.push(self.profile.intern_frame(Frame { function, file, line, module, kind }));
        };
        found.into_iter().flatten().for_each(&mut push);
        stand_in.iter().for_each(|name| push((name, "", 0)));
        self.sites[site] = NamedSite { frames, module, unnamed };
    }
}
