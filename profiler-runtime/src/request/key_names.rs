//! The names of a thread context's keys, which its process publishes once for all (OTEP 4719).

use profiler_binary::maps;
use profiler_proto::otlp::any_value::Value;
use profiler_proto::otlp::{AnyValue, ProcessContext};
use prost::Message;

use crate::memory::Memory;

const MAPPINGS: [&str; 3] = ["/memfd:OTEL_CTX", "[anon:OTEL_CTX]", "[anon_shmem:OTEL_CTX]"];
const SIGNATURE: u64 = u64::from_le_bytes(*b"OTEL_CTX");
const VERSION: u32 = 2;
const LARGEST_PAYLOAD: u32 = 1 << 20;
const KEY_MAP: &str = "threadlocal.attribute_key_map";

/// By a key's number in the process, its place among the keys that the user has named.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KeyNames(pub(super) Vec<Option<usize>>);

impl KeyNames {
    /// `maps` is the text of the process's file of that name. None while the names are being changed.
    pub fn read(maps: &[u8], memory: &dyn Memory, named: &[String]) -> Option<Self> {
        let is_context = |mapping: &maps::Mapping| {
            let name = mapping.path.as_os_str().as_encoded_bytes();
            MAPPINGS.iter().any(|start| name.starts_with(start.as_bytes()))
        };
        let payload = maps::all(maps)
            .filter(is_context)
            .find_map(|it| payload(memory, it.addresses.start))?;
        let context = ProcessContext::decode(&*payload).ok()?;
        let keys = context.attributes.into_iter().find(|it| it.key == KEY_MAP)?;
        let Value::ArrayValue(keys) = keys.value?.value? else { return None };
        let place = |key: &AnyValue| match &key.value {
            Some(Value::StringValue(key)) => named.iter().position(|name| name == key),
            _ => None,
        };
        Some(Self(keys.values.iter().take(256).map(place).collect()))
    }
}

fn payload(memory: &dyn Memory, address: u64) -> Option<Vec<u8>> {
    let published_at = memory.word(address, 16).filter(|&time| time != 0)?;
    let header = memory.block(address, 32)?;
    let size = header.u32(12);
    (header.word(0) == SIGNATURE && header.u32(8) == VERSION && size <= LARGEST_PAYLOAD)
        .then_some(())?;
    let payload = memory.bytes(header.word(24), size.into())?;
    (memory.word(address, 16)? == published_at).then_some(payload)
}
