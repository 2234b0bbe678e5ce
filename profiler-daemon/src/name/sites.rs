//! Gives frames to the sites of a window, each distinct site once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use profiler_binary::unwind::{FrameAddress, Rule};
use profiler_model::reasons::Unnamed;
use profiler_model::{
    Frame, FrameId, Function, FunctionKind, Language, Module, ModuleId, Profile, Step,
    named_after_binary,
};
use profiler_runtime::{SourceFrame, perf_map};

use super::kernel::KernelSymbols;
use super::known_names::{Name, Sharing};
use super::native::NativeSymbols;
use super::perf_maps::PerfMaps;
use crate::collect::PerfMap;
use crate::collect::window::{Code, Site, Window};
use crate::track::{Binary, CodeId, OpenBinary};

/// How long a window waits for debuginfod. Sampling goes on meanwhile.
const DOWNLOAD_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub(super) struct NamedSite {
    /// That of its function, then those of the functions inlined there.
    pub(super) frames: Vec<FrameId>,
    pub(super) sharing: Option<Box<Sharing>>,
}

/// A site's number in the window, and the address by which it is looked up.
type Lookup = (u32, u64);

struct SiteNamer<'a> {
    window: &'a Window,
    profile: &'a mut Profile,
    sites: Vec<NamedSite>,
}

/// What the functions of one body of code have in common.
#[derive(Clone, Copy)]
struct Origin {
    module: ModuleId,
    language: Language,
}

/// Returns the sites in the order of their numbers. Their frames are interned in `profile`.
pub(super) fn name_sites(
    window: &Window,
    native: &mut NativeSymbols,
    kernel: &mut KernelSymbols,
    perf_maps: &mut PerfMaps,
    profile: &mut Profile,
) -> Vec<NamedSite> {
    let sites = vec![NamedSite::default(); window.sites.values().len()];
    let mut namer = SiteNamer { window, profile, sites };
    let mut generated: HashMap<CodeId, (&Arc<PerfMap>, Vec<_>)> = HashMap::default();
    let deadline = Instant::now() + DOWNLOAD_WAIT;
    for (id, lookups) in lookups_by_code(window) {
        match window.code.get(&id) {
            Some(Code::Binary(binary, file)) => {
                namer.name_binary(native, binary, file, &lookups, deadline);
            }
            Some(Code::Kernel) => namer.name_kernel(kernel, &lookups),
            Some(Code::Generated(prefix)) => {
                let (_, queries) =
                    generated.entry(prefix.map.id).or_insert((&prefix.map, Vec::new()));
                queries
                    .extend(lookups.iter().map(|&(site, address)| ((address, prefix.len), site)));
            }
            Some(Code::Unmapped) | None => {
                let nowhere = Origin { module: ModuleId::default(), language: Language::Native };
                for (site, _) in lookups {
                    namer.set_unnamed(site, nowhere, Unnamed::Unmapped, None);
                }
            }
        }
    }
    for (map, queries) in generated.into_values() {
        namer.name_generated(perf_maps, map, queries);
    }
    for (number, site) in (0..).zip(window.sites.values()) {
        if let Site::Source(frame, step) = site {
            namer.name_source(number, frame, *step);
        }
    }
    namer.sites
}

fn lookups_by_code(window: &Window) -> HashMap<CodeId, Vec<Lookup>> {
    let mut by_code: HashMap<CodeId, Vec<Lookup>> = HashMap::default();
    for (number, site) in (0..).zip(window.sites.values()) {
        let Site::Machine(site) = site else { continue };
        let address = match window.unwinding(number).rule {
            // No call comes before the address to which a signal handler or a fiber returns.
            Rule::Signal | Rule::FiberEntry => FrameAddress::Interrupted(site.address.resumes_at()),
            _ => site.address,
        };
        by_code.entry(site.code).or_default().push((number, address.for_lookup()));
    }
    by_code
}

