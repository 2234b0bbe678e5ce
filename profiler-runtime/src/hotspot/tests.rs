//! A made-up JVM with one method, whole and damaged.

use std::sync::Arc;

use profiler_binary::Arch;
use profiler_binary::unwind::FrameAddress;
use proptest::prelude::*;

use super::reader::JvmReader;
use super::vm_structs::Exports;
use crate::testing::{Arena, damage, packed, seeded};

/// Where the compiled method's call returns to, from its first instruction.
const AFTER_CALL: u64 = 24;

/// Lays out structures with a word for each field, and describes them as HotSpot does.
#[derive(Default)]
struct Builder {
    arena: Arena,
    /// Type, field, whether it is static, and its offset or address.
    fields: Vec<(&'static str, &'static str, bool, u64)>,
    sizes: Vec<(&'static str, u64)>,
}

struct Jvm {
    memory: Arena,
    exports: Arc<Exports>,
    code: u64,
    interpreter: u64,
    /// That of an interpreted frame.
    fp: u64,
}

impl Builder {
    fn object(&mut self, of_type: &'static str, fields: &[(&'static str, u64)]) -> u64 {
        let start = self.arena.end();
        for &(field, value) in fields {
            self.fields.push((of_type, field, false, self.arena.add(&[value]) - start));
        }
        self.sizes.push((of_type, self.arena.end() - start));
        start
    }

    fn global(&mut self, of_type: &'static str, field: &'static str, value: u64) {
        self.fields.push((of_type, field, true, self.arena.add(&[value])));
    }

    fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> u64 {
        self.arena.add(&packed(bytes.as_ref()))
    }

    /// Returns the addresses of the method and of its bytecodes. Line 9 starts at the fifth of them.
    fn method(&mut self) -> (u64, u64) {
        let [name, file, class] = ["add", "C.java", "a/Cart"].map(|text| {
            self.object(
                "Symbol",
                &[("_length", text.len() as u64), ("_body", packed(text.as_bytes())[0])],
            )
        });
        let (holder, tags) =
            (self.object("Klass", &[("_name", class)]), self.bytes([2, 0, 0, 0, 1, 1]));
        let pool = self.object(
            "ConstantPool",
            &[
                ("_length", 2),
                ("_tags", tags),
                ("_pool_holder", holder),
                ("_source_file_name_index", 1),
            ],
        );
        self.arena.add(&[name, file]);
        let constant_part = self.object(
            "ConstMethod",
            &[
                ("_constMethod_size", 7),
                ("_constants", pool),
                ("_flags", 1),
                ("_code_size", 8),
                ("_name_index", 0),
            ],
        );
        let bytecodes = self.bytes([0, 0, 0, 0, 0, 0, 0, 0, 7, 4 << 3 | 2]);
        (self.object("Method", &[("_constMethod", constant_part)]), bytecodes)
    }

    /// The method, inlined into itself. Returns the addresses of its code and of the interpreter.
    fn code_cache(&mut self, method: u64) -> (u64, u64) {
        let name = self.bytes("nmethod");
        let start = self.object("HeapBlock::Header", &[("_used", 1)]);
        self.sizes.push(("HeapBlock", 8));
        let blob = self.object(
            "nmethod",
            &[
                ("_name", name),
                ("_size", 256),
                ("_frame_size", 8),
                ("_frame_complete_offset", 5),
                ("_verified_entry_offset", 0),
                ("_orig_pc_offset", 8),
                ("_method", method),
                ("_compile_id", 1),
                ("_deoptimize_offset", 180),
                ("_metadata_offset", 112),
                ("_scopes_pcs_offset", 120),
                ("_dependencies_offset", 136),
                ("_scopes_data_offset", 136),
                ("_code_offset", 144),
            ],
        );
        self.arena.add(&[method]);
        self.object("PcDesc", &[("_pc_offset", AFTER_CALL), ("_scope_decode_offset", 1)]);
        self.bytes([0, 4, 1, 6, 0, 1, 1]);
        let code = self.bytes([0x55, 0x48, 0x83, 0xec, 0x30, 0x48, 0x83, 0xc4, 0x30, 0x5d, 0xc3]);
        let (interpreter, end) = (blob + 256, blob + 300);
        let segments = self.bytes([0, 1, 2]);
        self.object("VirtualSpace", &[("_low_boundary", 0), ("_high_boundary", 0)]);
        let heap = self.object(
            "CodeHeap",
            &[("_memory", start), ("_end", end), ("_segmap", segments), ("_log2_segment_size", 7)],
        );
        self.global("CodeCache", "_heap", heap);
        let queue =
            self.object("StubQueue", &[("_stub_buffer", interpreter), ("_buffer_limit", 32)]);
        self.global("AbstractInterpreter", "_code", queue);
        self.global("StubRoutines", "_call_stub_return_address", end - 1);
        (code, interpreter)
    }

    fn counters(&mut self) {
        let prologue = self.object("PerfDataPrologue", &[("entry_offset", 16), ("num_entries", 1)]);
        self.object(
            "PerfDataEntry",
            &[("name_offset", 24), ("data_offset", 16), ("entry_length", 0)],
        );
        self.bytes("java.cls.unloadedClasses");
        self.global("PerfMemory", "_prologue", prologue);
    }

    fn exports(&mut self) -> Exports {
        let (mut fields, mut sizes) = (Vec::new(), Vec::new());
        for (of_type, field, is_static, value) in std::mem::take(&mut self.fields) {
            fields.extend([self.bytes(of_type), self.bytes(field), is_static.into(), value]);
        }
        for (of_type, size) in std::mem::take(&mut self.sizes) {
            sizes.extend([self.bytes(of_type), size]);
        }
        let [fields, sizes] =
            [fields, sizes].map(|table| self.arena.add(&[table, vec![0]].concat()));
        let variables = [
            ("Structs", fields),
            ("StructEntryArrayStride", 32),
            ("StructEntryTypeNameOffset", 0),
            ("StructEntryFieldNameOffset", 8),
            ("StructEntryIsStaticOffset", 16),
            ("StructEntryOffsetOffset", 24),
            ("StructEntryAddressOffset", 24),
            ("Types", sizes),
            ("TypeEntryArrayStride", 16),
            ("TypeEntryTypeNameOffset", 0),
            ("TypeEntrySizeOffset", 8),
        ];
        Exports(variables.iter().map(|&(name, it)| (name.into(), self.arena.add(&[it]))).collect())
    }
}

