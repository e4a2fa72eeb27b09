//! One hard row, exactly: in 128 bits if they do, else in 256, else in as many as any row needs.
//!
//! `zeros` is the power of ten that brings an exact result to the output's scale. A result beyond
//! 256 bits is [`Error::Overflow`].

use std::cmp::Ordering;

use super::I256;
use super::wide::{Divisor, Dropped, WIDEST, Wide};
use crate::cpu::column::Direction;
use crate::numeric::internals::{Decoded, POWERS, Special, View};
use crate::numeric::{Error, Numeric, Rounding};

/// A [`View`] counts in limbs of this base.
const LIMB_BASE: u64 = 100_000_000;

/// `None` if a step needs more words than it was given.
type Attempt = Option<Result<I256, Error>>;

/// Makes an attempt with ever more words. Only the first two are worth inlining.
macro_rules! in_enough_words {
    ($attempt:ident($($argument:expr),*)) => {
        match $attempt::<2>($($argument),*) {
            Some(result) => result,
            None => match $attempt::<4>($($argument),*) {
                Some(result) => result,
                None => rarely(move || $attempt::<WIDEST>($($argument),*))
                    .unwrap_or(Err(Error::Overflow)),
            },
        }
    };
}

#[cold]
#[inline(never)]
fn rarely(attempt: impl FnOnce() -> Attempt) -> Attempt {
    attempt()
}

/// The zeros to append to the first of two operands or, if negative, to the second.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Alignment(pub i32);

impl Alignment {
    #[inline(always)]
    fn apply<const N: usize>(self, [a, b]: [I256; 2]) -> Option<[Signed<N>; 2]> {
        let (a, b) = (Signed::new(a)?, Signed::new(b)?);
        Some([a.times_power(self.0.max(0))?, b.times_power((-self.0).max(0))?])
    }
}

#[derive(Clone, Copy)]
pub(super) struct Signed<const N: usize> {
    pub magnitude: Wide<N>,
    pub negative: bool,
}

impl<const N: usize> Signed<N> {
    #[inline(always)]
    pub fn new(value: I256) -> Option<Self> {
        let negative = value.high < 0;
        if N == 2 {
            let (narrow, mask) = (value.to_i128()?, -i128::from(negative));
            let magnitude = ((narrow ^ mask).wrapping_sub(mask) as u128).into();
            return Some(Self { magnitude, negative });
        }
        let I256 { low, high } = value.negated_if(negative);
        let words = [low as u64, (low >> 64) as u64, high as u64, (high >> 64) as u64];
        Some(Self { magnitude: Wide(words).resized()?, negative })
    }

    #[inline(always)]
    pub fn to_i256(self) -> Result<I256, Error> {
        let words = self.magnitude.resized::<4>().ok_or(Error::Overflow)?.0.map(u128::from);
        let magnitude =
            I256 { low: words[1] << 64 | words[0], high: (words[3] << 64 | words[2]) as i128 };
        let fits = magnitude.high >= 0 || (self.negative && magnitude == I256::MIN);
        if fits { Ok(magnitude.negated_if(self.negative)) } else { Err(Error::Overflow) }
    }

    #[inline(always)]
    fn times_power(self, zeros: i32) -> Option<Self> {
        Some(Self { magnitude: self.magnitude.times_power(zeros as u32)?, ..self })
    }

    #[inline(always)]
    pub fn rescaled(self, zeros: i32, rounding: Rounding) -> Attempt {
        if zeros >= 0 {
            return Some(self.times_power(zeros)?.to_i256());
        }
        let (magnitude, dropped) = self.magnitude.divided_by_power(zeros.unsigned_abs());
        Self { magnitude, ..self }.rounded(dropped, rounding)
    }

    #[inline(always)]
    fn rounded(self, Dropped { inexact, against_half }: Dropped, rounding: Rounding) -> Attempt {
        let odd = self.magnitude.0[0] & 1 == 1;
        let Some(up) = direction(rounding).rounds_up(inexact, against_half, odd, self.negative)
        else {
            return Some(Err(Error::Inexact));
        };
        let magnitude = self.magnitude.checked_add(u128::from(up).into())?;
        Some(Self { magnitude, ..self }.to_i256())
    }

