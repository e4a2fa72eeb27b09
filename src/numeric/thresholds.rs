//! Where one algorithm hands over to the next. A limb is eight digits.
//!
//! `benches/run thresholds` measures the first two. The tests include this file, and try
//! the sizes on both sides of each constant.

/// Karatsuba multiplies once the shorter factor has this many limbs.
pub const KARATSUBA_LIMBS: usize = 288;

/// Division recurses, and so runs on the multiplication kernel, from this many limbs of divisor.
pub const RECURSIVE_DIVISION_LIMBS: usize = 192;

/// A sum of this many limbs is carried by the kernel; a shorter one is not worth the call.
pub const VECTOR_CARRY_LIMBS: usize = 12;

/// An accumulator hands the kernel wire values of more than this many four-digit groups.
/// Two machine words hold no more.
pub const SHORT_WIRE_GROUPS: usize = 8;

/// An accumulator carries after this many rows. With 2^24, a pair of lanes could overflow.
pub const ROWS_PER_CARRY: u64 = 1 << 20;
