//! Boils a DWARF unwind entry down to a [`Rule`].

use gimli::{
    BaseAddresses, CallFrameInstruction, CfaRule, EndianSlice, FrameDescriptionEntry, LittleEndian,
    Operation, Reader, RegisterRule, UnwindContext, UnwindExpression, UnwindSection,
    UnwindTableRow,
};

use super::expression::Expression;
use super::rule::{Cfa, Others, Register, Rule, Saved, TableRule};
use crate::{Arch, Result};

pub(crate) type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// One function's entry, whichever section it is from.
pub(crate) trait Entry {
    fn start(&self) -> u64;
    fn end(&self) -> u64;
    /// Whether it claims that the function never touches the stack.
    fn is_empty(&self) -> bool;
    fn rule_at(&self, address: u64) -> Result<Rule>;
    /// In order of address.
    fn rules(&self) -> Result<Vec<Rule>>;
}

pub(super) struct Parsed<'a, S> {
    section: S,
    bases: BaseAddresses,
    entry: FrameDescriptionEntry<Bytes<'a>>,
    arch: Arch,
}

impl<'a, S: UnwindSection<Bytes<'a>>> Parsed<'a, S> {
    pub(super) fn new(section: S, bases: BaseAddresses, offset: usize, arch: Arch) -> Result<Self> {
        let entry = section.fde_from_offset(&bases, offset.into(), S::cie_from_offset)?;
        Ok(Self { section, bases, entry, arch })
    }

    fn rule_of(&self, row: &UnwindTableRow<usize>) -> Rule {
        if self.entry.is_signal_trampoline() {
            return Rule::Signal;
        }
        let saved = |Register(number)| self.saved(row.register(gimli::Register(number.into())));
        let return_address = row.register(self.entry.cie().return_address_register());
        if return_address == Some(RegisterRule::Undefined) {
            return Rule::Outermost;
        }
        let (cfa, others) = match (saved(self.arch.stack_pointer()), row.cfa()) {
            // `longjmp`, whose frame address is that of its buffer.
            (Saved::InRegister(register), _) => (Some(Cfa::Offset(register, 0)), Others::LOST),
            (_, &CfaRule::RegisterAndOffset { register, offset }) => {
                (offset_from(register, offset), Others::collect(self.arch, saved))
            }
            (_, &CfaRule::Expression(expression)) => {
                let whole = || Expression::new(expression.get(&self.section).ok()?.0.slice());
                let cfa = self.simplify(expression).or_else(|| whole().map(Cfa::Expression));
                (cfa, Others::collect(self.arch, saved))
            }
        };
        cfa.map_or(Rule::Unsupported, |cfa| {
            Rule::Table(TableRule {
                cfa,
                return_address: self.saved(return_address),
                frame_pointer: saved(self.arch.frame_pointer()),
                others,
            })
        })
    }

    fn saved(&self, rule: Option<RegisterRule<usize>>) -> Saved {
        match rule {
            None | Some(RegisterRule::SameValue) => Saved::Unchanged,
            Some(RegisterRule::Offset(offset)) => {
                offset.try_into().map_or(Saved::Lost, Saved::AtCfa)
            }
            Some(RegisterRule::Register(other)) => {
                other.0.try_into().map_or(Saved::Lost, |n| Saved::InRegister(Register(n)))
            }
            Some(RegisterRule::Expression(expression)) => match self.simplify(expression) {
                Some(Cfa::Offset(register, offset)) => Saved::AtRegister(register, offset),
                _ => Saved::Lost,
            },
            Some(_) => Saved::Lost,
        }
    }

    /// The expressions of realigned stacks need no evaluator.
    fn simplify(&self, expression: UnwindExpression<usize>) -> Option<Cfa> {
        let (mut code, mut value) = (expression.get(&self.section).ok()?.0, None);
        while !code.is_empty() {
            let operation = Operation::parse(&mut code, self.entry.cie().encoding()).ok()?;
            value = Some(match (value, operation) {
                (None, Operation::RegisterOffset { register, offset, .. }) => {
                    offset_from(register, offset)?
                }
                (Some(Cfa::Offset(register, offset)), Operation::Deref { size: 8, .. }) => {
                    Cfa::Stored(register, offset, 0)
                }
                (Some(Cfa::Stored(register, offset, 0)), Operation::PlusConstant { value }) => {
                    Cfa::Stored(register, offset, value.try_into().ok()?)
                }
                _ => return None,
            });
        }
        value
    }
}

impl<'a, S: UnwindSection<Bytes<'a>>> Entry for Parsed<'a, S> {
    fn start(&self) -> u64 {
        self.entry.initial_address()
    }

    fn end(&self) -> u64 {
        self.entry.end_address()
    }

    fn is_empty(&self) -> bool {
        let mut instructions = self.entry.instructions(&self.section, &self.bases);
        std::iter::from_fn(|| instructions.next().ok()?).all(|it| it == CallFrameInstruction::Nop)
    }

    fn rule_at(&self, address: u64) -> Result<Rule> {
        let mut context = UnwindContext::new();
        let row = self.entry.unwind_info_for_address(
            &self.section,
            &self.bases,
            &mut context,
            address,
        )?;
        Ok(self.rule_of(row))
    }

    fn rules(&self) -> Result<Vec<Rule>> {
        let (mut context, mut rules) = (UnwindContext::new(), Vec::new());
        let mut rows = self.entry.rows(&self.section, &self.bases, &mut context)?;
        while let Some(row) = rows.next_row()? {
            rules.push(self.rule_of(row));
        }
        Ok(rules)
    }
}

fn offset_from(register: gimli::Register, offset: i64) -> Option<Cfa> {
    Some(Cfa::Offset(Register(register.0.try_into().ok()?), offset.try_into().ok()?))
}
