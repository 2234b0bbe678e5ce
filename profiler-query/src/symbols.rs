//! Gives names, when a profile is read, to code that had none when it was recorded.

use std::collections::{BTreeMap, BTreeSet};

use profiler_model::reasons::Unnamed;
use profiler_model::{FunctionId, FunctionKind, NewName, Profile};
use profiler_symbols::Wanted;

use crate::error::{Error, Result};
use crate::note::Note;
use crate::query::Query;
use crate::selected::Selected;

pub(crate) fn name_unnamed(query: &Query, selected: &mut Selected) -> Result<()> {
    let Some(library) = query.symbols.as_deref() else { return Ok(()) };
    library
        .check()
        .map_err(|(path, cause)| Error::NoSymbolsAt { path: path.display().to_string(), cause })?;
    let side = &mut selected.side;
    let mut wanted = BTreeMap::<String, Wanted>::new();
    for profile in side.profiles.iter().chain(&side.neighbours) {
        for (id, address) in unnamed(profile) {
            let function = profile.function_by_id(id);
            let module = profile.module(function.module);
            let binary = wanted.entry(profile.string(module.build_id).to_owned()).or_default();
            binary.path = profile.string(module.path).into();
            binary.addresses.insert(address);
            binary.lacks_symbols |= function.kind != FunctionKind::Unnamed(Unnamed::OutsideSymbols);
        }
    }
    let found = library.name(&wanted);
    let is_unused = library.has_paths()
        && !found.iter().any(|(id, names)| library.holds(id) && !names.is_empty());
    if is_unused {
        let name = |(id, binary): (&String, &Wanted)| {
            let file = binary.path.file_name().unwrap_or_default().to_string_lossy();
            (!id.is_empty()).then(|| format!("{file} ({id})"))
        };
        let binaries: BTreeSet<_> = wanted.iter().filter_map(name).collect();
        selected.notes.push(Note::SymbolsUnused(binaries.into_iter().collect()));
    }
    for profile in side.profiles.iter_mut().chain(&mut side.neighbours) {
        let new_name = |(id, address): (FunctionId, u64)| {
            let function = profile.function_by_id(id);
            let build_id = profile.string(profile.module(function.module).build_id);
            let new = match found.get(build_id).and_then(|names| names.get(&address)) {
                Some(symbol) => {
                    NewName::Found { name: symbol.function.clone(), file: symbol.file.clone() }
                }
                None if query.shows_addresses => {
                    let binary = profile.module_name(function.module).trim_matches(['[', ']']);
                    NewName::StandIn(format!("[{binary}+{address:#x}]"))
                }
                None => return None,
            };
            Some((id, new))
        };
        let names: Vec<_> = unnamed(profile).filter_map(new_name).collect();
        if !names.is_empty() {
            *profile = profile.renamed(names);
        }
    }
    Ok(())
}

fn unnamed(profile: &Profile) -> impl Iterator<Item = (FunctionId, u64)> {
    profile.function_ids().filter_map(|id| {
        let function = profile.function_by_id(id);
        Some((id, function.offset.filter(|_| matches!(function.kind, FunctionKind::Unnamed(_)))?))
    })
}
