//! Reads a method's name, source file and lines.

use std::ops::Range;

use super::stream::{Encoding, Stream};
use super::vm_structs::VmStructs;
use crate::function::{Function, LONGEST_NAME, Lines};
use crate::memory::Memory;

const HAS_LINE_TABLE: u16 = 1;
/// The tag of a constant that is a symbol.
const UTF8: u8 = 1;
/// Where the bytes of an `Array<u1>` start.
const ARRAY_DATA: u64 = 4;
const LARGEST_TABLES: u64 = 1 << 20;
/// Classes that the JDK generates, and numbers in the order in which they happen to be made.
const NUMBERED_CLASSES: [&str; 6] = [
    "$$Lambda",
    "$Proxy",
    "jdk.proxy",
    "GeneratedMethodAccessor",
    "GeneratedConstructorAccessor",
    "GeneratedSerializationConstructorAccessor",
];

pub(super) struct MethodFields {
    encoding: Encoding,
    /// Of `Method`.
    constant_part: u64,
    /// Of `ConstMethod`, which the bytecodes follow, and the line table those.
    head: u64,
    words: u64,
    pool: u64,
    flags: u64,
    code_size: u64,
    name_index: u64,
    /// Of `ConstantPool`, which the constants follow.
    pool_head: u64,
    pool_len: u64,
    tags: u64,
    holder: u64,
    source_in_pool: Option<u64>,
    /// Of `Klass`.
    class_name: u64,
    source_in_class: Option<u64>,
    /// Of `Symbol`.
    symbol_len: u64,
    symbol_text: u64,
}

impl MethodFields {
    pub(super) fn of(tables: &VmStructs, encoding: Encoding) -> Option<Self> {
        let method = |field| tables.offset("ConstMethod", field);
        let pool = |field| tables.offset("ConstantPool", field);
        Some(Self {
            encoding,
            constant_part: tables.offset("Method", "_constMethod")?,
            head: tables.size("ConstMethod")?,
            words: method("_constMethod_size")?,
            pool: method("_constants")?,
            flags: method("_flags").or(method("_flags._flags"))?,
            code_size: method("_code_size")?,
            name_index: method("_name_index")?,
            pool_head: tables.size("ConstantPool")?,
            pool_len: pool("_length")?,
            tags: pool("_tags")?,
            holder: pool("_pool_holder")?,
            source_in_pool: pool("_source_file_name_index"),
            class_name: tables.offset("Klass", "_name")?,
            source_in_class: tables.offset("InstanceKlass", "_source_file_name_index"),
            symbol_len: tables.offset("Symbol", "_length")?,
            symbol_text: tables.offset("Symbol", "_body")?,
        })
    }

    /// Differs between two methods of classes that are loaded at the same time.
    pub(super) fn identity(&self, memory: &dyn Memory, method: u64) -> Option<u64> {
        let address = memory.word(method, self.constant_part)?;
        let own = memory.block(address, self.head)?;
        Some(
            address
                ^ own.word(self.pool).rotate_left(20)
                ^ u64::from(own.u16(self.name_index)) << 48,
        )
    }

