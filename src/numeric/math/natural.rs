//! Natural numbers in decimal limbs, which own their memory and have no limit on their length.

use crate::cpu::{Kernel, fft};
use crate::numeric::Numeric;
use crate::numeric::limbs::{self, Algorithms, BASE, Remainder};
use crate::numeric::small::power_of_ten;
use crate::numeric::view::View;

/// Least significant limb first, and the last is not zero.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Natural(pub Vec<u32>);

impl Natural {
    pub fn new(mut limbs: Vec<u32>) -> Self {
        limbs.truncate(limbs::trimmed(&limbs).len());
        Self(limbs)
    }

    pub fn one() -> Self {
        Self(vec![1])
    }

    /// `|value| / BASE^exponent`, for an exponent that is at most the value's.
    pub fn of_view(value: View<'_>, exponent: i32) -> Self {
        let mut limbs = vec![0; (value.end() - exponent) as usize];
        value.copy_into(&mut limbs, exponent);
        Self::new(limbs)
    }

    /// `self / 10^scale`, which may be beyond the format's limits.
    pub fn into_numeric(self, scale: i32, negative: bool) -> Numeric {
        let aligned = self.times_ten_to((-scale).rem_euclid(8) as u32);
        Numeric::from_view(View::new(&aligned.0, (-scale).div_euclid(8), scale, negative))
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds at most `BASE`.
    pub fn plus(mut self, amount: u32) -> Self {
        self.0.push(0);
        limbs::increment(&mut self.0, amount);
        Self::new(self.0)
    }

    pub fn times_ten_to(mut self, exponent: u32) -> Self {
        let (factor, mut carry) = (u64::from(power_of_ten(exponent as i32 % 8)), 0);
        if factor > 1 {
            // The low part of a limb's product ends in zeros, so the carry ripples no further.
            for limb in &mut self.0 {
                let product = u64::from(*limb) * factor;
                *limb = (product % u64::from(BASE)) as u32 + carry;
                carry = (product / u64::from(BASE)) as u32;
            }
            self.0.push(carry);
        }
        if exponent >= 8 {
            self.0.splice(..0, std::iter::repeat_n(0, exponent as usize / 8));
        }
        Self::new(self.0)
    }

    /// Neither is zero.
    pub fn mul(&self, other: &Self) -> Self {
        if self.0.len() + other.0.len() > fft::MAX_POINTS {
            return self.mul_by_halves(other);
        }
        let algorithms = Algorithms::new(Kernel::best());
        algorithms.with_product(&self.0, &other.0, |product| Self(limbs::trimmed(product).to_vec()))
    }

    fn mul_by_halves(&self, other: &Self) -> Self {
        let (short, long) =
            if self.0.len() <= other.0.len() { (self, other) } else { (other, self) };
        let (low, high) = long.0.split_at(long.0.len() / 2);
        let mut lanes = vec![0; short.0.len() + long.0.len()];
        for (half, start) in [(low, 0), (high, low.len())] {
            let half = Self::new(half.to_vec());
            if !half.is_zero() {
                for (lane, limb) in lanes[start..].iter_mut().zip(half.mul(short).0) {
                    *lane += limb;
                }
            }
        }
        let mut product = vec![0; lanes.len()];
        Algorithms::new(Kernel::best()).carry(&mut product, &lanes);
        Self::new(product)
    }

    /// The base is not zero.
    pub fn pow(&self, exponent: u32) -> Self {
        (0..u32::BITS - exponent.leading_zeros()).rev().fold(Self::one(), |power, bit| {
            let square = power.mul(&power);
            if exponent >> bit & 1 == 1 { square.mul(self) } else { square }
        })
    }

    /// Quotient and remainder. The divisor is not zero.
    pub fn div_rem(mut self, divisor: &Self) -> (Self, Self) {
        let Some(extra) = self.0.len().checked_sub(divisor.0.len()) else {
            return (Self(Vec::new()), self);
        };
        let mut quotient = vec![0; extra + 1];
        self.0.push(0);
        let algorithms = Algorithms::new(Kernel::best());
        algorithms.div(&mut quotient, &mut self.0, &divisor.0, Remainder::Needed);
        (Self::new(quotient), Self::new(self.0))
    }

    /// The quotient, if nothing remains.
    pub fn div_exact(self, divisor: &Self) -> Option<Self> {
        let (quotient, remainder) = self.div_rem(divisor);
        remainder.is_zero().then_some(quotient)
    }

    /// Too small by less than 0.31. The number is not zero.
    pub fn log10(&self) -> f64 {
        let lower = self.0.len() - 1;
        f64::from(self.0[lower]).log10() + 8.0 * lower as f64
    }
}
