//! A finite value as borrowed limbs: the form in which all long arithmetic is done.

use super::limbs;
use super::scale::Shape;
use super::scaled::Scaled;
use super::small::{Small, power_of_ten};
use crate::words::{Divisor, Signed, Uint};

/// Room for the 78 digits of four words, and the 7 that may align them with the point.
pub(crate) type ViewBuffer = [u32; 11];

const BASE: u64 = limbs::BASE as u64;

/// The value `limbs * BASE^exponent`. The point always falls between two limbs, so that neither
/// addition nor the binary formats have to shift digits.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    /// Least significant first, with no zero at either end, and no digit beyond the scale.
    pub limbs: &'a [u32],
    pub exponent: i32,
    pub scale: i32,
    pub negative: bool,
}

impl<'a> View<'a> {
    /// Drops the zero limbs at both ends.
    #[inline(always)]
    pub fn new(limbs: &'a [u32], exponent: i32, scale: i32, negative: bool) -> Self {
        let limbs = limbs::trimmed(limbs);
        match limbs.iter().position(|&limb| limb != 0) {
            Some(zeros) => {
                Self { limbs: &limbs[zeros..], exponent: exponent + zeros as i32, scale, negative }
            }
            None => Self { limbs, exponent: 0, scale, negative: false },
        }
    }

    /// `coefficient / 10^scale`, where the scale may be negative.
    #[inline(always)]
    pub fn of_words<const N: usize>(
        coefficient: Signed<N>,
        scale: i32,
        buffer: &'a mut [u32],
    ) -> Self {
        let (exponent, len) = (-scale >> 3, write_limbs(buffer, coefficient.magnitude, -scale & 7));
        Self::new(&buffer[..len], exponent, scale.max(0), coefficient.negative)
    }

    /// Calls `work` with what [`of_words`](Self::of_words) gives, for up to nine words.
    #[inline(never)]
    pub fn with_words<const N: usize, R>(
        coefficient: Signed<N>,
        scale: i32,
        work: impl FnOnce(View<'_>) -> R,
    ) -> R {
        work(View::of_words(coefficient, scale, &mut [0; 23]))
    }

    /// The caller has checked that the digits fit.
    #[inline]
    pub(super) fn to_words<const N: usize>(self) -> Scaled<N> {
        let magnitude = self.times_power(self.scale).expect("the digits fit");
        Scaled { coefficient: Signed { magnitude, negative: self.negative }, scale: self.scale }
    }

    pub(super) fn to_small(self) -> Small {
        self.to_words().into()
    }

    /// The magnitude times `10^zeros`, if it fits. Any digits after the point must be zeros.
    #[inline(always)]
    pub fn times_power<const N: usize>(self, zeros: i32) -> Option<Uint<N>> {
        let Some((&lowest, upper)) = self.limbs.split_first() else { return Some(Uint::ZERO) };
        let (pairs, top) = upper.as_chunks();
        let mut value = Uint::from_u128(top.first().map_or(0, |&limb| limb.into()));
        for &[low, high] in pairs.iter().rev() {
            value = value.mul_add(BASE * BASE, u64::from(high) * BASE + u64::from(low))?;
        }
        let zeros = 8 * self.exponent + zeros;
        let excess = (-zeros).max(0);
        let (unit, last) = (power_of_ten(8 - excess), lowest / power_of_ten(excess));
        value.mul_add(unit.into(), last.into())?.times_power(zeros.max(0) as u32)
    }

    pub fn is_zero(self) -> bool {
        self.limbs.is_empty()
    }

    /// The exponent just above the highest limb.
    pub fn end(self) -> i32 {
        self.exponent + self.limbs.len() as i32
    }

    /// The limb that counts `BASE^exponent`.
    pub fn limb_at(self, exponent: i32) -> u32 {
        self.limbs.get((exponent - self.exponent) as usize).copied().unwrap_or(0)
    }

    /// The digits before the point, or minus the zeros after it. 0 for zero.
    pub fn integer_digits(self) -> i32 {
        self.limbs.last().map_or(0, |top| 8 * (self.end() - 1) + top.ilog10() as i32 + 1)
    }

    pub(super) fn shape(self) -> Shape {
        let (weight, group) = match self.limbs.last() {
            None => (0, 0),
            Some(&top @ 10_000..) => (2 * self.end() - 1, top / 10_000),
            Some(&top) => (2 * self.end() - 2, top),
        };
        Shape { weight, group, scale: self.scale }
    }

    /// Copies the limbs into `buffer`, whose first limb counts `BASE^exponent`.
    pub fn copy_into(self, buffer: &mut [u32], exponent: i32) {
        if !self.is_zero() {
            let start = (self.exponent - exponent) as usize;
            buffer[start..start + self.limbs.len()].copy_from_slice(self.limbs);
        }
    }
}

/// Writes `magnitude * 10^zeros`, for fewer than eight zeros. Returns the number of limbs.
fn write_limbs<const N: usize>(limbs: &mut [u32], magnitude: Uint<N>, zeros: i32) -> usize {
    let (mut rest, lowest) = magnitude.divided_by_word(Divisor::power_of_ten(8 - zeros as u32));
    limbs[0] = lowest as u32 * power_of_ten(zeros);
    let mut len = 1;
    while !rest.is_zero() {
        let pair;
        (rest, pair) = match rest.fits(1) {
            true => {
                (Uint::from_u128((rest.0[0] / (BASE * BASE)).into()), rest.0[0] % (BASE * BASE))
            }
            false => rest.divided_by_word(Divisor::power_of_ten(16)),
        };
        limbs[len..len + 2].copy_from_slice(&[(pair % BASE) as u32, (pair / BASE) as u32]);
        len += 2;
    }
    len
}
