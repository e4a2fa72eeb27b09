//! The methods that take one row at a time, in `N` words. Each marks the rows that it cannot do.

use std::convert::identity;

use super::lane::{Lane, Rows};
use super::step::{Division, Step, Terms, Typed};
use super::tier::Tier;
use crate::cpu::column::I256;
use crate::cpu::column::job::{Block, set_bits};
use crate::cpu::column::values::{Plain, Slot, Unaligned, map, map_pairs};
use crate::words::float::{self, EXACT_POWERS, ROUNDS_ONCE};
use crate::words::{Dropped, Rounding, Signed, Uint};

/// Tests whether a value in two's complement has at most some magnitude.
#[derive(Clone, Copy)]
struct Bound<const N: usize> {
    limit: Uint<N>,
    span: Uint<N>,
}

impl<const N: usize> Bound<N> {
    #[inline(always)]
    fn new(limit: Uint<N>) -> Self {
        Self { limit, span: limit.wrapping_add(limit) }
    }

    #[inline(always)]
    fn checked(self, value: Uint<N>) -> Option<Uint<N>> {
        // With a long limit, the top word nearly always decides.
        let top = self.limit.0[N - 1];
        let is_well_within =
            N > 2 && value.0[N - 1].wrapping_add(top).wrapping_sub(1) < (2 * top).saturating_sub(1);
        (is_well_within || value.wrapping_add(self.limit) <= self.span).then_some(value)
    }
}

#[inline(always)]
fn write<U: Plain>(block: &mut Block, row: usize, slot: &mut Slot<U>, result: Option<U>) {
    match result {
        Some(result) => drop(slot.write(Unaligned::new(result))),
        None => {
            block.mark_row_hard(row);
            slot.write(Unaligned::new(U::default()));
        }
    }
}

/// For work that costs less than finding the next valid row.
#[inline(never)]
fn each_row<I, U: Plain>(
    block: &mut Block,
    inputs: impl Iterator<Item = I>,
    out: &mut [Slot<U>],
    result: impl Fn(I) -> Option<U>,
) {
    for (row, (slot, input)) in out.iter_mut().zip(inputs).enumerate() {
        write(block, row, slot, result(input));
    }
}

/// The same for a column and the other operand.
#[inline(always)]
fn each_pair<T: Lane, U: Plain>(
    block: &mut Block,
    (a, b): (Rows<'_, T>, Typed<'_, T>),
    out: &mut [Slot<U>],
    result: impl Fn(T, T) -> Option<U>,
) {
    let a = a[..out.len()].iter();
    match b {
        Typed::Column(b) => {
            let pairs = a.zip(&b[..out.len()]);
            each_row(
                block,
                pairs,
                out,
                #[inline(always)]
                move |(a, b)| result(a.get(), b.get()),
            );
        }
        Typed::Constant(b) => each_row(
            block,
            a,
            out,
            #[inline(always)]
            move |a| result(a.get(), b),
        ),
    }
}

#[inline(never)]
fn each_valid_row<U: Plain>(
    block: &mut Block,
    out: &mut [Slot<U>],
    result: impl Fn(usize) -> Option<U>,
) {
    if block.null_count > 0 {
        out.fill(Slot::new(Unaligned::new(U::default())));
    }
    let valid = block.valid;
    for row in set_bits(&valid[..block.word_count()]) {
        write(block, row, &mut out[row], result(row));
    }
}

