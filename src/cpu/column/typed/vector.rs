//! The methods that the compiler vectorizes. None has a branch in its loop.
//!
//! Each writes as many rows as `out` has, and collects evidence about the values on the way. It
//! returns whether that evidence proves all of the results. Nulls are computed like other rows.

use std::hint::black_box;
use std::ops::{BitAnd, BitOr, BitXor, Shr};

use super::lane::{Lane, Pair, Rows};
use super::step::{Division, Terms, Typed};
use super::tier::Tier;
use crate::cpu::column::I256;
use crate::cpu::column::values::{Slot, map, map_pairs};
use crate::words::float::{EXACT_POWERS, ROUNDS_ONCE};
use crate::words::{POWERS, Rounding, Signed, Uint};

/// `i32` and `i64`, which fill a lane by themselves.
pub(super) trait Narrow:
    Lane
    + Ord
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shr<u32, Output = Self>
{
    /// The greatest limit that [`beyond`] takes.
    const MAX_LIMIT: i64 = i64::MAX >> (65 - 8 * size_of::<Self>());

    /// This and the next two wrap around.
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

macro_rules! narrow {
    ($($T:ty),*) => {$(
        impl Narrow for $T {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }
        }
    )*};
}

narrow!(i32, i64);

/// Negative if the magnitude of `value` is above `limit`.
#[inline(always)]
fn beyond<T: Narrow>(value: T, limit: T) -> T {
    limit.minus(value) | limit.plus(value)
}

/// The lesser of a limit and the greatest that [`beyond`] takes for `T`.
#[inline(always)]
fn capped<T: Narrow>(limit: I256) -> i64 {
    i64::checked_from(limit).map_or(T::MAX_LIMIT, |limit| limit.min(T::MAX_LIMIT))
}

#[inline(always)]
fn mask<T: Lane>(condition: bool) -> T {
    T::from_word(-i64::from(condition))
}

/// Runs `step` over a column and the other operand. It gets the evidence so far, and adds to it.
#[inline(always)]
fn combine<T: Lane, E: Default>(
    tier: Tier,
    (a, b): (Rows<'_, T>, Typed<'_, T>),
    out: &mut [Slot<T>],
    step: impl Fn(T, T, &mut E) -> T + Copy,
) -> E {
    match b {
        Typed::Column(b) => tier.run(
            #[inline(always)]
            move || map_pairs(a, b, out, step),
        ),
        Typed::Constant(b) => tier.run(
            #[inline(always)]
            move || {
                map(
                    a,
                    out,
                    #[inline(always)]
                    move |a, evidence| step(a, b, evidence),
                )
            },
        ),
    }
}

/// Whether no magnitude is above the limit, which fits 62 bits.
pub(super) fn are_within<T: Lane>(tier: Tier, values: Rows<'_, T>, limit: i64) -> bool {
    tier.run(
        #[inline(always)]
        move || {
            let (mut outside, mut excess) = (0, 0);
            for value in values {
                outside |= beyond(value.get().low_word(), limit);
                excess |= value.get().excess();
            }
            outside >= 0 && excess == 0
        },
    )
}

/// A sum without zeros to append, of operands below a power of two that is at most half the limit.
pub(super) fn short_sum<T: Narrow>(
    tier: Tier,
    operands: (Rows<'_, T>, Typed<'_, T>),
    negated: [bool; 2],
    limit: I256,
    out: &mut [Slot<T>],
) -> bool {
    let Some(bits) = (limit.low as i64 / 2).checked_ilog2() else {
        return false;
    };
    let (bias, flip_a, flip_b) =
        (T::from_word(1 << bits), mask::<T>(negated[0]), mask::<T>(negated[1]));
    let flip = flip_a | flip_b;
    // a - b is !(!a + b).
    let biased: T = combine(
        tier,
        operands,
        out,
        #[inline(always)]
        move |a, b, biased: &mut T| {
            *biased = *biased | a.plus(bias) | b.plus(bias);
            (a ^ flip_b).plus(b ^ flip_a) ^ flip
        },
    );
    biased >> (bits + 1) == T::default()
}

