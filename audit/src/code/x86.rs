//! x86-64 instructions as steps.

use std::sync::LazyLock;

use iced_x86::{
    CpuidFeature, Decoder, DecoderOptions, EncodingKind, FlowControl, Instruction,
    InstructionInfoFactory, InstructionInfoOptions, Mnemonic, OpAccess, OpKind, Register,
};

use super::step::{
    FIRST_VECTOR, Flow, Memory, Operand, Operation, Outline, Relocations, Step, TEMPORARY,
};
use crate::report::InstructionSet;

/// rax, rcx, rdx, rsi, rdi and r8 to r11.
const CALL_CLOBBERS: u32 = 0x0FC7;

fn instructions(address: u64, bytes: &[u8]) -> impl Iterator<Item = Instruction> {
    Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).into_iter()
}

pub fn outline(
    address: u64,
    bytes: &[u8],
    relocations: &Relocations,
    mut visit: impl FnMut(Outline),
) {
    for instruction in instructions(address, bytes) {
        let mnemonic = instruction.mnemonic();
        let shifts = matches!(mnemonic, Mnemonic::Shr | Mnemonic::Psrld | Mnemonic::Vpsrld);
        visit(Outline {
            address: instruction.ip(),
            flow: flow(&instruction, relocations),
            shift: shifts.then(|| instruction.immediate8().into()),
            is_padding: is_padding(&instruction),
            detects: mnemonic == Mnemonic::Cpuid,
        });
    }
}

fn is_padding(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3)
}

/// The address that the linker will put into the instruction, if it will. The inner `None` is for
/// one in another file.
fn relocated(instruction: &Instruction, relocations: &Relocations) -> Option<Option<u64>> {
    let end = instruction.next_ip().max(instruction.ip());
    let (place, relocation) = relocations.range(instruction.ip()..end).next()?;
    // A relative address counts from the instruction's end, which the addend makes up for.
    let rest = if relocation.is_absolute { 0 } else { end - place };
    Some(relocation.target.map(|target| target.wrapping_add(rest)))
}

fn flow(instruction: &Instruction, relocations: &Relocations) -> Flow {
    let target =
        || relocated(instruction, relocations).unwrap_or(Some(instruction.near_branch_target()));
    match instruction.flow_control() {
        FlowControl::Next | FlowControl::XbeginXabortXend | FlowControl::Interrupt => Flow::Next,
        FlowControl::Call => Flow::Call(target()),
        FlowControl::IndirectCall => Flow::Call(None),
        FlowControl::ConditionalBranch => target().map_or(Flow::Next, Flow::Branch),
        FlowControl::UnconditionalBranch => target().map_or(Flow::Leave, Flow::Jump),
        FlowControl::Return => Flow::Return,
        FlowControl::IndirectBranch => Flow::JumpToComputed,
        FlowControl::Exception => Flow::Leave,
    }
}

