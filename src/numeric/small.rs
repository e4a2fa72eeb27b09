//! Arithmetic in machine integers. Each operation gives `None` where 128 bits are too few, and
//! the limbs take over.

use std::cmp::Ordering;

use super::scale::{self, Shape};

/// Any coefficient of this many digits fits.
pub(super) const DIGITS: i32 = 38;
/// The digits that always fit 64 bits.
pub(super) const WORD_DIGITS: usize = 19;

pub(crate) static POWERS: [u128; DIGITS as usize + 1] = {
    let mut powers = [1; DIGITS as usize + 1];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// For an exponent from 0 to 9.
#[inline]
pub(super) fn power_of_ten(exponent: i32) -> u32 {
    POWERS[exponent as usize] as u32
}

/// 0 for zero.
#[inline]
pub(super) fn digit_count(value: u128) -> i32 {
    // 1233 / 4096 is just under log10(2), so this is the count or one less.
    let estimate = ((128 - value.leading_zeros()) * 1233) >> 12;
    estimate as i32 + i32::from(value >= POWERS[estimate as usize])
}

/// `value * 10^zeros`.
#[inline]
pub(super) fn shifted(value: u128, zeros: i32) -> Option<u128> {
    multiply(value, *POWERS.get(zeros as usize)?)
}

#[inline]
fn multiply(a: u128, b: u128) -> Option<u128> {
    if (a | b) >> 64 == 0 {
        Some(u128::from(a as u64) * u128::from(b as u64))
    } else {
        a.checked_mul(b)
    }
}

/// One instruction where both fit a word; a 128-bit division is a call.
#[inline]
pub(super) fn div_rem(a: u128, b: u128) -> (u128, u128) {
    if (a | b) >> 64 == 0 {
        return ((a as u64 / b as u64).into(), (a as u64 % b as u64).into());
    }
    let quotient = a / b;
    (quotient, a - quotient * b)
}

/// The value `coefficient / 10^scale`.
#[derive(Clone, Copy)]
pub(super) struct Small {
    pub coefficient: u128,
    pub scale: i32,
    pub negative: bool,
}

impl Small {
    #[inline]
    pub const fn integer(coefficient: u128, negative: bool) -> Self {
        Self { coefficient, scale: 0, negative }
    }

    #[inline]
    pub fn from_halves(low: u64, high: u64, scale: u16, negative: bool) -> Self {
        Self {
            coefficient: u128::from(high) << 64 | u128::from(low),
            scale: scale.into(),
            negative,
        }
    }

    /// Both coefficients at the larger scale, and that scale.
    #[inline(always)]
    fn aligned(self, other: Self) -> Option<(u128, u128, i32)> {
        let (a, b) = (self.coefficient, other.coefficient);
        if self.scale == other.scale {
            Some((a, b, self.scale))
        } else if self.scale < other.scale {
            Some((shifted(a, other.scale - self.scale)?, b, other.scale))
        } else {
            Some((a, shifted(b, self.scale - other.scale)?, self.scale))
        }
    }

    #[inline(always)]
    pub fn add(self, other: Self) -> Option<Self> {
        let (a, b, scale) = self.aligned(other)?;
        if self.negative == other.negative {
            return Some(Self { coefficient: a.checked_add(b)?, scale, negative: self.negative });
        }
        Some(Self { coefficient: a.abs_diff(b), scale, negative: self.negative ^ (a < b) })
    }

    #[inline(always)]
    pub fn sub(self, other: Self) -> Option<Self> {
        self.add(Self { negative: !other.negative, ..other })
    }

    #[inline(always)]
    pub fn mul(self, other: Self) -> Option<Self> {
        let coefficient = multiply(self.coefficient, other.coefficient)?;
        let (scale, negative) = (self.scale + other.scale, self.negative != other.negative);
        (scale <= scale::MAX as i32).then_some(Self { coefficient, scale, negative })
    }

    #[inline(always)]
    pub fn div(self, other: Self) -> Option<Self> {
        let divisor = Some(other.coefficient).filter(|&divisor| divisor != 0)?;
        let scale = scale::of_quotient(self.shape(), other.shape());
        let zeros = scale + other.scale - self.scale;
        let (quotient, remainder) = match shifted(self.coefficient, zeros) {
            Some(dividend) => div_rem(dividend, divisor),
            None => long_division(self.coefficient, zeros, divisor)?,
        };
        let coefficient = quotient.checked_add(u128::from(remainder >= divisor - remainder))?;
        Some(Self { coefficient, scale, negative: self.negative != other.negative })
    }

    #[inline]
    pub fn div_trunc(self, other: Self) -> Option<Self> {
        let (a, b, _) = self.aligned(other)?;
        (b != 0).then(|| Self::integer(div_rem(a, b).0, self.negative != other.negative))
    }

    #[inline]
    pub fn rem(self, other: Self) -> Option<Self> {
        let (a, b, scale) = self.aligned(other)?;
        (b != 0).then(|| Self { coefficient: div_rem(a, b).1, scale, negative: self.negative })
    }

    pub fn sqrt(self) -> Option<Self> {
        let scale = scale::of_root(self.shape());
        let square = shifted(self.coefficient, 2 * scale - self.scale)?;
        let root = square.isqrt();
        // (root + 1/2)^2 is root^2 + root + 1/4.
        let coefficient = root + u128::from(square - root * root > root);
        (!self.negative).then_some(Self { coefficient, scale, negative: false })
    }

    #[inline]
    pub fn compare(self, other: Self) -> Option<Ordering> {
        let (a, b, _) = self.aligned(other)?;
        let by_size = if self.negative { b.cmp(&a) } else { a.cmp(&b) };
        Some(other.negative.cmp(&self.negative).then(by_size))
    }

    #[inline(always)]
    fn shape(self) -> Shape {
        let digits = digit_count(self.coefficient);
        let exponent = if digits == 0 { 0 } else { digits - 1 - self.scale };
        let group = match digits - 1 - (exponent & 3) {
            below @ 0.. => div_rem(self.coefficient, POWERS[below as usize]).0 as u32,
            missing => self.coefficient as u32 * power_of_ten(-missing),
        };
        Shape { weight: exponent >> 2, group, scale: self.scale }
    }
}

/// Divides `value * 10^zeros`, which is too long, by bringing down as many zeros as fit at a time.
fn long_division(value: u128, mut zeros: i32, divisor: u128) -> Option<(u128, u128)> {
    let room = DIGITS - digit_count(divisor);
    if room < 8 || !(0..=2 * DIGITS).contains(&zeros) {
        return None;
    }
    let (mut quotient, mut remainder) = div_rem(value, divisor);
    while zeros > 0 {
        let step = zeros.min(room);
        let digits;
        (digits, remainder) = div_rem(remainder * POWERS[step as usize], divisor);
        quotient = shifted(quotient, step)?.checked_add(digits)?;
        zeros -= step;
    }
    Some((quotient, remainder))
}
