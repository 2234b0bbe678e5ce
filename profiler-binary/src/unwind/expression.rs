//! A DWARF expression for a frame's address, which is evaluated with each sample.

use gimli::{EndianSlice, EvaluationResult, LittleEndian, Location, Value};

/// OpenSSL's and the linkers' take half as many.
const MOST_BYTES: usize = 22;
/// An expression may loop.
const MOST_OPERATIONS: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expression {
    bytes: [u8; MOST_BYTES],
    len: u8,
}

/// What an expression reads.
#[derive(Clone, Copy)]
pub enum Operand {
    /// By its DWARF number.
    Register(u16),
    Word(u64),
}

impl Expression {
    /// None if it is too long.
    pub fn new(code: &[u8]) -> Option<Self> {
        let mut bytes = [0; MOST_BYTES];
        bytes.get_mut(..code.len())?.copy_from_slice(code);
        Some(Self { bytes, len: code.len() as u8 })
    }

    /// None if it is damaged, or needs more than registers and words.
    pub fn evaluate<E>(
        &self,
        mut read: impl FnMut(Operand) -> Result<u64, E>,
    ) -> Result<Option<u64>, E> {
        let code = EndianSlice::new(&self.bytes[..self.len.into()], LittleEndian);
        let encoding =
            gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };
        let mut evaluation = gimli::Expression(code).evaluation(encoding);
        evaluation.set_max_iterations(MOST_OPERATIONS);
        let mut state = evaluation.evaluate();
        loop {
            state = match state {
                Ok(EvaluationResult::RequiresRegister { register, .. }) => evaluation
                    .resume_with_register(Value::Generic(read(Operand::Register(register.0))?)),
                Ok(EvaluationResult::RequiresMemory { address, size: size @ 1..=8, .. }) => {
                    let word = read(Operand::Word(address))? & u64::MAX >> (64 - 8 * size);
                    evaluation.resume_with_memory(Value::Generic(word))
                }
                Ok(EvaluationResult::Complete) => break,
                _ => return Ok(None),
            };
        }
        Ok(match evaluation.as_result().first().map(|piece| piece.location) {
            Some(Location::Address { address }) => Some(address),
            _ => None,
        })
    }
}
