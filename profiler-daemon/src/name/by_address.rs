//! A symbolizer that names each address by itself, so that stacks can be held against a debugger's.

use profiler_symbols::{BinaryId, Failure, Files, Symbol, Symbolizer};

use super::symbolizers::Symbolizers;

struct ByAddress;

pub(crate) fn symbolizers() -> Symbolizers {
    Symbolizers::made_by(|_| Box::new(ByAddress))
}

impl Symbolizer for ByAddress {
    fn name(
        &mut self,
        _: BinaryId,
        _: &dyn Files,
        addresses: &[u64],
    ) -> Result<Vec<Vec<Symbol>>, Failure> {
        let symbol = |address| Symbol { function: format!("{address:#x}"), ..Symbol::default() };
        Ok(addresses.iter().map(|address| vec![symbol(address)]).collect())
    }

    fn has_loaded(&mut self, _: BinaryId) -> bool {
        true
    }

    fn unload(&mut self, _: BinaryId) {}
}
