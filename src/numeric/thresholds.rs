//! Where one algorithm hands over to the next. A limb is eight digits.
//!
//! `benches/run thresholds` measures those of product and division. The tests include this file, and try
//! the sizes on both sides of each constant.

/// The Fourier transform multiplies once the method on paper has this many products of two limbs
/// for each of its points. Equal factors reach that at about twice as many limbs. NEON, and the plain
/// loops where there is no C, need two or three times more.
pub const FFT_TERMS_PER_POINT: usize = 64;

/// The kernel divides once both quotient and divisor have this many limbs, if its vectors have 32
/// bytes or more. With 16 bytes it needs twice as many, and with no vectors four times.
pub const VECTOR_DIVISION_LIMBS: usize = 60;

/// The quotient is found in halves once both have this many.
pub const RECURSIVE_DIVISION_LIMBS: usize = 640;

/// The kernel carries this many limbs, and finds the remainder of a divisor that long. Fewer are
/// not worth the call.
pub const VECTOR_CARRY_LIMBS: usize = 12;

/// An accumulator hands the kernel wire values of more than this many four-digit groups.
/// Two machine words hold no more.
pub const SHORT_WIRE_GROUPS: usize = 8;

/// An accumulator carries after this many rows. With 2^24, a pair of lanes could overflow.
pub const ROWS_PER_CARRY: u64 = 1 << 20;
