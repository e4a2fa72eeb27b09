//! Where one algorithm hands over to the next. A limb is eight digits.
//!
//! `benches/run thresholds` measures those of the transform and of division. The tests include this
//! file, and try the sizes on both sides of each constant.

/// The Fourier transform multiplies once the method on paper has this many products of two limbs
/// for each of its points. Equal factors reach that at about twice as many limbs. It takes twice as
/// many on NEON, and where plain loops must beat wide vectors.
pub const FFT_TERMS_PER_POINT: usize = 96;

/// IFMA multiplies, where there is any, once both factors have this many limbs. Below that,
/// repacking them costs more than it saves.
pub const IFMA_LIMBS: usize = 32;

/// The kernel divides once both quotient and divisor have this many limbs, if its vectors have 32
/// bytes or more. With 16 bytes it needs twice as many, and with no vectors four times.
pub const VECTOR_DIVISION_LIMBS: usize = 60;

/// The quotient is found in halves once both have this many. The kernel's columns hold no more.
pub const RECURSIVE_DIVISION_LIMBS: usize = 790;

/// A square root is found in binary words if the square has at most this many limbs.
pub const BINARY_ROOT_LIMBS: usize = 64;

/// The kernel carries this many limbs, and finds the remainder of a divisor that long. Fewer are
/// not worth the call.
pub const VECTOR_CARRY_LIMBS: usize = 12;

/// An accumulator hands the kernel wire values of more than this many four-digit groups.
/// Two machine words hold no more.
pub const SHORT_WIRE_GROUPS: usize = 8;

/// An accumulator carries after this many rows. With 2^24, a pair of lanes could overflow.
pub const ROWS_PER_CARRY: u64 = 1 << 20;
