//! The first attempt for short values: 128 bits, and no allocation.
//!
//! Two tables of 64 entries each take twelve bits off the argument, and a short polynomial does
//! the rest. That settles results of up to some 30 digits. Each function gives `None` where it
//! cannot be sure. `Qn` is fixed point with `n` bits after the point. The compiler computes the
//! tables, from the series.

use super::wide::{Wide, inverse, mul_high};
use crate::numeric::Numeric;
use crate::numeric::small::Small;

/// `-ln(1 - x)` in Q128, for `x` up to 1/2. At most 128 terms lose a unit each, and the powers
/// another 30 together: it is within 2^-120.
const fn minus_ln(x: u128) -> u128 {
    let (mut sum, mut power, mut k) = (0, x, 1);
    while power > 0 {
        sum += power / k;
        (power, k) = (mul_high(power, x), k + 1);
    }
    sum
}

const LN_2: u128 = minus_ln(1 << 127);
/// In Q127, within 2^-118.
const LOG2_E: u128 = inverse(LN_2, 255);

/// `2^(i / 2^bits)` in Q127. The argument's error and 35 terms leave it within 2^-118.
const fn roots_of_two(bits: u32) -> [u128; 64] {
    let mut table = [0; 64];
    let mut index = 0;
    while index < table.len() {
        let x = mul_high(LN_2, (index as u128) << (128 - bits));
        let (mut term, mut k) = (1 << 127, 1);
        while term > 0 {
            table[index] += term;
            (term, k) = (mul_high(term, x) / k, k + 1);
        }
        index += 1;
    }
    table
}

/// For each `i`, a `d` in Q64 that makes `(1 + i / 2^bits) * (1 - d)` just at least 1, and
/// `-ln(1 - d)` in Q128.
const fn reductions(bits: u32) -> [(u64, u128); 65] {
    let mut table = [(0, 0); 65];
    let mut index = 0;
    while index < table.len() {
        let part = ((index as u128) << 64) / ((1 << bits) + index as u128);
        table[index] = (part as u64, minus_ln(part << 64));
        index += 1;
    }
    table
}

/// `1 / k!` from `k = 0`, or `1 / k` from `k = 1`, in Q127.
const fn coefficients<const N: usize>(factorials: bool) -> [u128; N] {
    let mut table = [1 << 127; N];
    let mut k = 1;
    while k < N {
        table[k] = if factorials { table[k - 1] / k as u128 } else { table[0] / (k as u128 + 1) };
        k += 1;
    }
    table
}

static ROOTS_OF_TWO: [[u128; 64]; 2] = [roots_of_two(6), roots_of_two(12)];
static REDUCTIONS: [[(u64, u128); 65]; 2] = [reductions(6), reductions(12)];
const EXP_COEFFICIENTS: [u128; 8] = coefficients(true);
const LN_COEFFICIENTS: [u128; 9] = coefficients(false);

/// `e^x` or `e^-x`, for `x` below 128.
#[inline(always)]
pub(super) fn wide_exp(x: Wide, negative: bool) -> Option<Wide> {
    let fixed =
        x.mantissa.checked_shr(u32::try_from(8 - x.magnitude()).ok().filter(|&it| it > 0)?)?;
    // The power of two, in Q119: off by 2^-111 from the constant, and 2^-117 from the cuts.
    let power = mul_high(fixed, LOG2_E) as i128;
    let power = if negative { -power } else { power };
    let fraction = (power as u128) << 9;
    let coarse = ROOTS_OF_TWO[0][(fraction >> 122) as usize];
    let fine = ROOTS_OF_TWO[1][(fraction >> 116) as usize % 64];
    // Below 2^-12.5, so the first term left out is below 2^-115.
    let rest = mul_high(fraction << 12 >> 12, LN_2);
    let series = EXP_COEFFICIENTS.iter().rev().fold(0, |sum, term| term + mul_high(sum, rest));
    let mantissa = mul_high(mul_high(coarse, fine), series);
    // All that is under 2^-110. An error `d` below 1/2 in `x` adds less than `1.3d`.
    let accuracy = (x.accuracy - x.magnitude()).min(110) - 2;
    (accuracy > 0).then(|| Wide::new(mantissa, (power >> 119) as i32 - 125, accuracy))
}

/// `|ln x|`, and whether the logarithm is negative. `None` if it is lost in the error.
#[inline(always)]
pub(super) fn wide_ln(x: Small) -> Option<(Wide, bool)> {
    let x = Wide::of(x)?;
    // In Q127, from 1 up to 2. What is taken off is rounded down, so it stays at least 1.
    let (mut mantissa, mut sum) = (x.mantissa, 0);
    for (table, shift) in REDUCTIONS.iter().zip([121, 115]) {
        let (part, logarithm) = table[((mantissa - (1 << 127)) >> shift) as usize];
        mantissa -= mul_high(mantissa, u128::from(part) << 64);
        sum += logarithm;
    }
    // In Q128, and about 2^-12 at most, so the first term left out is below 2^-123.
    let rest = mantissa << 1;
    let series = LN_COEFFICIENTS.iter().rev().fold(0, |sum, term| term - mul_high(sum, rest));
    sum += mul_high(series, rest) << 1;
    // In Q120. At most 127 times ln 2 are off by two units each, and all else by five: under 2^9.
    let twos = i128::from(x.magnitude() - 1);
    let logarithm = twos * (LN_2 >> 8) as i128 + (sum >> 8) as i128;
    let size = logarithm.unsigned_abs();
    let accuracy = size.checked_ilog2()? as i32 - 9;
    (accuracy > 8).then(|| (Wide::new(size, -120, accuracy), logarithm < 0))
}

pub(super) fn exp(x: &Numeric, scale: i32) -> Option<Numeric> {
    let x = x.small()?;
    wide_exp(Wide::of(x)?, x.negative)?.round(scale, false).map(Numeric::from_small)
}

/// Of `|x|`.
pub(super) fn ln(x: &Numeric, scale: i32) -> Option<Numeric> {
    let (logarithm, negative) = wide_ln(x.small()?)?;
    logarithm.round(scale, negative).map(Numeric::from_small)
}

pub(super) fn log(base: &Numeric, x: &Numeric, scale: i32) -> Option<Numeric> {
    let (base, x) = (base.small()?, x.small()?);
    let ((divisor, base_below_one), (dividend, below_one)) = (wide_ln(base)?, wide_ln(x)?);
    let quotient = dividend.mul(divisor.reciprocal());
    quotient.round(scale, base_below_one != below_one).map(Numeric::from_small)
}

/// `|x|^y`.
pub(super) fn power(x: &Numeric, y: &Numeric, scale: i32) -> Option<Numeric> {
    let (x, y) = (x.small()?, y.small()?);
    let (logarithm, below_one) = wide_ln(x)?;
    let power = wide_exp(logarithm.mul(Wide::of(y)?), below_one != y.negative)?;
    power.round(scale, false).map(Numeric::from_small)
}