pub fn steps(address: u64, bytes: &[u8], relocations: &Relocations) -> Vec<Step> {
    let (mut steps, mut factory) = (Vec::new(), InstructionInfoFactory::new());
    for instruction in instructions(address, bytes) {
        let info = factory.info_options(&instruction, InstructionInfoOptions::NO_MEMORY_USAGE);
        let (operation, is_logic, is_float_logic) = OPERATIONS[instruction.mnemonic() as usize];
        let mut step = Step {
            address: instruction.ip(),
            flow: flow(&instruction, relocations),
            operation,
            is_logic,
            is_float_logic,
            is_padding: is_padding(&instruction),
            mnemonic: instruction.mnemonic() as u32,
            reference: relocated(&instruction, relocations)
                .unwrap_or_else(|| reference(&instruction)),
            ..Step::default()
        };
        let mut inputs = step.inputs.iter_mut();
        for index in 0..instruction.op_count() {
            let (operand, access) = (operand(&instruction, index), info.op_access(index));
            if index == 0 && !matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::None)
            {
                step.result = operand;
            }
            if index > 0 || matches!(access, OpAccess::Read | OpAccess::ReadWrite) {
                inputs.next().into_iter().for_each(|input| *input = operand);
            }
            let register = instruction.op_register(index);
            if instruction.op_kind(index) == OpKind::Register && register.is_vector_register() {
                step.vector_bits = step.vector_bits.max(8 * register.size() as u32);
            }
        }
        for used in info.used_registers().iter().filter(|used| used.register().is_gpr()) {
            let is_read = matches!(used.access(), OpAccess::Read | OpAccess::CondRead);
            step.clobbers |= u32::from(!is_read) << used.register().full_register().number();
        }
        if matches!(instruction.mnemonic(), Mnemonic::Cwde | Mnemonic::Cdqe) {
            (step.result, step.inputs[0]) = (Operand::Register(0), Operand::Register(0));
        }
        if let Flow::Call(_) = step.flow {
            step.clobbers = CALL_CLOBBERS;
        }
        if step.vector_bits > 0 {
            step.instruction_set = instruction_set(&instruction);
        }
        step.loads_one_lane = operation == Operation::Copy
            && matches!(step.inputs[0], Operand::Memory(_))
            && instruction.memory_size().size() <= 8;
        if only_sets_a_constant(&instruction, &step) {
            (step.operation, step.inputs) = (Operation::Copy, [Operand::Constant(0); 3]);
        }
        // Clang turns one unsigned integer into a double by an unpack and a packed subtraction.
        let unpacked = |earlier: &Step| {
            let kinds = [
                Mnemonic::Punpckldq,
                Mnemonic::Vpunpckldq,
                Mnemonic::Unpcklps,
                Mnemonic::Vunpcklps,
            ];
            earlier.result == step.inputs[0]
                && kinds.iter().any(|&kind| kind as u32 == earlier.mnemonic)
        };
        if matches!(instruction.mnemonic(), Mnemonic::Subpd | Mnemonic::Vsubpd)
            && steps.iter().rev().take(8).any(unpacked)
        {
            step.operation = Operation::ComputeOneFloat;
        }
        if let (Mnemonic::Lea, Operand::Memory(sum)) = (instruction.mnemonic(), step.inputs[0]) {
            let [base, mut index] =
                [sum.base, sum.index].map(|part| part.map_or(Operand::None, Operand::Register));
            if let count @ 1.. = instruction.memory_index_scale().ilog2() {
                let inputs = [index, Operand::Constant(count.into()), Operand::None];
                index = TEMPORARY;
                steps.push(Step {
                    address: step.address,
                    operation: Operation::ShiftLeft,
                    result: index,
                    inputs,
                    ..Step::default()
                });
            }
            (step.operation, step.inputs) = (Operation::Add, [base, index, Operand::None]);
        }
        steps.push(step);
    }
    steps
}

fn reference(instruction: &Instruction) -> Option<u64> {
    let has_memory = instruction.op_kinds().any(|kind| kind == OpKind::Memory);
    let is_fixed =
        instruction.is_ip_rel_memory_operand() || instruction.memory_base() == Register::None;
    (has_memory && is_fixed).then(|| instruction.memory_displacement64())
}

fn operand(instruction: &Instruction, index: u32) -> Operand {
    let number = |register: Register| match register {
        _ if register.is_gpr() => Some(register.full_register().number() as u8),
        _ if register.is_vector_register() => Some(FIRST_VECTOR + register.number() as u8),
        _ => None,
    };
    match instruction.op_kind(index) {
        OpKind::Register => {
            number(instruction.op_register(index)).map_or(Operand::None, Operand::Register)
        }
        OpKind::Memory => Operand::Memory(Memory {
            base: number(instruction.memory_base()),
            index: number(instruction.memory_index()),
            offset: instruction.memory_displacement64(),
        }),
        _ => instruction.try_immediate(index).map_or(Operand::None, Operand::Constant),
    }
}

/// Such as `pxor xmm0, xmm0`: the usual ways to get all zeros or all ones.
fn only_sets_a_constant(instruction: &Instruction, step: &Step) -> bool {
    use Mnemonic::*;
    let last = instruction.op_count().saturating_sub(1);
    let repeats = last > 0
        && matches!(operand(instruction, last), Operand::Register(_))
        && operand(instruction, last) == operand(instruction, last - 1);
    match instruction.mnemonic() {
        Vpternlogd | Vpternlogq => [0, 0xFF].contains(&instruction.immediate8()),
        Pcmpeqb | Pcmpeqw | Pcmpeqd | Vpcmpeqb | Vpcmpeqw | Vpcmpeqd => repeats,
        _ => repeats && matches!(step.operation, Operation::Xor | Operation::Subtract),
    }
}

