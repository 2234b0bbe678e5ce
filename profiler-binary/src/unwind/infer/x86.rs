//! Decodes x86-64.

use iced_x86::{
    Code, Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, InstructionInfoOptions,
    Mnemonic, OpAccess, OpKind,
};

use super::instruction::{Effect, Flow, Instruction};
use crate::Arch;
use crate::unwind::rule::Register;

const SP: Register = Arch::X86_64.stack_pointer();
const FP: Register = Arch::X86_64.frame_pointer();

pub(super) fn decode(
    bytes: &[u8],
    address: u64,
    factory: &mut InstructionInfoFactory,
) -> Instruction {
    let decoded = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
    let mut instruction = Instruction::new(decoded.len().max(1) as u64, flow(&decoded));
    if !matches!(instruction.flow, Flow::Next | Flow::Branch(_)) {
        return instruction;
    }
    if let Some(effects) = effects(&decoded) {
        return instruction.with(effects.into_iter().flatten());
    }
    let info = factory.info_options(&decoded, InstructionInfoOptions::NO_MEMORY_USAGE);
    for used in info.used_registers() {
        if !matches!(used.access(), OpAccess::Read | OpAccess::CondRead) {
            let register = general(used.register().full_register());
            instruction.overwrites |= register.map_or(0, |Register(number)| 1 << number);
        }
    }
    match decoded.mnemonic() {
        // The result, in `rax`.
        Mnemonic::Syscall => instruction.overwrites |= 1,
        Mnemonic::Push | Mnemonic::Pop | Mnemonic::Pushfq | Mnemonic::Popfq => {
            instruction.overwrites &= !(1 << SP.0);
            return instruction.with([add(SP, decoded.stack_pointer_increment())]);
        }
        _ => {}
    }
    instruction
}

fn flow(decoded: &iced_x86::Instruction) -> Flow {
    let target = decoded.near_branch_target();
    match decoded.flow_control() {
        _ if matches!(decoded.mnemonic(), Mnemonic::Nop | Mnemonic::Int3) => Flow::Padding,
        _ if decoded.mnemonic() == Mnemonic::Hlt => Flow::Stop,
        _ if decoded.mnemonic() == Mnemonic::Syscall => Flow::Next,
        FlowControl::Next | FlowControl::XbeginXabortXend | FlowControl::Interrupt => Flow::Next,
        FlowControl::UnconditionalBranch => Flow::Jump(target),
        FlowControl::ConditionalBranch => Flow::Branch(target),
        FlowControl::Call if decoded.is_call_near() => Flow::Call(Some(target)),
        FlowControl::IndirectCall if decoded.is_call_near_indirect() => Flow::Call(None),
        FlowControl::IndirectBranch if decoded.is_ip_rel_memory_operand() => Flow::TailCall,
        FlowControl::IndirectBranch => Flow::IndirectJump,
        FlowControl::Return if decoded.code() == Code::Retnq => Flow::Return,
        _ => Flow::Stop,
    }
}

/// Of the instructions that move whole registers, or add a constant to one.
fn effects(decoded: &iced_x86::Instruction) -> Option<[Option<Effect>; 3]> {
    let [first, second] = [0, 1].map(|operand| {
        general(decoded.op_register(operand))
            .filter(|_| decoded.op_kind(operand) == OpKind::Register)
    });
    let memory = || {
        let is_plain = decoded.memory_index() == iced_x86::Register::None
            && !matches!(decoded.segment_prefix(), iced_x86::Register::FS | iced_x86::Register::GS);
        let base = general(decoded.memory_base()).filter(|_| is_plain)?;
        Some((base, decoded.memory_displacement64() as i32))
    };
    let constant = || i32::try_from(decoded.try_immediate(1).ok()? as i64).ok();
    let pop = |to| [Some(Effect::Load { to, base: SP, offset: 0 }), Some(add(SP, 8)), None];
    let only = |effect| [Some(effect), None, None];
    Some(match (decoded.mnemonic(), first, second) {
        (Mnemonic::Push, Some(from), _) => {
            [Some(Effect::Store { from, base: SP, offset: -8 }), Some(add(SP, -8)), None]
        }
        (Mnemonic::Pop, Some(SP), _) => only(Effect::Load { to: SP, base: SP, offset: 0 }),
        (Mnemonic::Pop, Some(to), _) => pop(to),
        (Mnemonic::Leave, ..) => {
            let [load, add, _] = pop(FP);
            [Some(Effect::Copy { to: SP, from: FP, plus: 0 }), load, add]
        }
        (Mnemonic::Mov, Some(to), Some(from)) => only(Effect::Copy { to, from, plus: 0 }),
        (Mnemonic::Mov, Some(to), None) => {
            let (base, offset) = memory()?;
            only(Effect::Load { to, base, offset })
        }
        (Mnemonic::Mov, None, Some(from)) => {
            let (base, offset) = memory()?;
            only(Effect::Store { from, base, offset })
        }
        (Mnemonic::Lea, Some(to), _) => {
            let (from, plus) = memory()?;
            only(Effect::Copy { to, from, plus })
        }
        (Mnemonic::Add, Some(to), None) => only(add(to, constant()?)),
        (Mnemonic::Sub, Some(to), None) => only(add(to, constant()?.checked_neg()?)),
        _ => return None,
    })
}

fn add(register: Register, plus: i32) -> Effect {
    Effect::Copy { to: register, from: register, plus }
}

/// None for all but the sixteen of 64 bits.
fn general(register: iced_x86::Register) -> Option<Register> {
    const DWARF_NUMBERS: [u8; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
    register.is_gpr64().then(|| Register(DWARF_NUMBERS[register.number()]))
}
