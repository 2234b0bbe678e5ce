//! Names the function of an entry, with its class and namespace; and says where a closure is declared.

use std::rc::Rc;

use foldhash::HashMap;
use gimli::{AttributeValue, DW_AT_name, DW_TAG_namespace, DW_TAG_subprogram};

use super::entry::{Entry, EntryId, Unit, number};
use super::lines;
use super::units::Units;
use crate::demangle::demangle;

/// How many steps lead from a function to its declaration, and how many scopes lie around that.
const MOST_ORIGINS: usize = 8;
const MOST_SCOPES: usize = 32;
/// A local class's method is named after the function around it, and so on, this many times.
const MOST_NESTED: usize = 8;

#[derive(Default)]
pub(crate) struct Function {
    /// The linker's name if DWARF gives one, or else the name with its scope.
    pub(crate) name: String,
    /// The linker's name if DWARF gives one, or else the bare name, which is the linker's in C.
    pub(crate) system_name: String,
    /// 0 when not known.
    pub(crate) start_line: u32,
    pub(crate) closure: Option<Declaration>,
}

/// Of a closure.
pub(crate) struct Declaration {
    /// `closure`, `async_block`, `async_fn` or `lambda`.
    pub(crate) kind: String,
    /// Without its folder.
    pub(crate) file: String,
    pub(crate) line: u64,
    /// The function or namespace around it.
    pub(crate) scope: String,
}

pub(super) struct Names<'a> {
    pub(super) units: Units<'a>,
    known: HashMap<EntryId, Rc<Function>>,
    nesting: usize,
}

impl<'a> Names<'a> {
    pub(super) fn new(units: Units<'a>) -> Self {
        Self { units, known: HashMap::default(), nesting: 0 }
    }

    pub(super) fn of(&mut self, id: EntryId) -> Rc<Function> {
        if let Some(known) = self.known.get(&id) {
            return known.clone();
        }
        self.nesting += 1;
        let function = if self.nesting <= MOST_NESTED { self.read(id) } else { None };
        self.nesting -= 1;
        self.known.entry(id).or_insert(Rc::new(function.unwrap_or_default())).clone()
    }

    fn read(&mut self, mut id: EntryId) -> Option<Function> {
        let (mut linkage, mut plain, mut declared) = (None, None, None);
        let mut start_line = None;
        for _ in 0..MOST_ORIGINS {
            let unit = self.units.around(id);
            let Some((entry, unit)) = unit.and_then(|unit| Some((unit.entry(id)?, unit))) else {
                break;
            };
            let attributes = [gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name];
            linkage = linkage.or(attributes.into_iter().find_map(|it| unit.text(&entry, it)));
            plain = plain.or(unit.text(&entry, DW_AT_name));
            start_line = start_line.or(number(&entry, gimli::DW_AT_decl_line));
            let origin = unit.origin(&entry);
            declared = Some((unit, id, entry));
            let Some(origin) = origin else { break };
            id = origin;
        }
        let ((unit, id, entry), plain) = (declared?, plain.unwrap_or_default());
        let closure = self.closure(&unit, id, &entry, &plain);
        let system_name = linkage.as_deref().unwrap_or(&plain).to_owned();
        let name = match linkage {
            Some(linkage) => linkage.into_owned(),
            None if closure.is_some() || plain.is_empty() || plain.starts_with('{') => {
                plain.into_owned()
            }
            // GCC gives no linker's name to what only one file can see.
            None => match self.scope(&unit, id) {
                scope if scope.is_empty() => plain.into_owned(),
                scope => format!("{scope}::{plain}"),
            },
        };
        Some(Function { name, system_name, start_line: start_line.unwrap_or(0), closure })
    }

    /// `app::(anonymous namespace)::Parser`, for what is declared in that.
    fn scope(&mut self, unit: &Unit<'a>, id: EntryId) -> String {
        let mut parts = Vec::new();
        for outer in self.units.outline(unit).scopes(id).take(MOST_SCOPES) {
            let Some(entry) = unit.entry(outer) else { break };
            if entry.tag() == DW_TAG_subprogram {
                parts.push(demangle(&self.of(outer).name));
                break;
            }
            let unnamed = match entry.tag() == DW_TAG_namespace {
                true => "(anonymous namespace)",
                false => "{unnamed type}",
            };
            parts.push(unit.text(&entry, DW_AT_name).map_or(unnamed.to_owned(), String::from));
            if let Some(scope) = self.scope_of_stub(&entry) {
                parts.extend((!scope.is_empty()).then_some(scope));
                break;
            }
        }
        parts.reverse();
        parts.join("::")
    }

    /// GCC may put a class's stub outside its namespace, which then only its type unit tells.
    fn scope_of_stub(&mut self, stub: &Entry<'a>) -> Option<String> {
        let AttributeValue::DebugTypesRef(signature) = stub.attr_value(gimli::DW_AT_signature)?
        else {
            return None;
        };
        let (unit, definition) = self.units.type_with(signature)?;
        let declaration = unit.origin(&unit.entry(definition)?).unwrap_or(definition);
        self.nesting += 1;
        let scope = (self.nesting <= MOST_NESTED).then(|| self.scope(&unit, declaration));
        self.nesting -= 1;
        scope
    }

    fn closure(
        &mut self,
        unit: &Unit<'a>,
        id: EntryId,
        entry: &Entry<'a>,
        name: &str,
    ) -> Option<Declaration> {
        let (kind, place, in_scope) = if name.starts_with("operator()") {
            // A lambda is the call operator of a class without a name, and GCC gives only that a line.
            let class_id = self.units.outline(unit).scopes(id).next()?;
            let class = unit.entry(class_id)?;
            unit.text(&class, DW_AT_name)
                .is_none_or(|it| it.starts_with("<lambda"))
                .then_some(())?;
            let has_line = entry.has_attr(gimli::DW_AT_decl_line);
            ("lambda", if has_line { entry.clone() } else { class }, class_id)
        } else {
            (name.strip_prefix('{')?.split_once('#')?.0, entry.clone(), id)
        };
        let AttributeValue::FileIndex(file) = place.attr_value(gimli::DW_AT_decl_file)? else {
            return None;
        };
        Some(Declaration {
            kind: kind.to_owned(),
            file: lines::path(unit, file)?.rsplit('/').next()?.to_owned(),
            line: place.attr(gimli::DW_AT_decl_line)?.udata_value()?,
            scope: self.scope(unit, in_scope),
        })
    }
}
