//! Reads a function's name, script and lines from its `SharedFunctionInfo`.

use std::sync::Arc;

use super::heap::{Heap, small_integer};
use super::layout::{SCRIPT_ID, SCRIPT_LINE_OFFSET, SCRIPT_NAME, SCRIPT_SOURCE};
use super::positions;
use crate::cache::{Cache, Key};
use crate::function::{Function, LONGEST_NAME, LONGEST_PATH, Lines};
use crate::memory::Block;

/// A scope with this many variables keeps their names in a table of its own.
const MOST_LISTED_NAMES: u64 = 75;
/// The lines of a larger script are not counted.
const LONGEST_SOURCE: u64 = 64 << 20;
const MOST_LINES: usize = 1 << 20;
/// Of a `SharedFunctionInfo`: its bytecode, or baseline code that has the bytecode.
const FUNCTION_DATA: u64 = 8;

/// A function as a sample found it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Shared {
    pub(super) pointer: u64,
    pub(super) stamp: u64,
}

#[derive(Clone)]
pub(super) struct Known {
    pub(super) function: Arc<Function>,
    /// By the offset of a character. None for a builtin.
    pub(super) script_lines: Option<Key>,
}

struct Script {
    path: String,
    lines: Lines,
}

pub(super) struct Functions<'a> {
    pub(super) heap: Heap<'a>,
    pub(super) cache: &'a mut Cache,
    pub(super) process: u64,
}

impl Functions<'_> {
    /// The function that lies there now.
    pub(super) fn now_at(&self, pointer: u64) -> Shared {
        Shared { pointer, stamp: self.heap.memory.stamp(&self.heap.layout.recipe, pointer) }
    }

    /// None if it has moved or died since it was stamped, and was not read before.
    pub(super) fn get(&mut self, shared: Shared) -> Option<Known> {
        let key = Key { process: self.process, address: shared.pointer, stamp: shared.stamp };
        if let Some(known) = self.cache.get::<Known>(key) {
            return Some(known.clone());
        }
        let (function, script_lines) = self.read(shared.pointer)?;
        let known = Known { function: self.cache.intern(function), script_lines };
        (self.now_at(shared.pointer) == shared).then(|| {
            self.cache.put(key, known.clone(), 0);
            known
        })
    }

    /// 0 if it is not known.
    pub(super) fn line(&mut self, known: &Known, offset: Option<u32>) -> u32 {
        let script = known.script_lines.and_then(|key| self.script(key));
        script.zip(offset).map_or(0, |(script, offset)| script.lines.at(offset))
    }

    /// The pointer to its bytecode.
    pub(super) fn bytecode(&self, shared: u64) -> Option<u64> {
        let Heap { layout, .. } = self.heap;
        let data = self.heap.field(shared, FUNCTION_DATA)?;
        match self.heap.type_of(data)? {
            found if found == layout.types.code => self.heap.field(data, layout.code.data),
            found => (found == layout.types.bytecode_array).then_some(data),
        }
    }

    fn read(&mut self, pointer: u64) -> Option<(Function, Option<Key>)> {
        let (heap, layout) = (self.heap, self.heap.layout);
        let own = heap.of_type(pointer, layout.types.shared, layout.literal_id + 8)?;
        let Some(script) = self.script_of(&own)? else {
            let name = heap.text(own.word(layout.name_or_scope), LONGEST_NAME).unwrap_or_default();
            let name = if name.is_empty() { "<anonymous>" } else { &name };
            return Some((
                Function { name: format!("{name} (builtin)"), ..Function::default() },
                None,
            ));
        };
        let key =
            Key { process: self.process, address: script, stamp: heap.field(script, SCRIPT_ID)? };
        let script = self.script(key)?;
        let (name, start_line) = match own.u32(layout.literal_id + 4) {
            0 => ("<script>".to_owned(), script.lines.at(0)),
            _ => {
                let (name, start) = self.scope(own.word(layout.name_or_scope))?;
                let line = script.lines.at(start);
                match start {
                    _ if !name.is_empty() => (name, line),
                    // Node makes a function of each CommonJS file.
                    0 => ("<module>".to_owned(), line),
                    _ => (format!("<anonymous:{line}>"), line),
                }
            }
        };
        let table = self.bytecode(pointer).and_then(|it| heap.field(it, layout.bytecode_positions));
        let table = table.and_then(|table| heap.bytes(table)).unwrap_or_default();
        let lines = positions::entries(&table, layout.positions_have_flags)
            .filter_map(|(at, position)| Some((at, script.lines.at(position.offset()?))));
        let lines = Lines::new(lines.collect());
        Some((Function::in_file(&name, script.path.clone(), start_line, lines), Some(key)))
    }

    /// The inner None is for a builtin.
    fn script_of(&self, shared: &Block) -> Option<Option<u64>> {
        let (heap, types) = (self.heap, &self.heap.layout.types);
        let pointer = shared.word(heap.layout.script);
        match heap.type_of(pointer)? {
            found if found == types.script => Some(Some(pointer)),
            found if found == types.oddball => Some(None),
            // Under a debugger, V8 10 and 11 put its notes in between.
            _ => {
                let mut fields = (1..6).filter_map(|word| heap.field(pointer, 8 * word));
                fields.find(|&field| heap.type_of(field) == Some(types.script)).map(Some)
            }
        }
    }

    fn script(&mut self, key: Key) -> Option<Arc<Script>> {
        if let Some(script) = self.cache.get::<Arc<Script>>(key) {
            return Some(script.clone());
        }
        // The collector may move a string while it is read. The last try settles for no lines.
        let script = (1..=3).find_map(|attempt| self.read_script(key, attempt < 3))?;
        let script = Arc::new(script);
        self.cache.put(key, script.clone(), script.path.len() + script.lines.bytes());
        Some(script)
    }

    fn read_script(&self, key: Key, needs_lines: bool) -> Option<Script> {
        let heap = self.heap;
        let fields = || heap.of_type(key.address, heap.layout.types.script, SCRIPT_ID + 8);
        let own = fields().filter(|own| own.word(SCRIPT_ID) == key.stamp)?;
        let name = own.word(SCRIPT_NAME);
        let url = match heap.type_of(name)? {
            found if found == heap.layout.types.oddball => String::new(),
            _ => heap.text(name, LONGEST_PATH)?,
        };
        let first_line = small_integer(own.word(SCRIPT_LINE_OFFSET))?.wrapping_add(1);
        // A young source has no type for as long as a collection takes, and is read after that.
        heap.type_of(own.word(SCRIPT_SOURCE))?;
        let lines = self.count_lines(own.word(SCRIPT_SOURCE), first_line);
        let lines = lines.or_else(|| (!needs_lines).then(Lines::default))?;
        let now = fields()?;
        let is_same = |&offset| now.word(offset) == own.word(offset);
        let is_unchanged = [SCRIPT_SOURCE, SCRIPT_NAME, SCRIPT_ID].iter().all(is_same);
        is_unchanged.then(|| Script { path: path_of(&url).to_owned(), lines })
    }

    /// Nothing is kept of the source but where its lines start.
    fn count_lines(&self, source: u64, first_line: u32) -> Option<Lines> {
        let len = self.heap.length(source).filter(|&len| len <= LONGEST_SOURCE)?;
        let (mut starts, mut offset) = (vec![0], 0);
        self.heap.characters(source, len, &mut |piece| {
            let ends = (offset + 1..).zip(piece).filter(|&(_, &unit)| unit == u16::from(b'\n'));
            starts.extend(ends.map(|(start, _)| start).take(MOST_LINES + 1 - starts.len()));
            offset += piece.len() as u32;
        })?;
        let lines = (0..).map(|number| first_line.wrapping_add(number));
        (starts.len() <= MOST_LINES).then(|| Lines::new(starts.into_iter().zip(lines).collect()))
    }

    /// The name of a function, and the offset at which it starts.
    fn scope(&self, pointer: u64) -> Option<(String, u32)> {
        let (heap, first) = (self.heap, self.heap.layout.first_variable);
        // The way into WebAssembly has a name and no scope.
        if let Some(name) = heap.text(pointer, LONGEST_NAME) {
            return Some((name, u32::MAX));
        }
        let head = heap.of_type(pointer, heap.layout.types.scope, 8 + 8 * first)?;
        // Its variables have a name and a word of facts each. Then come the function's own name,
        // its variable, and the name that was inferred from where it is assigned.
        let variables = u64::from(small_integer(head.word(24))?);
        let names = if variables < MOST_LISTED_NAMES { variables } else { 1 };
        let word = |index| heap.field(pointer, 8 + 8 * (first + names + variables + index));
        let (own, inferred) = (word(0)?, word(2)?);
        small_integer(word(1)?)?;
        let mut name = if own == 0 { String::new() } else { heap.text(own, LONGEST_NAME)? };
        if name.is_empty() {
            name = heap.text(inferred, LONGEST_NAME).unwrap_or_default();
        }
        let start = if first > 3 { head.word(32) } else { word(3)? };
        Some((name, small_integer(start)?))
    }
}