/// Leaves out the nulls if they are at least one row in `sparseness`.
#[inline(always)]
fn each_valid_pair<T: Lane, U: Plain>(
    block: &mut Block,
    [a, b]: [Rows<'_, T>; 2],
    sparseness: usize,
    out: &mut [Slot<U>],
    result: impl Fn(&Unaligned<T>, &Unaligned<T>) -> Option<U>,
) {
    let (a, b) = (&a[..out.len()], &b[..out.len()]);
    match block.null_count * sparseness >= out.len() {
        true => each_valid_row(
            block,
            out,
            #[inline(always)]
            move |row| result(&a[row], &b[row]),
        ),
        false => each_row(
            block,
            a.iter().zip(b),
            out,
            #[inline(always)]
            move |(a, b)| result(a, b),
        ),
    }
}

/// `value * factor` in two's complement, wrapping around.
#[inline(always)]
fn times_word<const N: usize>(mut value: Uint<N>, factor: u64) -> Uint<N> {
    crate::words::slices::mul_word(&mut value.0, factor, 0);
    value
}

/// A sum of terms that are each below a power of two that is at most half the limit. Like a vector
/// method, it tests them all together, and only their top words.
pub(super) fn long_sum<T: Lane, const N: usize>(
    _: Tier,
    (a, b): (Rows<'_, T>, Typed<'_, T>),
    (zeros, negated): Terms,
    limit: I256,
    out: &mut [Slot<T>],
) -> bool {
    #[inline(never)]
    fn run<T: Lane, const N: usize>(
        (a, b): (Rows<'_, T>, Typed<'_, T>),
        bits: [u32; 2],
        out: &mut [Slot<T>],
        sum: impl Fn(Uint<N>, Uint<N>) -> Uint<N>,
    ) -> bool {
        let step = identity(
            #[inline(always)]
            move |a: T, b: T, (a_tops, b_tops): &mut (u64, u64)| {
                *a_tops |= a.words::<N>().0[N - 1].wrapping_add(1 << bits[0]);
                *b_tops |= b.words::<N>().0[N - 1].wrapping_add(1 << bits[1]);
                T::from_words(sum(a.words(), b.words()))
            },
        );
        let (a_tops, b_tops) = match b {
            Typed::Column(b) => map_pairs(a, b, out, step),
            Typed::Constant(b) => map(
                a,
                out,
                #[inline(always)]
                move |a, tops| step(a, b, tops),
            ),
        };
        a_tops >> (bits[0] + 1) | b_tops >> (bits[1] + 1) == 0
    }

    let (Some(factor), Some(b_bits)) =
        (10_u64.checked_pow(zeros), (limit.words::<N>().0[N - 1] / 2).checked_ilog2())
    else {
        return false;
    };
    let Some(a_bits) = b_bits.checked_sub(64 - (factor - 1).leading_zeros()) else { return false };
    let bits = [a_bits, b_bits];
    match (zeros, negated) {
        (0, [false, false]) => run::<T, N>((a, b), bits, out, Uint::wrapping_add),
        (0, [false, true]) => run::<T, N>((a, b), bits, out, Uint::wrapping_sub),
        (0, [true, _]) => run::<T, N>(
            (a, b),
            bits,
            out,
            #[inline(always)]
            |a, b| b.wrapping_sub(a),
        ),
        (_, [false, false]) => run::<T, N>(
            (a, b),
            bits,
            out,
            #[inline(always)]
            move |a, b| times_word(a, factor).wrapping_add(b),
        ),
        (_, [false, true]) => run::<T, N>(
            (a, b),
            bits,
            out,
            #[inline(always)]
            move |a, b| times_word(a, factor).wrapping_sub(b),
        ),
        (_, [true, _]) => run::<T, N>(
            (a, b),
            bits,
            out,
            #[inline(always)]
            move |a, b| b.wrapping_sub(times_word(a, factor)),
        ),
    }
}

pub(super) fn sum<T: Lane, const N: usize>(
    block: &mut Block,
    operands: (Rows<'_, T>, Typed<'_, T>),
    (zeros, negated): Terms,
    limit: Uint<N>,
    out: &mut [Slot<T>],
) -> Option<()> {
    let (bound, factor) = (Bound::new(limit), Uint::<N>::power_of_ten(zeros)?);
    let [flip_a, flip_b] = negated.map(|negated| u64::from(negated).wrapping_neg());
    // a - b is !(!a + b).
    let finish = identity(
        #[inline(always)]
        move |a: Uint<N>, b: T| {
            let (a, b) = (a.xor(flip_b), b.words::<N>().xor(flip_a));
            let sum = a.wrapping_add(b);
            let overflows =
                (a.sign_mask() ^ sum.sign_mask()) & (b.sign_mask() ^ sum.sign_mask()) != 0;
            if overflows {
                None
            } else {
                Some(T::from_words(bound.checked(sum.xor(flip_a | flip_b))?))
            }
        },
    );
    if zeros == 0 {
        each_pair(
            block,
            operands,
            out,
            #[inline(always)]
            move |a, b| finish(a.words(), b),
        );
        return Some(());
    }
    let raisable = Bound::new(I256::greatest(size_of::<T>()).words().div_rem(factor).0);
    each_pair(
        block,
        operands,
        out,
        #[inline(always)]
        move |a, b| {
            let a = raisable.checked(a.words())?;
            finish(
                if N > 2 && factor.fits(1) {
                    times_word(a, factor.0[0])
                } else {
                    a.wrapping_mul(factor)
                },
                b,
            )
        },
    );
    Some(())
}

/// Products in 128 bits of a constant and values that all fit a word, if none can be too long.
#[inline(never)]
pub(super) fn word_multiple<T: Lane, U: Lane>(
    values: Rows<'_, T>,
    factor: i128,
    limit: I256,
    out: &mut [Slot<U>],
) -> bool {
    let Some(factor) =
        i64::try_from(factor).ok().filter(|it| u128::from(it.unsigned_abs()) << 63 <= limit.low)
    else {
        return false;
    };
    0 == map(
        values,
        out,
        #[inline(always)]
        move |value: T, excess: &mut u64| {
            *excess |= value.excess();
            U::from_words(Uint::<2>::from_u128(
                (i128::from(value.low_word()) * i128::from(factor)) as u128,
            ))
        },
    )
}

/// The same for longer values, whose upper words show that no product is too long.
#[inline(never)]
pub(super) fn long_multiple<T: Lane, U: Lane>(
    values: Rows<'_, T>,
    factor: i128,
    limit: I256,
    out: &mut [Slot<U>],
) -> bool {
    let Some((factor, bits)) = u64::try_from(factor)
        .ok()
        .and_then(|it| Some((it, ((limit.low >> 64) as u64).checked_div(it)?.checked_ilog2()?)))
    else {
        return false;
    };
    let tops = map(
        values,
        out,
        #[inline(always)]
        move |value: T, tops: &mut u64| {
            *tops |= value.words::<2>().0[1].wrapping_add(1 << bits);
            U::from_words(times_word(value.words::<2>(), factor))
        },
    );
    tops >> (bits + 1) == 0
}

/// A product with a constant, or a change of width.
pub(super) fn multiple<T: Lane, U: Lane, const N: usize>(
    block: &mut Block,
    values: Rows<'_, T>,
    factor: Uint<N>,
    limit: Uint<N>,
    out: &mut [Slot<U>],
) {
    let Signed { magnitude, negative } = Signed::from_twos_complement(factor);
    let bound = Bound::new(if magnitude <= Uint::ONE { limit } else { limit.div_rem(magnitude).0 });
    // A short value is within a long limit, and then needs no test.
    let is_safe = size_of::<T>() < 8 * N && bound.limit > I256::greatest(size_of::<T>()).words();
    let checked = identity(
        #[inline(always)]
        move |value: &Unaligned<T>| {
            let words = match size_of::<T>() > 8 * N {
                true => Uint::from_u128(value.get().to_i128()? as u128),
                false => value.get().words(),
            };
            if size_of::<T>() < 8 * N && is_safe { Some(words) } else { bound.checked(words) }
        },
    );
    let values = values[..out.len()].iter();
    match (magnitude.fits(1), negative) {
        _ if factor == Uint::ONE => each_row(
            block,
            values,
            out,
            #[inline(always)]
            move |value| Some(U::from_words(checked(value)?)),
        ),
        (true, false) => each_row(
            block,
            values,
            out,
            #[inline(always)]
            move |value| Some(U::from_words(times_word(checked(value)?, factor.0[0]))),
        ),
        (true, true) if N > 2 => each_row(
            block,
            values,
            out,
            #[inline(always)]
            move |value| {
                Some(U::from_words(
                    Uint::ZERO.wrapping_sub(times_word(checked(value)?, magnitude.0[0])),
                ))
            },
        ),
        _ => each_row(
            block,
            values,
            out,
            #[inline(always)]
            move |value| Some(U::from_words(checked(value)?.wrapping_mul(factor))),
        ),
    }
}

/// Products of values that fit 64 bits, in a long output. Like a vector method, it tests them all
/// together.
#[inline(never)]
pub(super) fn short_product<T: Lane>(
    _: Tier,
    [a, b]: [Rows<'_, T>; 2],
    limit: I256,
    out: &mut [Slot<T>],
) -> bool {
    let Some(bits) = (limit.to_i128().unwrap_or(i128::MAX) >> 64).checked_ilog2() else {
        return false;
    };
    let (excess, biased): (u64, u64) = map_pairs(
        a,
        b,
        out,
        #[inline(always)]
        |a: T, b: T, (excess, biased): &mut (u64, u64)| {
            let product = i128::from(a.low_word()) * i128::from(b.low_word());
            *excess |= a.excess() | b.excess();
            *biased |= ((product >> 64) as u64).wrapping_add(1 << bits);
            T::from_words(Uint::<2>::from_u128(product as u128))
        },
    );
    excess == 0 && biased >> (bits + 1) == 0
}

/// Products in 128 bits, where the lengths of the longest factors show that none is too long.
#[inline(never)]
pub(super) fn long_product<T: Lane>(
    [a, b]: [Rows<'_, T>; 2],
    limit: I256,
    out: &mut [Slot<T>],
) -> bool {
    let [a_bits, b_bits]: [u128; 2] = map_pairs(
        a,
        b,
        out,
        #[inline(always)]
        |a: T, b: T, bits: &mut [u128; 2]| {
            let [a, b] = [a, b].map(|it| it.words::<2>().low_u128() as i128);
            // The complement of a negative value is its magnitude less one.
            *bits = [bits[0] | (a ^ a >> 127) as u128, bits[1] | (b ^ b >> 127) as u128];
            T::from_words(Uint::<2>::from_u128(a.wrapping_mul(b) as u128))
        },
    );
    (a_bits + 1).checked_mul(b_bits + 1).is_some_and(|most| most <= limit.low)
}

pub(super) fn product<T: Lane, U: Lane, const N: usize>(
    step: &Step,
    block: &mut Block,
    [a, b]: [Rows<'_, T>; 2],
    out: &mut [Slot<U>],
) {
    let (bound, a, b) = (Bound::<N>::new(step.limit.words()), &a[..out.len()], &b[..out.len()]);
    if size_of::<T>() <= 8 {
        return each_row(
            block,
            a.iter().zip(b),
            out,
            #[inline(always)]
            move |(a, b)| {
                let product = i128::from(a.get().low_word()) * i128::from(b.get().low_word());
                Some(U::from_words(bound.checked(Uint::from_u128(product as u128))?))
            },
        );
    }
    let product = identity(
        #[inline(always)]
        move |a: &Unaligned<T>, b: &Unaligned<T>| {
            let (a, b) = (a.get(), b.get());
            let magnitude = match (a.to_i128(), b.to_i128()) {
                (Some(a), Some(b)) if N > 2 => {
                    let (a, b) =
                        (Uint::<2>::from_u128(a.unsigned_abs()), Uint::from_u128(b.unsigned_abs()));
                    let [Uint([a, b]), Uint([c, d])] = a.widening_mul(b, 2);
                    Uint([a, b, c, d]).padded(0)
                }
                _ => {
                    let a = Signed::<N>::from_twos_complement(a.words());
                    a.magnitude.checked_mul(Signed::from_twos_complement(b.words()).magnitude)?
                }
            };
            let sign = a.words::<N>().sign_mask() ^ b.words::<N>().sign_mask();
            if magnitude > bound.limit {
                None
            } else {
                Some(U::from_words(magnitude.negated_if(sign)))
            }
        },
    );
    each_valid_pair(block, [a, b], N, out, product);
}

/// A division by the processor's own instruction. The operands are within [`Division::word_limits`].
pub(super) fn word_division<T: Lane>(
    block: &mut Block,
    [a, b]: [Rows<'_, T>; 2],
    division: &Division,
    out: &mut [Slot<T>],
) {
    let (rounding, [a_factor, b_factor]) =
        (division.rounding, division.zeros.map(|zeros| 10_i64.pow(zeros)));
    let limit = i64::checked_from(division.limit).unwrap_or(i64::MAX) as u64;
    let raised = identity(
        #[inline(always)]
        move |a: &Unaligned<T>, b: &Unaligned<T>| {
            Some((a.get().low_word() * a_factor, b.get().low_word() * b_factor))
                .filter(|&(_, b)| b != 0)
        },
    );
    let checked =
        move |result: i64| (result.unsigned_abs() <= limit).then_some(T::from_word(result));
    if division.wants_remainder {
        return each_valid_pair(
            block,
            [a, b],
            16,
            out,
            #[inline(always)]
            move |a, b| raised(a, b).and_then(|(a, b)| checked(a.wrapping_rem(b))),
        );
    }
    each_valid_pair(
        block,
        [a, b],
        16,
        out,
        #[inline(always)]
        move |a, b| {
            let (a, b) = raised(a, b)?;
            let (dividend, divisor, sign) = (a.unsigned_abs(), b.unsigned_abs(), (a ^ b) >> 63);
            let (mut quotient, remainder) = (dividend / divisor, dividend % divisor);
            if rounding != Rounding::TowardZero {
                let cut = Signed { magnitude: Uint([quotient, 0]), negative: sign < 0 };
                quotient = cut
                    .rounded(Dropped::of(remainder, divisor - remainder), rounding)
                    .ok()?
                    .magnitude
                    .0[0];
            }
            checked((quotient as i64 ^ sign) - sign)
        },
    );
}

/// As [`division_by_constant`](super::vector::division_by_constant), for operands of up to 126 bits
/// in a long column.
#[inline(never)]
pub(super) fn long_division_by_constant<T: Lane>(
    (a, b): (Rows<'_, T>, T),
    division: &Division,
    out: &mut [Slot<T>],
) -> bool {
    const MOST: u128 = (1 << 126) - 1;
    let Some(Signed { magnitude, negative }) = division.constant::<T, 4>(b) else { return false };
    let Some(divisor @ 2..=MOST) = magnitude.to_u128() else { return false };
    let (Some([positive_bias, negative_bias]), Some(factor)) =
        (division.biases(divisor), 10_u64.checked_pow(division.zeros[0]))
    else {
        return false;
    };
    let shift = (divisor - 1).ilog2();
    let unit = Uint::<4>::ONE.times_power_of_two(128 + shift).expect("it is under 2^254");
    let magic = Uint::<2>::from_u128(unit.div_rem(magnitude).0.low_u128() + 1);
    let wants_remainder = division.wants_remainder;
    let flip = -i128::from(negative && !wants_remainder);
    let (magnitudes, is_long): (u128, bool) = map(
        a,
        out,
        #[inline(always)]
        move |a: T, (magnitudes, is_long): &mut (u128, bool)| {
            let value = a.words::<2>().low_u128() as i128;
            let sign = value >> 127 ^ flip;
            let bias = positive_bias ^ (sign as u128 & (positive_bias ^ negative_bias));
            let dividend = value.unsigned_abs().wrapping_mul(factor.into()).wrapping_add(bias);
            let quotient = Uint::from_u128(dividend).widening_mul(magic, 2)[1].low_u128() >> shift;
            let result = match wants_remainder {
                true => dividend.wrapping_sub(quotient.wrapping_mul(divisor)),
                false => quotient,
            };
            *magnitudes |= value.unsigned_abs();
            *is_long |= a.to_i128().is_none();
            T::from_words(Uint::<2>::from_u128((result as i128 ^ sign).wrapping_sub(sign) as u128))
        },
    );
    let Some(dividend @ ..=MOST) = magnitudes.checked_mul(factor.into()) else { return false };
    let greatest = if wants_remainder { dividend.min(divisor) } else { (dividend >> shift) + 1 };
    !is_long && I256::from(greatest as i128) <= division.limit
}

pub(super) fn division<T: Lane, const N: usize>(
    block: &mut Block,
    (a, b): (Rows<'_, T>, Typed<'_, T>),
    division: &Division,
    out: &mut [Slot<T>],
) -> Option<()> {
    let &Division { zeros, wants_remainder, rounding, .. } = division;
    let (limit, operand_limit) = (division.limit.words::<N>(), division.operand_limit.words::<N>());
    let factors = [Uint::<N>::power_of_ten(zeros[0])?, Uint::power_of_ten(zeros[1])?];
    // A dividend may leave the column's width on its way to a quotient.
    let room = if wants_remainder { operand_limit } else { I256::greatest(8 * N).words() };
    let most = |room: Uint<N>, factor: Uint<N>| {
        if factor == Uint::ONE { room } else { room.div_rem(factor).0 }.min(operand_limit)
    };
    let limits = [most(room, factors[0]), most(operand_limit, factors[1])];
    let raised = identity(
        #[inline(always)]
        move |value: &Unaligned<T>, side: usize| {
            let Signed { magnitude, negative } = Signed::from_twos_complement(value.get().words());
            let raised = match zeros[side] {
                0 => magnitude,
                1..=19 => times_word(magnitude, factors[side].0[0]),
                _ => magnitude.wrapping_mul(factors[side]),
            };
            (magnitude <= limits[side]).then_some(Signed { magnitude: raised, negative })
        },
    );
    let finish = identity(
        #[inline(always)]
        move |[dividend, divisor]: [Signed<N>; 2], (quotient, remainder): (Uint<N>, Uint<N>)| {
            let mut result =
                Signed { magnitude: quotient, ..dividend }.negated_if(divisor.negative);
            if wants_remainder {
                result = Signed { magnitude: remainder, ..dividend };
            } else if rounding != Rounding::TowardZero {
                let dropped = match divisor.magnitude.fits(1) {
                    true => Dropped::of(remainder.0[0], divisor.magnitude.0[0] - remainder.0[0]),
                    false => Dropped::of(remainder, divisor.magnitude.wrapping_sub(remainder)),
                };
                result = result.rounded(dropped, rounding).ok()?;
            }
            if result.magnitude > limit {
                None
            } else {
                Some(T::from_words(result.to_twos_complement()))
            }
        },
    );
    let a = &a[..out.len()];
    match b {
        Typed::Constant(b) => {
            let divisor = division.constant::<T, N>(b)?;
            let reciprocal = Reciprocal::new(divisor.magnitude);
            each_valid_row(
                block,
                out,
                #[inline(always)]
                move |row| {
                    let dividend = raised(&a[row], 0)?;
                    finish([dividend, divisor], reciprocal.div_rem(dividend.magnitude))
                },
            );
        }
        Typed::Column(b) => each_valid_row(
            block,
            out,
            #[inline(always)]
            move |row| {
                let (dividend, divisor) = (raised(&a[row], 0)?, raised(&b[row], 1)?);
                let (n, d) = (dividend.magnitude, divisor.magnitude);
                let parts = match (n.resized::<2>(), d.resized()) {
                    _ if d.is_zero() => return None,
                    (Some(n), Some(d)) => {
                        let (quotient, remainder) = n.div_rem(d);
                        (quotient.padded(0), remainder.padded(0))
                    }
                    _ => n.div_rem(d),
                };
                finish([dividend, divisor], parts)
            },
        ),
    }
    Some(())
}

/// Divides by a constant with two products, by Barrett's method.
#[derive(Clone, Copy)]
struct Reciprocal<const N: usize> {
    divisor: Uint<N>,
    /// The greatest `N` words divided by the divisor. Its leading words serve shorter dividends.
    inverse: Uint<N>,
}

impl<const N: usize> Reciprocal<N> {
    fn new(divisor: Uint<N>) -> Self {
        Self { divisor, inverse: Uint([u64::MAX; N]).div_rem(divisor).0 }
    }

    /// The top bit of the dividend must be clear. The estimate is then at most one too small.
    #[inline(always)]
    fn div_rem(self, dividend: Uint<N>) -> (Uint<N>, Uint<N>) {
        let Self { divisor, inverse } = self;
        if !divisor.fits(1) && dividend < divisor {
            return (Uint::ZERO, dividend);
        }
        let quotient = match dividend.resized::<2>().filter(|short| N > 2 && short.sign_mask() == 0)
        {
            Some(short) => {
                short.widening_mul(Uint([inverse.0[N - 2], inverse.0[N - 1]]), 2)[1].padded(0)
            }
            None => dividend.widening_mul(inverse, N)[1],
        };
        if divisor.fits(1) && divisor.0[0] >> 63 == 0 {
            let (divisor, rest) = (
                divisor.0[0],
                dividend.0[0].wrapping_sub(quotient.0[0].wrapping_mul(divisor.0[0])),
            );
            let remainder = rest.min(rest.wrapping_sub(divisor));
            return (
                quotient.wrapping_add(Uint::from_u128((rest >= divisor).into())),
                Uint::from_u128(remainder.into()),
            );
        }
        let rest = dividend.wrapping_sub(quotient.wrapping_mul(divisor));
        let is_short = u64::from(rest >= divisor);
        let excess = Uint(divisor.0.map(|word| word & is_short.wrapping_neg()));
        (quotient.wrapping_add(Uint::from_u128(is_short.into())), rest.wrapping_sub(excess))
    }
}

pub(super) fn to_f64<T: Lane, const N: usize>(
    block: &mut Block,
    values: Rows<'_, T>,
    scale: i32,
    out: &mut [Slot<f64>],
) {
    let unit = EXACT_POWERS.get(scale.unsigned_abs() as usize).copied().filter(|_| ROUNDS_ONCE);
    each_valid_row(
        block,
        out,
        #[inline(always)]
        move |row| {
            let value = values[row].get();
            match unit.filter(|_| {
                value.excess() | value.low_word().wrapping_add(1 << 53) as u64 >> 54 == 0
            }) {
                Some(unit) if scale >= 0 => Some(value.low_word() as f64 / unit),
                Some(unit) => Some(value.low_word() as f64 * unit),
                None => float::to_f64(Signed::<N>::from_twos_complement(value.words()), scale),
            }
        },
    );
}
