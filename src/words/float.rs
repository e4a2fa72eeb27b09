//! Conversions between decimals and `f64`.
//!
//! Both directions multiply the leading 64 bits of the value by those of a power of ten. That
//! decides the rounding unless the product is very close to a tie. The functions then give `None`,
//! and the caller uses the standard library's conversion through text.

use super::signed::Signed;
use super::slices;
use super::uint::Uint;

/// The x87 unit rounds twice, so there no result may come from floating-point arithmetic.
pub(crate) const ROUNDS_ONCE: bool = cfg!(any(not(target_arch = "x86"), target_feature = "sse2"));

/// The powers of ten that a double holds exactly.
pub(crate) static EXACT_POWERS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];

const MAX_EXPONENT: usize = 128;

/// The powers of ten from `-MAX_EXPONENT` to `MAX_EXPONENT`.
static POWERS: [Truncated; 2 * MAX_EXPONENT + 1] = {
    // A 1 in this word still has more than 64 bits after all the divisions.
    const POINT: usize = 8;
    let mut one = [0; 2 * POINT];
    one[POINT] = 1;
    let (mut table, mut up, mut down) = ([Truncated { bits: 0, exponent: 0 }; _], one, one);
    let mut exponent = 0;
    while exponent <= MAX_EXPONENT {
        table[MAX_EXPONENT + exponent] = Truncated::of(&up, -64 * POINT as i32);
        table[MAX_EXPONENT - exponent] = Truncated::of(&down, -64 * POINT as i32);
        slices::mul_word(&mut up, 10, 0);
        let (mut index, mut rest) = (down.len(), 0);
        while index > 0 {
            index -= 1;
            rest = rest << 64 | down[index] as u128;
            (down[index], rest) = ((rest / 10) as u64, rest % 10);
        }
        exponent += 1;
    }
    table
};

/// A number that is `bits * 2^exponent`, or less than a unit of `bits` above. The top bit is set.
#[derive(Clone, Copy)]
struct Truncated {
    bits: u64,
    exponent: i32,
}

impl Truncated {
    /// `words * 2^exponent`, which must not be zero.
    #[inline(always)]
    const fn of(words: &[u64], exponent: i32) -> Self {
        let (mut top, mut below, mut place, mut index) = (words[0], 0, 0, 1);
        while index < words.len() {
            if words[index] != 0 {
                (top, below, place) = (words[index], words[index - 1], 64 * index as i32);
            }
            index += 1;
        }
        let zeros = top.leading_zeros() % 64;
        let bits = top << zeros | below >> 1 >> (63 - zeros);
        Self { bits, exponent: exponent + place - zeros as i32 }
    }

    /// The leading bits of the product with a power of ten, and the power of two that they count.
    /// Each factor, and the product itself, loses less than one unit.
    #[inline(always)]
    fn times_power(self, exponent: i32) -> Option<(u64, i32)> {
        let power = POWERS.get(MAX_EXPONENT.wrapping_add_signed(exponent as isize))?;
        let product = (slices::product(self.bits, power.bits) >> 64) as u64;
        Some((product, self.exponent + power.exponent + 64))
    }
}

/// Rounds off the last `spare` bits of a product. `None` if its error could change the result.
#[inline(always)]
fn nearest(product: u64, spare: u32) -> Option<u64> {
    let half = 1_u64 << (spare - 1);
    let dropped = product & (2 * half - 1);
    (half.wrapping_sub(dropped) >= 3).then_some((product >> spare) + u64::from(dropped > half))
}

/// The nearest `f64` to `value / 10^scale`. `N` must be at most 4.
#[inline(always)]
pub(crate) fn to_f64<const N: usize>(value: Signed<N>, scale: i32) -> Option<f64> {
    let Signed { magnitude, negative } = value;
    let signed = |bits: u64| Some(f64::from_bits(bits | u64::from(negative) << 63));
    if magnitude.is_zero() {
        return Some(0.0);
    }
    let (product, exponent) = Truncated::of(&magnitude.0, 0).times_power(-scale)?;
    let spare = 10 + (product >> 63) as u32;
    match nearest(product, spare) {
        // The leading bit, and a carry out of it, add to the exponent. No result is subnormal.
        Some(kept) => signed((((exponent + spare as i32 + 1074) as u64) << 52) + kept),
        // Integers of 17 digits are often exact ties.
        None if scale == 0 => signed((magnitude.to_u128()? as f64).to_bits()),
        None => None,
    }
}

/// A finite float as `coefficient * 2^exponent`, with an odd coefficient unless it is zero.
#[inline(always)]
pub(crate) fn exact_parts(float: f64) -> (Signed<2>, i32) {
    let (biased, fraction) = ((float.to_bits() >> 52 & 0x7FF) as i32, float.to_bits() << 12 >> 12);
    let bits = fraction | u64::from(biased != 0) << 52;
    let zeros = bits.trailing_zeros() % 64;
    let magnitude = Uint::from_u128((bits >> zeros).into());
    let exponent = if bits == 0 { 0 } else { biased.max(1) - 1075 + zeros as i32 };
    (Signed { magnitude, negative: float < 0.0 }, exponent)
}

/// The nearest decimal of this many significant digits, which is at most 15, and its scale.
#[inline(always)]
pub(crate) fn to_digits(float: f64, digits: u32) -> Option<(Signed<2>, i32)> {
    let (Signed { magnitude, negative }, exponent) = exact_parts(float);
    if magnitude.is_zero() {
        return Some((Signed { magnitude, negative }, 0));
    }
    let value = Truncated::of(&magnitude.0[..1], exponent);
    // 78913 / 2^18 is log10(2), so this is the power of ten of the first digit, or one less.
    let scale = digits as i32 - 1 - (((value.exponent + 63) * 78_913) >> 18);
    let (product, twos) = value.times_power(scale)?;
    let scale = scale - i32::from(product >> -twos >= super::POWERS[digits as usize] as u64);
    let (product, twos) = value.times_power(scale)?;
    let rounded = nearest(product, twos.unsigned_abs())
        .or_else(|| even_neighbour(magnitude.0[0], exponent, scale))?;
    Some((Signed { magnitude: Uint::from_u128(rounded.into()), negative }, scale))
}

/// The even integer next to `odd * 2^twos * 10^tens`, if that product lies exactly halfway between
/// two integers. Floats of 16 digits often do.
#[inline(always)]
fn even_neighbour(odd: u64, twos: i32, tens: i32) -> Option<u64> {
    let fives = 5_u64.checked_pow(tens.unsigned_abs()).filter(|_| twos + tens == -1)?;
    let halves = match tens {
        0.. => odd.checked_mul(fives)?,
        _ => odd.is_multiple_of(fives).then_some(odd / fives)?,
    };
    Some((halves / 2).next_multiple_of(2))
}