/// A URL may hold more than a path: a `data:` one the very source, and a query anything.
fn path_of(url: &str) -> &str {
    match url.split_once("://") {
        _ if url.is_empty() => "eval",
        _ if url.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:")) => "data:",
        Some(("file", path)) => path.split(['?', '#']).next().unwrap_or(path),
        Some(_) => url.split(['?', '#']).next().unwrap_or(url),
        None => url,
    }
}

#[test]
fn only_the_path_of_a_scripts_url_is_kept() {
    for (url, path) in [
        ("/srv/what?.js", "/srv/what?.js"),
        ("file:///srv/app.mjs?token=secret", "/srv/app.mjs"),
        ("data:text/javascript,const key='secret'", "data:"),
        ("", "eval"),
    ] {
        assert_eq!(path_of(url), path);
    }
}

#[test]
fn a_script_that_is_first_met_during_a_collection_gets_its_lines_afterwards() {
    let [script, source, script_map, string_map] = [0x10000, 0x20000, 0x30000, 0x40000];
    let (mut layout, mut memory) =
        (super::layout::Layout::default(), crate::testing::Sparse::default());
    layout.types.script = 200;
    for (object, map, its_type) in [(script, script_map, 200u16), (source, string_map, 8)] {
        memory.put(object, &[0; 80]);
        memory.put_word(object, map + 1);
        memory.put(map + 12, &its_type.to_ne_bytes());
    }
    memory.put(source + 12, b"\x05\0\0\0a\nb\nc");
    memory.put_word(script + SCRIPT_SOURCE, source + 1);
    memory.put(0x50000, &[0; 16]);
    memory.put_word(0x50000, string_map + 1);
    memory.put_word(script + SCRIPT_NAME, 0x50001);

    let mut cache = Cache::default();
    let lines = [source, string_map + 1].map(|map| {
        memory.put_word(source, map);
        let heap = Heap { layout: &layout, memory: &memory };
        let key = Key { process: 1, address: script + 1, stamp: 0 };
        Functions { heap, cache: &mut cache, process: 1 }.script(key).map(|it| it.lines.at(4))
    });
    assert_eq!(lines, [None, Some(3)]);
}
