//! Looks for the mark of a vectorized function: a packed add or multiply of the full width.
//!
//! It searches for encodings and decodes nothing. A chance match could pass a scalar function,
//! which `ci/gate` would catch with a real disassembler, but none can fail a vectorized one.

/// False for an architecture unknown to us.
pub fn is_scalar(code: &[u8], architecture: &str, vector_bytes: usize) -> bool {
    match architecture {
        "x86_64" => !code.windows(5).any(|start| x86_width(start) == Some(vector_bytes)),
        "aarch64" => !code.as_chunks().0.iter().copied().any(is_neon_arithmetic),
        _ => false,
    }
}

/// The vector bytes of the packed add or multiply that starts here, if one does.
fn x86_width(code: &[u8]) -> Option<usize> {
    const MAP_0F: u8 = 1;
    const MAP_0F38: u8 = 2;
    const PREFIX_66: u8 = 1;
    let vex_width = |byte: u8| 16 << (byte >> 2 & 1);
    let (map, prefix, opcode, width) = match *code {
        [0x66, 0x0F, 0x38, opcode, _] | [0x66, 0x40..=0x4F, 0x0F, 0x38, opcode] => {
            (MAP_0F38, PREFIX_66, opcode, 16)
        }
        [0x66, 0x0F, opcode, ..] | [0x66, 0x40..=0x4F, 0x0F, opcode, _] => {
            (MAP_0F, PREFIX_66, opcode, 16)
        }
        [0xC5, last, opcode, ..] => (MAP_0F, last & 3, opcode, vex_width(last)),
        [0xC4, first, last, opcode, _] => (first & 0x1F, last & 3, opcode, vex_width(last)),
        [0x62, first, second, last, opcode] => {
            (first & 7, second & 3, opcode, 16 << (last >> 5 & 3))
        }
        _ => return None,
    };
    // paddq, paddd, pmuludq, pmaddwd, addpd, mulpd; pmuldq, pmulld.
    let arithmetic = matches!(
        (map, opcode),
        (MAP_0F, 0xD4 | 0xFE | 0xF4 | 0xF5 | 0x58 | 0x59) | (MAP_0F38, 0x28 | 0x40)
    );
    (arithmetic && prefix == PREFIX_66).then_some(width)
}

fn is_neon_arithmetic(instruction: [u8; 4]) -> bool {
    /// Masks and values, each with a 128-bit result.
    const FORMS: [(u32, u32); 9] = [
        (0xFF20_FC00, 0x4E20_8400), // add
        (0x9F20_EC00, 0x0E20_0000), // [su]addl, [su]addw
        (0xFF20_F400, 0x4E20_9400), // mul, mla
        (0x9F20_BC00, 0x0E20_8000), // [su]mull, [su]mlal
        (0xFF00_F400, 0x4F00_8000), // mul by element
        (0xFF00_F400, 0x6F00_0000), // mla by element
        (0x9F00_F400, 0x0F00_A000), // [su]mull by element
        (0x9F00_F400, 0x0F00_2000), // [su]mlal by element
        (0xFF60_FC00, 0x4E60_D400), // fadd, fsub of doubles
    ];
    let word = u32::from_le_bytes(instruction);
    FORMS.iter().any(|(mask, value)| word & mask == *value)
}