impl Jvm {
    fn new() -> Self {
        let mut builder = Builder::default();
        let release = builder.bytes("17.0.1");
        for (field, value) in
            [("_vm_major_version", 17), ("_vm_security_version", 1), ("_s_vm_release", release)]
        {
            builder.global("Abstract_VM_Version", field, value);
        }
        let (method, bytecodes) = builder.method();
        let (code, interpreter) = builder.code_cache(method);
        builder.counters();
        builder.arena.add(&[code + AFTER_CALL, 0, bytecodes + 5, 0, 0, 0, 0, method, 0, 0]);
        let fp = builder.arena.add(&[0, code + AFTER_CALL]);
        let exports = Arc::new(builder.exports());
        Self { memory: builder.arena, exports, code, interpreter, fp }
    }

    fn reader(&self) -> JvmReader {
        JvmReader::new(self.exports.clone(), 0)
    }
}

#[test]
fn a_method_has_its_line_whether_it_is_interpreted_compiled_or_inlined() {
    let jvm = Jvm::new();
    let names = |pc| {
        jvm.memory.names(&mut jvm.reader(), Arch::X86_64, FrameAddress::Return(pc), jvm.fp, false)
    };
    assert_eq!(names(jvm.interpreter + 8), ["a.Cart.add:9"]);
    assert_eq!(names(jvm.code + AFTER_CALL), ["a.Cart.add:9", "a.Cart.add:7"]);
}

#[test]
fn fuzz_a_damaged_jvm_gives_a_bounded_number_of_frames() {
    let jvm = Jvm::new();
    proptest!(seeded(256), |(damage in damage(), offset in 0..48_u64)| {
        let (memory, mut reader) = (jvm.memory.damaged(&damage), jvm.reader());
        for pc in [jvm.code + AFTER_CALL, jvm.code + offset, jvm.interpreter + offset] {
            for address in [FrameAddress::Return(pc), FrameAddress::Interrupted(pc)] {
                for arch in [Arch::X86_64, Arch::Aarch64] {
                    prop_assert!(memory.names(&mut reader, arch, address, jvm.fp, false).len() <= 257);
                }
            }
        }
    });
}