    /// Calls `work` with `self / 10^scale`. It has at most 512 bits.
    #[inline(always)]
    pub fn with_view<R>(self, scale: i32, work: impl FnOnce(View<'_>) -> R) -> R {
        // The point falls between two limbs, so the lowest has only the digits that reach it.
        let (exponent, padding) = ((-scale).div_euclid(8), (-scale).rem_euclid(8) as u32);
        let (mut rest, lowest) = self.magnitude.divided_by_word(Divisor::power_of_ten(8 - padding));
        let (mut limbs, mut len) = ([0; 21], 1);
        limbs[0] = lowest as u32 * 10_u32.pow(padding);
        while !rest.is_zero() {
            let pair;
            (rest, pair) = rest.divided_by_word(Divisor::power_of_ten(16));
            (limbs[len], limbs[len + 1]) = ((pair % LIMB_BASE) as u32, (pair / LIMB_BASE) as u32);
            len += 2;
        }
        work(View::new(&limbs[..len], exponent, scale.max(0), self.negative))
    }
}

#[inline(always)]
pub(super) fn direction(rounding: Rounding) -> Direction {
    match rounding {
        Rounding::HalfAwayFromZero => Direction::HalfAway,
        Rounding::HalfEven => Direction::HalfEven,
        Rounding::TowardZero => Direction::TowardZero,
        Rounding::AwayFromZero => Direction::AwayFromZero,
        Rounding::Floor => Direction::Floor,
        Rounding::Ceiling => Direction::Ceiling,
        Rounding::Exact => Direction::Exact,
    }
}

/// The greatest coefficient of a precision up to 76.
pub(super) fn nines(precision: i32) -> I256 {
    if let Some(&power) = POWERS.get(precision as usize) {
        return I256::from(power as i128 - 1);
    }
    let power = Wide::<4>::from(1).times_power(precision as u32).expect("76 digits fit");
    let magnitude = power.wrapping_sub(1.into());
    Signed { magnitude, negative: false }.to_i256().expect("76 digits fit")
}

#[inline(always)]
pub(super) fn rescale(value: I256, zeros: i32, rounding: Rounding) -> Result<I256, Error> {
    #[inline(always)]
    fn attempt<const N: usize>(value: I256, zeros: i32, rounding: Rounding) -> Attempt {
        Signed::<N>::new(value)?.rescaled(zeros, rounding)
    }
    if zeros == 0 { Ok(value) } else { in_enough_words!(attempt(value, zeros, rounding)) }
}

#[inline(always)]
pub(super) fn sum(
    operands: [I256; 2],
    subtract: bool,
    alignment: Alignment,
    zeros: i32,
    rounding: Rounding,
) -> Result<I256, Error> {
    fn attempt<const N: usize>(
        operands: [I256; 2],
        subtract: bool,
        alignment: Alignment,
        zeros: i32,
        rounding: Rounding,
    ) -> Attempt {
        let [a, mut b] = alignment.apply::<N>(operands)?;
        b.negative ^= subtract;
        let (a, b) = if a.magnitude.compare(b.magnitude).is_ge() { (a, b) } else { (b, a) };
        let magnitude = match a.negative == b.negative {
            true => a.magnitude.checked_add(b.magnitude)?,
            false => a.magnitude.wrapping_sub(b.magnitude),
        };
        Signed { magnitude, ..a }.rescaled(zeros, rounding)
    }
    match operands {
        [a, b] if alignment == Alignment(0) && zeros == 0 => match subtract {
            true => a.checked_sub(b),
            false => a.checked_add(b),
        }
        .ok_or(Error::Overflow),
        _ => in_enough_words!(attempt(operands, subtract, alignment, zeros, rounding)),
    }
}

#[inline(always)]
pub(super) fn product(operands: [I256; 2], zeros: i32, rounding: Rounding) -> Result<I256, Error> {
    #[inline(always)]
    fn attempt<const N: usize>([a, b]: [I256; 2], zeros: i32, rounding: Rounding) -> Attempt {
        let (a, b) = (Signed::<N>::new(a)?, Signed::<N>::new(b)?);
        let magnitude = a.magnitude.checked_mul(b.magnitude)?;
        Signed { magnitude, negative: a.negative != b.negative }.rescaled(zeros, rounding)
    }
    in_enough_words!(attempt(operands, zeros, rounding))
}

/// Of the aligned operands, to an integer.
#[inline(always)]
pub(super) fn quotient(
    operands: [I256; 2],
    alignment: Alignment,
    rounding: Rounding,
) -> Result<I256, Error> {
    #[inline(always)]
    fn attempt<const N: usize>(
        operands: [I256; 2],
        alignment: Alignment,
        rounding: Rounding,
    ) -> Attempt {
        let [a, b] = alignment.apply::<N>(operands)?;
        let (magnitude, remainder) = a.magnitude.div_rem(b.magnitude);
        let against_half = remainder.compare(b.magnitude.wrapping_sub(remainder));
        let dropped = Dropped { inexact: !remainder.is_zero(), against_half };
        Signed { magnitude, negative: a.negative != b.negative }.rounded(dropped, rounding)
    }
    check_divisor(operands[1])?;
    in_enough_words!(attempt(operands, alignment, rounding))
}

#[inline(always)]
pub(super) fn remainder(
    operands: [I256; 2],
    alignment: Alignment,
    zeros: i32,
    rounding: Rounding,
) -> Result<I256, Error> {
    #[inline(always)]
    fn attempt<const N: usize>(
        operands: [I256; 2],
        alignment: Alignment,
        zeros: i32,
        rounding: Rounding,
    ) -> Attempt {
        let [a, b] = alignment.apply::<N>(operands)?;
        Signed { magnitude: a.magnitude.div_rem(b.magnitude).1, ..a }.rescaled(zeros, rounding)
    }
    check_divisor(operands[1])?;
    in_enough_words!(attempt(operands, alignment, zeros, rounding))
}

#[inline(always)]
fn check_divisor(divisor: I256) -> Result<(), Error> {
    if divisor == I256::default() { Err(Error::DivisionByZero) } else { Ok(()) }
}

pub(super) fn compare([a, b]: [I256; 2], Alignment(zeros): Alignment) -> Ordering {
    // What overflows on its way to the other's scale is the further from zero.
    let zero = I256::default();
    match zeros {
        0.. => rescale(a, zeros, Rounding::Exact).map_or(a.cmp(&zero), |a| a.cmp(&b)),
        _ => rescale(b, -zeros, Rounding::Exact).map_or(zero.cmp(&b), |b| a.cmp(&b)),
    }
}

/// The coefficient at this scale.
pub(super) fn from_decoded(
    value: Decoded<'_>,
    scale: i32,
    rounding: Rounding,
) -> Result<I256, Error> {
    match value {
        Ok(view) => from_view(view, scale, rounding),
        Err(Special::NaN) => Err(Error::NotFinite),
        Err(Special::Infinity | Special::NegativeInfinity) => Err(Error::Overflow),
    }
}

/// The coefficient at this scale.
pub(super) fn from_view(view: View<'_>, scale: i32, rounding: Rounding) -> Result<I256, Error> {
    #[inline(always)]
    fn attempt<const N: usize>(view: View<'_>, scale: i32, rounding: Rounding) -> Attempt {
        // Beyond the first limb that is dropped whole, it only matters that not all is zero.
        let lowest = view.exponent.max((-scale).div_euclid(8) - 1);
        let (skipped, mut zeros) = ((lowest - view.exponent) as usize, 8 * lowest + scale);
        let mut kept = view.limbs.iter().skip(skipped).rev();
        let mut magnitude =
            kept.try_fold(Wide::<N>::ZERO, |value, &limb| value.mul_add(LIMB_BASE, limb.into()))?;
        if skipped > 0 && !view.is_zero() {
            (magnitude, zeros) = (magnitude.mul_add(10, 1)?, zeros - 1);
        }
        Signed { magnitude, negative: view.negative }.rescaled(zeros, rounding)
    }
    view.check_rounding(scale, rounding)?;
    in_enough_words!(attempt(view, scale, rounding))
}

/// Calls `work` with `value / 10^scale`.
#[inline]
pub(super) fn with_view<R>(value: I256, scale: i32, work: impl FnOnce(View<'_>) -> R) -> R {
    match Signed::<2>::new(value) {
        Some(narrow) => narrow.with_view(scale, work),
        None => Signed::<4>::new(value).expect("it fits").with_view(scale, work),
    }
}

pub(super) fn to_numeric(value: I256, scale: i32) -> Numeric {
    match value.to_i128() {
        Some(narrow) => Numeric::from_scaled_i128(narrow, scale).expect("a column's scale"),
        None => with_view(value, scale, Numeric::from_view),
    }
}