fn instruction_set(instruction: &Instruction) -> InstructionSet {
    let of_feature = |feature: &CpuidFeature| match feature {
        CpuidFeature::SSE3 | CpuidFeature::SSSE3 => InstructionSet::Ssse3,
        CpuidFeature::SSE4_1 | CpuidFeature::SSE4_2 => InstructionSet::Sse4,
        CpuidFeature::AVX2 | CpuidFeature::FMA => InstructionSet::Avx2,
        _ => InstructionSet::Sse2,
    };
    let of_encoding = match instruction.encoding() {
        EncodingKind::EVEX => InstructionSet::Avx512,
        EncodingKind::VEX | EncodingKind::XOP => InstructionSet::Avx,
        _ => InstructionSet::Sse2,
    };
    instruction.cpuid_features().iter().map(of_feature).fold(of_encoding, Ord::max)
}

/// By mnemonic: its operation, whether that is logic, and whether on floats. Names tell it in far
/// fewer lines than a list of the 1,900 would.
static OPERATIONS: LazyLock<Vec<(Operation, bool, bool)>> = LazyLock::new(|| {
    let classify = |mnemonic| {
        let name = format!("{mnemonic:?}").to_lowercase();
        let name = name.strip_prefix('v').unwrap_or(&name);
        let logic = name.strip_suffix("ps").or(name.strip_suffix("pd"));
        let on_floats = logic.is_some_and(|logic| ["and", "andn", "or", "xor"].contains(&logic));
        let on_integers = ["pand", "por", "pxor", "pternlog"].iter().any(|it| name.starts_with(it));
        (operation(name), on_floats || on_integers, on_floats)
    };
    Mnemonic::values().map(classify).collect()
});

fn operation(name: &str) -> Operation {
    const REARRANGING: [&str; 21] = [
        "mov",
        "pmov",
        "cmov",
        "punpck",
        "unpck",
        "pshuf",
        "shuf",
        "perm",
        "palignr",
        "align",
        "pblend",
        "blend",
        "pbroadcast",
        "broadcast",
        "pinsr",
        "insert",
        "pextr",
        "extract",
        "pack",
        "pcompress",
        "pexpand",
    ];
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let on_one_float = ["ss", "sd", "sh"]
        .iter()
        .any(|kind| name.ends_with(kind) || name.contains(&format!("{kind}2")));
    match name {
        "mov" | "movd" | "movq" | "movss" | "movsd" | "lddqu" => Operation::Copy,
        _ if starts(&["movdq", "movap", "movup", "movnt", "maskmov", "pmaskmov"]) => {
            Operation::Copy
        }
        "inserti128" | "insertf128" | "extracti128" | "extractf128" | "movhps" | "movlps" => {
            Operation::CopyHalf
        }
        // A table look-up, which no scalar loop has.
        "pshufb" | "permb" => Operation::Compute,
        "pslldq" | "psrldq" | "cdqe" | "cwde" => Operation::Rearrange,
        _ if starts(&REARRANGING) || name.contains("gather") || name.contains("scatter") => {
            Operation::Rearrange
        }
        "add" | "paddw" | "paddd" | "paddq" => Operation::Add,
        "sub" | "psubw" | "psubd" | "psubq" => Operation::Subtract,
        "imul" | "pmaddwd" => Operation::Multiply,
        _ if starts(&["pmul"]) => Operation::Multiply,
        "pdpwssd" | "pmadd52luq" => Operation::MultiplyAdd,
        "shl" | "sal" | "psllw" | "pslld" | "psllq" => Operation::ShiftLeft,
        "shr" | "psrlw" | "psrld" | "psrlq" => Operation::ShiftRight,
        "xor" | "xorps" | "xorpd" => Operation::Xor,
        _ if starts(&["pxor", "pternlog"]) => Operation::Xor,
        _ if on_one_float && !name.starts_with('p') => Operation::ComputeOneFloat,
        _ => Operation::Compute,
    }
}