impl SiteNamer<'_> {
    fn name_binary(
        &mut self,
        native: &mut NativeSymbols,
        binary: &Arc<Binary>,
        file: &Result<Arc<OpenBinary>, Unnamed>,
        lookups: &[Lookup],
        deadline: Instant,
    ) {
        let elf = binary.elf.as_ref().ok();
        let build_id = elf.and_then(|elf| elf.build_id.as_deref()).unwrap_or_default();
        let is_program = elf.is_some_and(|elf| elf.is_program);
        let module = self.module(&binary.path.to_string_lossy(), build_id, is_program);
        let origin = Origin { module, language: Language::Native };
        let why_not_open = file.as_ref().err().copied();
        let Some(elf) = elf else {
            for &(site, _) in lookups {
                self.set_unnamed(site, origin, why_not_open.unwrap_or(Unnamed::BinaryGone), None);
            }
            return;
        };
        let addresses = lookups.iter().filter_map(|&(_, offset)| elf.address_of(offset)).collect();
        let known = native.learn(binary, elf, file.as_deref().ok(), addresses, deadline);
        // No package has more symbols for the vDSO.
        let is_stripped = !known.has_symbols && !binary.is_vdso();
        let no_symbol = if is_stripped { Unnamed::NoSymbol } else { Unnamed::OutsideSymbols };
        let no_answer = why_not_open.or(known.failure).unwrap_or(Unnamed::BinaryGone);
        for &(site, offset) in lookups {
            let Some(address) = elf.address_of(offset) else {
                self.set_unnamed(site, origin, no_symbol, None);
                continue;
            };
            match known.names.get(address) {
                Some(Ok(names)) => self.set_named(site, origin, names),
                Some(Err(start)) => self.set_unnamed(site, origin, no_symbol, Some(start)),
                None => self.set_unnamed(site, origin, no_answer, Some(address)),
            }
            self.sites[site as usize].sharing = known.names.sharing(address).cloned().map(Box::new);
        }
    }

    fn name_kernel(&mut self, symbols: &mut KernelSymbols, lookups: &[Lookup]) {
        symbols.check_modules();
        let origin =
            Origin { module: self.module("[kernel]", "", false), language: Language::Kernel };
        for &(site, address) in lookups {
            self.set_function(site, origin, symbols.name(address));
        }
    }

    fn name_generated(
        &mut self,
        perf_maps: &mut PerfMaps,
        map: &Arc<PerfMap>,
        mut queries: Vec<(perf_map::Lookup, u32)>,
    ) {
        queries.sort_unstable();
        let (queries, sites): (Vec<_>, Vec<_>) = queries.into_iter().unzip();
        let names = perf_maps.look_up(map, &queries);
        let origin = Origin { module: self.module("[jit]", "", false), language: map.language };
        for (at, site) in sites.into_iter().enumerate() {
            let name = match &names {
                Ok(names) => names[at].as_deref().ok_or(Unnamed::NotInPerfMap),
                Err(reason) => Err(*reason),
            };
            self.set_function(site, origin, name);
        }
    }

    fn name_source(&mut self, site: u32, frame: &SourceFrame, step: Step) {
        let &SourceFrame { language, line, is_inlined, .. } = frame;
        let module = self.module(&format!("[{}]", language.name()), "", false);
        let own = match &frame.function {
            Ok(own) => own,
            Err(reason) => {
                return self.set_unnamed(site, Origin { module, language }, *reason, None);
            }
        };
        let [name, file] = [&own.name, &own.file].map(|text| self.profile.intern_string(text));
        let language = if own.is_stub { Language::Native } else { language };
        let start_line = own.start_line;
        let function = Function { name, file, start_line, module, language, ..Function::default() };
        let function = self.profile.intern_function(function);
        let frame =
            self.profile.intern_frame(Frame { function, line, discriminator: 0, is_inlined, step });
        self.sites[site as usize].frames.push(frame);
    }

    fn module(&mut self, path: &str, build_id: &str, is_main: bool) -> ModuleId {
        let [path, build_id] = [path, build_id].map(|text| self.profile.intern_string(text));
        self.profile.intern_module(Module { path, build_id, is_main })
    }

    /// For code of which no more than the function's name is known.
    fn set_function(&mut self, site: u32, origin: Origin, name: Result<&str, Unnamed>) {
        match name {
            Ok(function) => self.set_named(site, origin, [Name { function, ..Name::default() }]),
            Err(reason) => self.set_unnamed(site, origin, reason, None),
        }
    }

    fn set_named<'n>(
        &mut self,
        site: u32,
        Origin { module, language }: Origin,
        outermost_first: impl IntoIterator<Item = Name<'n>>,
    ) {
        for Name { function, system_name, file, start_line, line, discriminator } in outermost_first
        {
            let [name, system_name, file] =
                [function, system_name, file].map(|text| self.profile.intern_string(text));
            let function = Function {
                name,
                system_name,
                file,
                start_line,
                module,
                language,
                ..Function::default()
            };
            self.push(site, function, (line, discriminator));
        }
    }

    fn set_unnamed(&mut self, site: u32, origin: Origin, reason: Unnamed, offset: Option<u64>) {
        let Origin { module, language } = origin;
        let name = named_after_binary(self.profile.module_name(module));
        let (name, kind) = (self.profile.intern_string(&name), FunctionKind::Unnamed(reason));
        self.push(
            site,
            Function { name, module, language, kind, offset, ..Function::default() },
            (0, 0),
        );
    }

    fn push(&mut self, site: u32, function: Function, (line, discriminator): (u32, u16)) {
        let frames = &mut self.sites[site as usize].frames;
        let is_inlined = !frames.is_empty();
        let step = if is_inlined { Step::Direct } else { self.window.unwinding(site).step };
        let function = self.profile.intern_function(function);
        frames.push(self.profile.intern_frame(Frame {
            function,
            line,
            discriminator,
            is_inlined,
            step,
        }));
    }
}