    /// With the addresses of its bytecodes.
    pub(super) fn read(&self, memory: &dyn Memory, method: u64) -> Option<(Function, Range<u64>)> {
        let address = memory.word(method, self.constant_part)?;
        let own = memory.block(address, self.head)?;
        let pool = memory.block(own.word(self.pool), self.pool_head)?;
        let constant = |index: u16| {
            let tag = memory.array(pool.word(self.tags), ARRAY_DATA + u64::from(index))?;
            let is_symbol = u32::from(index) < pool.u32(self.pool_len) && tag == [UTF8];
            let at = is_symbol.then_some(self.pool_head + 8 * u64::from(index))?;
            self.symbol(memory, memory.word(own.word(self.pool), at)?)
        };
        let name = constant(own.u16(self.name_index))?;
        let holder = pool.word(self.holder);
        let class = self.symbol(memory, memory.word(holder, self.class_name)?)?;
        let source = match self.source_in_pool {
            Some(index) => Some(pool.u16(index)),
            None => self.source_in_class.and_then(|index| memory.u16(holder, index)),
        };
        let folder = class.rfind('/').map_or("", |slash| &class[..=slash]);
        let file = source.and_then(constant).map(|name| format!("{folder}{name}"));

        let code = address + self.head..address + self.head + u64::from(own.u16(self.code_size));
        let rest = (address + 8 * u64::from(own.u32(self.words))).checked_sub(code.end)?;
        let lines = match own.u16(self.flags) & HAS_LINE_TABLE {
            0 => Lines::default(),
            _ => lines(&memory.bytes(code.end, rest.min(LARGEST_TABLES))?, self.encoding),
        };
        let name = format!("{}.{name}", stable_class_name(&class));
        let (file, start_line) = (file.unwrap_or_default(), lines.lowest());
        Some((Function { name, file, start_line, is_stub: false, lines }, code))
    }

    fn symbol(&self, memory: &dyn Memory, address: u64) -> Option<String> {
        let len = u64::from(memory.u16(address, self.symbol_len).filter(|&len| len > 0)?);
        let bytes = memory.bytes(address + self.symbol_text, len.min(LONGEST_NAME))?;
        // Symbols hold no NUL, so what does is no symbol.
        let end = if len > LONGEST_NAME { "…" } else { "" };
        (!bytes.contains(&0)).then(|| String::from_utf8_lossy(&bytes).into_owned() + end)
    }
}

/// A byte holds the changes of the bytecode index and the line, unless they are too large for it.
fn lines(table: &[u8], encoding: Encoding) -> Lines {
    const ESCAPE: u8 = 0xff;
    let mut stream = Stream { bytes: table, encoding };
    let changes = std::iter::from_fn(|| match stream.byte()? {
        0 => None,
        ESCAPE => Some((stream.signed()?, stream.signed()?)),
        both => Some(((both >> 3).into(), (both & 7).into())),
    });
    let entries = changes.scan((0_u32, 0_u32), |last, (index, line)| {
        *last = (last.0.wrapping_add_signed(index), last.1.wrapping_add_signed(line));
        Some(*last)
    });
    Lines::new(entries.collect())
}

/// As Java writes it, without what would differ in the next run.
fn stable_class_name(internal: &str) -> String {
    // A hidden class has its address in its name.
    let mut name = internal.split("+0x").next().unwrap_or(internal).replace('/', ".");
    for mark in NUMBERED_CLASSES {
        let Some(start) = name.find(mark).map(|at| at + mark.len()) else { continue };
        let number = name[start..].strip_prefix('$').unwrap_or(&name[start..]);
        let rest = number.trim_start_matches(|it: char| it.is_ascii_digit());
        if rest.is_empty() || rest.starts_with('.') {
            name.replace_range(start..name.len() - rest.len(), "");
        }
    }
    name
}

#[test]
fn generated_classes_have_the_same_name_in_every_run() {
    for (internal, shown) in [
        ("com/acme/Cart$1", "com.acme.Cart$1"),
        ("com/acme/Cart$$Lambda$12", "com.acme.Cart$$Lambda"),
        ("com/acme/Cart$$Lambda$12+0x0000000800c01000", "com.acme.Cart$$Lambda"),
        ("com/acme/Cart$$Lambda+0x00007f0a14001000", "com.acme.Cart$$Lambda"),
        ("java/lang/invoke/LambdaForm$MH+0x0000000800c00c00", "java.lang.invoke.LambdaForm$MH"),
        ("jdk/proxy2/$Proxy31", "jdk.proxy.$Proxy"),
        ("sun/reflect/GeneratedMethodAccessor7", "sun.reflect.GeneratedMethodAccessor"),
        ("com/acme/Net$Proxy2Handler", "com.acme.Net$Proxy2Handler"),
    ] {
        assert_eq!(stable_class_name(internal), shown);
    }
}
