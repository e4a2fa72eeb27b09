//! A finite value as borrowed limbs: the form in which all long arithmetic is done.

use super::limbs;
use super::scale::Shape;
use super::small::{self, POWERS, Small, power_of_ten};

/// Room for the 39 digits of a [`Small`], and the 7 that may align it with the point.
pub(crate) type ViewBuffer = [u32; 6];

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

    #[inline(always)]
    pub(super) fn of_small(small: Small, buffer: &'a mut ViewBuffer) -> Self {
        let fraction_limbs = (small.scale + 7) / 8;
        write_shifted(buffer, small.coefficient, 8 * fraction_limbs - small.scale);
        Self::new(buffer, -fraction_limbs, small.scale, small.negative)
    }

    /// `integer / 10^scale`, where the scale may be negative.
    pub(super) fn of_scaled(integer: Small, scale: i32, buffer: &'a mut ViewBuffer) -> Self {
        // The scale's remainder by eight shifts the digits, and the rest moves whole limbs.
        let view = Self::of_small(Small { scale: scale.rem_euclid(8), ..integer }, buffer);
        Self { exponent: view.exponent - scale.div_euclid(8), scale: scale.max(0), ..view }
    }

    /// The caller has checked that the digits fit.
    pub(super) fn to_small(self) -> Small {
        let coefficient = match self.limbs {
            [] => 0,
            [lowest, upper @ ..] => match 8 * self.exponent + self.scale {
                zeros @ 0.. => limbs::to_u128(self.limbs) * POWERS[zeros as usize],
                excess => {
                    limbs::to_u128(upper) * POWERS[(8 + excess) as usize]
                        + u128::from(lowest / power_of_ten(-excess))
                }
            },
        };
        Small { coefficient, scale: self.scale, negative: self.negative }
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

/// Writes `coefficient * 10^zeros`, for fewer than eight zeros.
fn write_shifted(buffer: &mut ViewBuffer, coefficient: u128, zeros: i32) {
    *buffer = ViewBuffer::default();
    if let Some(shifted) = small::shifted(coefficient, zeros) {
        return limbs::write_u128(buffer, shifted);
    }
    let (upper, lowest) = small::div_rem(coefficient, POWERS[8 - zeros as usize]);
    buffer[0] = lowest as u32 * power_of_ten(zeros);
    limbs::write_u128(&mut buffer[1..], upper);
}
