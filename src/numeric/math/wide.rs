//! Positive floating point with a mantissa of 128 bits, which keeps count of its own error.

use crate::numeric::small::{DIGITS, Small};
use crate::words::POWERS;

/// The upper half of the product, too small by less than 3.
#[inline(always)]
pub(super) const fn mul_high(a: u128, b: u128) -> u128 {
    let (a_high, a_low, b_high, b_low) = (a >> 64, a as u64 as u128, b >> 64, b as u64 as u128);
    a_high * b_high + ((a_high * b_low) >> 64) + ((a_low * b_high) >> 64)
}

/// `2^bits / divisor`, rounded down, for tables. The quotient fits, and the divisor is above 1.
pub(super) const fn inverse(divisor: u128, mut bits: u32) -> u128 {
    let (mut quotient, mut rest) = (0, 1_u128);
    while bits > 0 {
        let fits = rest >= divisor - rest;
        rest = if fits { rest - (divisor - rest) } else { 2 * rest };
        quotient = 2 * quotient + fits as u128;
        bits -= 1;
    }
    quotient
}

/// `10^-scale` for each scale of a short value.
static TENTHS: [Wide; DIGITS as usize + 1] = {
    let mut table = [Wide::new(1, 0, 127); DIGITS as usize + 1];
    let mut scale = 1;
    while scale < table.len() {
        let power = 10_u128.pow(scale as u32);
        let bits = 128 + power.ilog2();
        table[scale] = Wide::new(inverse(power, bits), -(bits as i32), 127);
        scale += 1;
    }
    table
};

/// About `mantissa * 2^exponent`.
#[derive(Clone, Copy)]
pub(super) struct Wide {
    /// Its top bit is set.
    pub mantissa: u128,
    pub exponent: i32,
    /// The true value differs from this one by at most `2^-accuracy` of it.
    pub accuracy: i32,
}

impl Wide {
    /// The mantissa is not zero.
    #[inline(always)]
    pub const fn new(mantissa: u128, exponent: i32, accuracy: i32) -> Self {
        let shift = mantissa.leading_zeros();
        Self { mantissa: mantissa << shift, exponent: exponent - shift as i32, accuracy }
    }

    /// The magnitude, to 123 bits. `None` for zero, and for a scale above 38.
    #[inline(always)]
    pub fn of(value: Small) -> Option<Self> {
        let tenths = TENTHS.get(value.scale as usize).filter(|_| value.coefficient != 0)?;
        // 2^-127 from the table, and 3 in at least 2^126 from the product.
        Some(Self { accuracy: 123, ..Self::new(value.coefficient, 0, 127).mul(*tenths) })
    }

    /// The value is below two to this power.
    #[inline(always)]
    pub fn magnitude(self) -> i32 {
        self.exponent + 128
    }

    /// The error is those of both factors, their product, and 2^-124: four times the largest.
    #[inline(always)]
    pub fn mul(self, other: Self) -> Self {
        let product = mul_high(self.mantissa, other.mantissa).max(1 << 126);
        let low = product >> 127 == 0;
        Self {
            mantissa: if low { product << 1 } else { product },
            exponent: self.exponent + other.exponent + 128 - i32::from(low),
            accuracy: self.accuracy.min(other.accuracy).min(124) - 2,
        }
    }

    /// One step of Newton's method from a 62-bit quotient, which leaves under 2^-121.
    #[inline(always)]
    pub fn reciprocal(self) -> Self {
        let first = ((1 << 127) / ((self.mantissa >> 64) + 1)) << 64;
        let shortfall = (1 << 127) - mul_high(self.mantissa, first);
        let second = first.saturating_add(mul_high(first, shortfall << 1));
        Self::new(second, -255 - self.exponent, self.accuracy.min(121) - 2)
    }

    /// Rounded to `scale`, if all values within the error round alike.
    #[inline(always)]
    pub fn round(self, scale: i32, negative: bool) -> Option<Small> {
        let scaled = self.mul(Self::new(*POWERS.get(scale as usize)?, 0, 127));
        let error = 1_u128.checked_shl((128 - scaled.accuracy) as u32)?;
        let nearest = |mantissa: u128| {
            let halves = mantissa.checked_shr(u32::try_from(-scaled.exponent - 1).ok()?)?;
            Some(halves.div_ceil(2))
        };
        let coefficient = nearest(scaled.mantissa - error)?;
        (coefficient == nearest(scaled.mantissa.checked_add(error)?)?).then_some(Small {
            coefficient,
            scale,
            negative,
        })
    }
}