/// The same for 128 bits, where only the upper words are tested.
pub(super) fn sum_of_128_bits(
    tier: Tier,
    operands: (Rows<'_, Pair>, Typed<'_, Pair>),
    negated: [bool; 2],
    limit: I256,
    out: &mut [Slot<Pair>],
) -> bool {
    let Some(bits) = (limit.low >> 65).checked_ilog2() else { return false };
    let [flip_a, flip_b] = negated.map(|negated| mask::<i64>(negated) as u64);
    let (bias, flip) = (1 << bits, flip_a | flip_b);
    let biased: u64 = combine(
        tier,
        operands,
        out,
        #[inline(always)]
        move |a: Pair, b: Pair, biased: &mut u64| {
            let (Uint([a_low, a_high]), Uint([b_low, b_high])) =
                (a.words().xor(flip_b), b.words().xor(flip_a));
            let low = a_low.wrapping_add(b_low);
            let carry = (a_low & b_low | (a_low | b_low) & !low) >> 63;
            *biased |= a_high.wrapping_add(bias) | b_high.wrapping_add(bias);
            Pair::from_words(Uint([low, a_high.wrapping_add(b_high).wrapping_add(carry)]).xor(flip))
        },
    );
    biased >> (bits + 1) == 0
}

/// A sum whose terms each take at most half of the integers' range.
pub(super) fn scaled_sum<T: Narrow>(
    tier: Tier,
    operands: (Rows<'_, T>, Typed<'_, T>),
    (zeros, negated): Terms,
    limit: I256,
    out: &mut [Slot<T>],
) -> bool {
    let Some(factor) = 10_i64.checked_pow(zeros).filter(|&factor| factor <= T::MAX_LIMIT) else {
        return false;
    };
    let [a_limit, b_limit, factor] =
        [T::MAX_LIMIT / factor, T::MAX_LIMIT, if negated[0] { -factor } else { factor }]
            .map(T::from_word);
    // No sum is beyond twice the limit of a term.
    let is_unlimited = limit.low as i64 >= 2 * T::MAX_LIMIT;
    let (limit, flip) = (T::from_word(capped::<T>(limit)), mask::<T>(negated[1]));
    let [terms, sums]: [T; 2] = combine(
        tier,
        operands,
        out,
        #[inline(always)]
        move |a, b, [terms, sums]: &mut [T; 2]| {
            let sum = a.times(factor).plus((b ^ flip).minus(flip));
            *terms = *terms | beyond(a, a_limit) | beyond(b, b_limit);
            *sums = *sums | beyond(sum, limit);
            sum
        },
    );
    terms >= T::default() && (is_unlimited || sums >= T::default())
}

/// A product in floats shows whether the one in integers has wrapped around.
pub(super) fn product_of_32_bits(
    tier: Tier,
    [a, b]: [Rows<'_, i32>; 2],
    limit: I256,
    out: &mut [Slot<i32>],
) -> bool {
    let greatest: i32 = tier.run(
        #[inline(always)]
        move || {
            map_pairs(
                a,
                b,
                out,
                #[inline(always)]
                |a, b, greatest: &mut i32| {
                    // The bits of floats that are not negative compare as the values do.
                    *greatest = (*greatest).max((a as f32 * b as f32).abs().to_bits() as i32);
                    a.wrapping_mul(b)
                },
            )
        },
    );
    f64::from(f32::from_bits(greatest as u32)) * (1.0 + 1e-6) <= f64::from(limit.low as u32)
}

/// The lengths of the longest factors show whether a product can have wrapped around.
pub(super) fn product_of_64_bits(
    tier: Tier,
    [a, b]: [Rows<'_, i64>; 2],
    limit: I256,
    out: &mut [Slot<i64>],
) -> bool {
    let limit = capped::<i64>(limit);
    let [a_bits, b_bits, products]: [i64; 3] = tier.run(
        #[inline(always)]
        move || {
            map_pairs(
                a,
                b,
                out,
                #[inline(always)]
                move |a: i64, b: i64, evidence: &mut [i64; 3]| {
                    // The highest bit that differs from the one below it tells the length with the sign.
                    evidence[0] |= a ^ a << 1;
                    evidence[1] |= b ^ b << 1;
                    evidence[2] |= beyond(a.wrapping_mul(b), limit);
                    a.wrapping_mul(b)
                },
            )
        },
    );
    products >= 0 && a_bits.leading_zeros() + b_bits.leading_zeros() >= 64
}

/// A product with a constant, or a change of width, where all values fit 62 bits.
pub(super) fn multiple<T: Lane, U: Lane>(
    tier: Tier,
    values: Rows<'_, T>,
    factor: i64,
    limit: I256,
    out: &mut [Slot<U>],
) -> bool {
    #[inline(always)]
    fn in_lanes<T: Lane, U: Lane, L: Narrow>(
        tier: Tier,
        values: Rows<'_, T>,
        limit: L,
        out: &mut [Slot<U>],
        times: impl Fn(L) -> L,
    ) -> bool {
        let (outside, excess): (L, u64) = tier.run(
            #[inline(always)]
            move || {
                map(
                    values,
                    out,
                    #[inline(always)]
                    move |value: T, (outside, excess): &mut (L, u64)| {
                        let low = L::from_word(value.low_word());
                        (*outside, *excess) =
                            (*outside | beyond(low, limit), *excess | value.excess());
                        U::from_word(times(low).low_word())
                    },
                )
            },
        );
        outside >= L::default() && excess == 0
    }

    let most = |limit: u64| limit.checked_div(factor.unsigned_abs()).unwrap_or(u64::MAX);
    if size_of::<T>() == 4 && size_of::<U>() == 4 {
        let limit = most(limit.low as u64).min(i32::MAX_LIMIT as u64) as i32;
        return in_lanes(
            tier,
            values,
            limit,
            out,
            #[inline(always)]
            move |it| it.wrapping_mul(factor as i32),
        );
    }
    let limit =
        most(i64::checked_from(limit).unwrap_or(i64::MAX) as u64).min(i64::MAX_LIMIT as u64) as i64;
    match factor {
        1 => in_lanes(
            tier,
            values,
            limit,
            out,
            #[inline(always)]
            |it| it,
        ),
        _ => in_lanes(
            tier,
            values,
            limit,
            out,
            #[inline(always)]
            move |it| it.wrapping_mul(factor),
        ),
    }
}

/// Adding this to a double of magnitude under 2^51 leaves the nearest integer in its lowest bits.
const TO_INTEGER: f64 = (3_u64 << 51) as f64;

/// For a magnitude under 2^51. Before AVX-512, x86 cannot convert 64-bit lanes.
#[inline(always)]
fn to_double<T: Lane>(value: T) -> f64 {
    match size_of::<T>() {
        4 => f64::from(value.low_word() as i32),
        _ => {
            f64::from_bits(TO_INTEGER.to_bits().wrapping_add(value.low_word() as u64)) - TO_INTEGER
        }
    }
}

#[inline(always)]
fn nearest_integer(value: f64) -> i64 {
    (value + TO_INTEGER).to_bits().wrapping_sub(TO_INTEGER.to_bits()) as i64
}

/// A division in doubles, of operands up to 2^49.
///
/// An offset moves the dividend so that the nearest integer to the quotient is the rounded result,
/// and so that the dividend is at least a quarter away from any tie. The error of the doubles is
/// less than that. A zero divisor is replaced by 1, and sets `has_zero`.
pub(super) fn short_division<T: Lane>(
    tier: Tier,
    (a, b): (Rows<'_, T>, Typed<'_, T>),
    division: &Division,
    has_zero: &mut bool,
    out: &mut [Slot<T>],
) -> bool {
    const MAX_OPERAND: u64 = 1 << 49;
    const SIGN: u64 = 1 << 63;
    // The offset is `fixed + share * |divisor|`, and takes the sign of the dividend or the divisor.
    let (fixed, share, [dividend_sign, divisor_sign]) = match division.rounding {
        _ if !ROUNDS_ONCE || division.zeros.iter().any(|&zeros| zeros > 14) => return false,
        Rounding::HalfAwayFromZero => (0.25, 0.0, [SIGN, 0]),
        Rounding::TowardZero => (0.5, -0.5, [SIGN, 0]),
        Rounding::AwayFromZero => (-0.5, 0.5, [SIGN, 0]),
        Rounding::Floor => (0.5, -0.5, [0, SIGN]),
        Rounding::Ceiling => (-0.5, 0.5, [0, SIGN]),
        Rounding::HalfEven | Rounding::Exact => return false,
    };
    let [a_factor, b_factor] = division.zeros.map(|zeros| EXACT_POWERS[zeros as usize]);
    let in_width = i64::checked_from(division.operand_limit).unwrap_or(i64::MAX) as u64;
    let most = if division.wants_remainder { MAX_OPERAND.min(in_width) } else { MAX_OPERAND };
    let [a_unit, b_unit] = division.zeros.map(|zeros| POWERS[zeros as usize] as u64);
    let [a_limit, b_limit] =
        [(most / a_unit).min(in_width), most.min(in_width) / b_unit].map(|limit| limit as i64);
    let (limit, wants_remainder) = (capped::<i64>(division.limit), division.wants_remainder);

    let offset_for = move |divisor: f64| {
        (fixed + share * divisor.abs()).to_bits() ^ (divisor.to_bits() & divisor_sign)
    };
    /// Negative if a value is beyond its limit, not zero if one is too long, and not zero for a zero.
    type Evidence = (i64, u64, i64);
    let dividends = move |a: T, offset: u64, evidence: &mut Evidence| {
        (evidence.0, evidence.1) =
            (evidence.0 | beyond(a.low_word(), a_limit), evidence.1 | a.excess());
        let dividend = to_double(a) * a_factor;
        (dividend, dividend + f64::from_bits(offset ^ (dividend.to_bits() & dividend_sign)))
    };
    let checked = move |result: f64, evidence: &mut Evidence| {
        evidence.0 |= beyond(nearest_integer(result), limit);
        T::from_word(nearest_integer(result))
    };
    let remainder = |dividend: f64, quotient: f64, divisor: f64| {
        dividend - ((quotient + TO_INTEGER) - TO_INTEGER) * divisor
    };
    let (outside, excess, zeros): Evidence = match b {
        Typed::Constant(b) => {
            if b.excess() != 0 || !(1..=b_limit as u64).contains(&b.low_word().unsigned_abs()) {
                return false;
            }
            let divisor = b.low_word() as f64 * b_factor;
            let (offset, inverse) = (offset_for(divisor), 1.0 / divisor);
            match wants_remainder {
                true => tier.run(
                    #[inline(always)]
                    move || {
                        map(
                            a,
                            out,
                            #[inline(always)]
                            move |a, evidence| {
                                let (dividend, moved) = dividends(a, offset, evidence);
                                checked(remainder(dividend, moved * inverse, divisor), evidence)
                            },
                        )
                    },
                ),
                false => tier.run(
                    #[inline(always)]
                    move || {
                        map(
                            a,
                            out,
                            #[inline(always)]
                            move |a, evidence| {
                                checked(dividends(a, offset, evidence).1 * inverse, evidence)
                            },
                        )
                    },
                ),
            }
        }
        Typed::Column(b) => tier.run(
            #[inline(always)]
            move || {
                map_pairs(
                    a,
                    b,
                    out,
                    #[inline(always)]
                    move |a, b: T, evidence: &mut Evidence| {
                        let is_zero = i64::from(b.low_word() == 0);
                        let divisor = to_double(T::from_word(b.low_word() + is_zero)) * b_factor;
                        *evidence = (
                            evidence.0 | beyond(b.low_word(), b_limit),
                            evidence.1 | b.excess(),
                            evidence.2 | is_zero,
                        );
                        let (dividend, moved) = dividends(a, offset_for(divisor), evidence);
                        let quotient = moved / divisor;
                        checked(
                            if wants_remainder {
                                remainder(dividend, quotient, divisor)
                            } else {
                                quotient
                            },
                            evidence,
                        )
                    },
                )
            },
        ),
    };
    *has_zero = zeros != 0;
    outside >= 0 && excess == 0
}

/// A division of up to 62 bits by a constant, as a multiplication. The method is that of Granlund
/// and Montgomery, "Division by invariant integers using multiplication".
pub(super) fn division_by_constant<T: Lane>(
    tier: Tier,
    (a, b): (Rows<'_, T>, T),
    division: &Division,
    out: &mut [Slot<T>],
) -> bool {
    let Some(Signed { magnitude: Uint([divisor @ 2..0x4000_0000_0000_0000, 0]), negative }) =
        division.constant(b)
    else {
        return false;
    };
    let Some(factor) = 10_u64.checked_pow(division.zeros[0]) else { return false };
    let Some(biases) = division.biases(divisor.into()) else { return false };
    let [positive_bias, negative_bias] = biases.map(|bias| bias as u64);
    let in_width = i64::checked_from(division.operand_limit).unwrap_or(i64::MAX) as u64;
    let most =
        (i64::MAX as u64 - divisor).min(if division.wants_remainder { in_width } else { u64::MAX });
    let (a_limit, limit) = (
        (most / factor).min(in_width).min(i64::MAX_LIMIT as u64) as i64,
        capped::<i64>(division.limit),
    );
    let shift = (divisor - 1).ilog2();
    let magic = Uint([0, 1 << shift]).div_rem(Uint([divisor, 0])).0.0[0] + 1;
    // If the compiler sees that these are one word, it multiplies in scalar registers.
    let [magic_low, magic_high] = black_box([magic as u32, (magic >> 32) as u32]).map(u64::from);
    let divide = move |dividend: u64| {
        if cfg!(not(target_arch = "x86_64")) {
            return ((u128::from(dividend) * u128::from(magic)) >> 64) as u64 >> shift;
        }
        let (low, high) = (u64::from(dividend as u32), dividend >> 32);
        let middle = high * magic_low + ((low * magic_low) >> 32);
        let other_middle = low * magic_high + u64::from(middle as u32);
        (high * magic_high + (middle >> 32) + (other_middle >> 32)) >> shift
    };
    let flip = mask::<i64>(negative && !division.wants_remainder);
    let step = move |a: T, (outside, excess): &mut (i64, u64), wants_remainder: bool| {
        let sign = (a.low_word() >> 63) ^ flip;
        let bias = positive_bias ^ (sign as u64 & (positive_bias ^ negative_bias));
        let dividend = a.low_word().unsigned_abs().wrapping_mul(factor).wrapping_add(bias);
        let quotient = divide(dividend);
        let magnitude = if wants_remainder {
            dividend.wrapping_sub(quotient.wrapping_mul(divisor))
        } else {
            quotient
        };
        *outside |= beyond(a.low_word(), a_limit) | limit.wrapping_sub(magnitude as i64);
        *excess |= a.excess();
        T::from_word((magnitude as i64 ^ sign).wrapping_sub(sign))
    };
    let (outside, excess) = match division.wants_remainder {
        true => tier.run(
            #[inline(always)]
            move || {
                map(
                    a,
                    out,
                    #[inline(always)]
                    move |a, evidence| step(a, evidence, true),
                )
            },
        ),
        false => tier.run(
            #[inline(always)]
            move || {
                map(
                    a,
                    out,
                    #[inline(always)]
                    move |a, evidence| step(a, evidence, false),
                )
            },
        ),
    };
    outside >= 0 && excess == 0
}

/// A double holds both a value under 2^53 and the unit exactly, so their quotient rounds once.
pub(super) fn to_f64<T: Lane>(
    tier: Tier,
    values: Rows<'_, T>,
    scale: i32,
    out: &mut [Slot<f64>],
) -> bool {
    let Some(&unit) = EXACT_POWERS.get(scale.unsigned_abs() as usize).filter(|_| ROUNDS_ONCE)
    else {
        return false;
    };
    let exactly = |value: T, excess: &mut u64| {
        if size_of::<T>() > 4 {
            *excess |= value.excess() | value.low_word().wrapping_add(1 << 51) as u64 >> 52;
        }
        to_double(value)
    };
    0 == match scale {
        1.. => tier.run(
            #[inline(always)]
            move || {
                map(
                    values,
                    out,
                    #[inline(always)]
                    move |it, excess| exactly(it, excess) / unit,
                )
            },
        ),
        _ => tier.run(
            #[inline(always)]
            move || {
                map(
                    values,
                    out,
                    #[inline(always)]
                    move |it, excess| exactly(it, excess) * unit,
                )
            },
        ),
    }
}
