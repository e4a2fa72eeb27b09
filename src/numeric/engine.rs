//! Multiplication, division and the square root on limbs: signs, scales and special values.

use super::limbs::{Algorithms, Dividend, Remainder};
use super::round::round_limbs;
use super::scaled::MEDIUM_DIGITS;
use super::scratch::with_zeros;
use super::small::power_of_ten;
use super::value::Special;
use super::view::{View, ViewBuffer};
use super::{Error, Numeric, Rounding, scale};
use crate::cpu::Kernel;

/// The long arithmetic on a kernel of your choice, to test or time that kernel.
///
/// Every kernel gives the same results. [`Numeric`]'s own methods use [`Kernel::best`], after a
/// shortcut in machine integers that an engine does not take. Each method has the errors of the
/// one that it names.
///
/// Needs the feature `numeric`.
///
/// ```
/// use pagesum::{cpu::Kernel, numeric::{Engine, Numeric}};
///
/// let nines: Numeric = "9".repeat(500).parse()?;
/// assert_eq!(Engine::new(Kernel::best()).mul(&nines, &nines)?, &nines * &nines);
/// # Ok::<(), pagesum::numeric::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Engine(pub(super) Algorithms);

impl Default for Engine {
    #[inline]
    fn default() -> Self {
        Self::new(Kernel::best())
    }
}

impl Engine {
    /// An engine that runs on `kernel`.
    #[inline]
    pub fn new(kernel: Kernel) -> Self {
        Self(Algorithms::new(kernel))
    }

    /// An engine that changes algorithm at other sizes, to measure which are best.
    #[cfg(pagesum_bench)]
    #[doc(hidden)]
    pub fn with_thresholds(kernel: Kernel, thresholds: [usize; 3]) -> Self {
        Self(Algorithms::with_thresholds(kernel, thresholds))
    }

    /// As [`Numeric::try_mul`].
    pub fn mul(&self, a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
        match a.with_views(b, |a, b| self.product(a, b, scale::of_product(a.scale, b.scale))) {
            Some(product) => product.within_limits(),
            None if a.is_nan() || b.is_nan() || a.is_zero() || b.is_zero() => Ok(Numeric::NAN),
            None => Ok(Numeric::INFINITY.with_sign(a.is_negative() != b.is_negative())),
        }
    }

    /// As [`Numeric::try_div`].
    pub fn div(&self, a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
        check_divisor(a, b)?;
        let quotient = a.with_views(b, |a, b| self.quotient(a, b));
        quotient.unwrap_or_else(|| special_quotient(a, b)).within_limits()
    }

    /// As [`Numeric::div_round`].
    pub fn div_round(
        &self,
        a: &Numeric,
        b: &Numeric,
        places: i32,
        rounding: Rounding,
    ) -> Result<Numeric, Error> {
        check_divisor(a, b)?;
        let places = scale::clamp_places(places);
        let fraction = guarded_fraction_limbs(places);
        let quotient = a.with_views(b, |a, b| {
            self.divide(a, b, fraction, Remainder::Needed, |quotient, remainder| {
                // A last digit of 0 or 5 would pass for exact or for a tie.
                let inexact = remainder.iter().any(|&limb| limb != 0);
                quotient[0] += u32::from(inexact && quotient[0] % 5 == 0);
                View::new(quotient, -fraction, 0, false).check_rounding(places, rounding)?;
                Ok(round_limbs(quotient, -fraction, a.negative != b.negative, places, rounding))
            })
        });
        quotient.unwrap_or_else(|| special_quotient(a, b).round(places))?.within_limits()
    }

    /// As [`Numeric::div_trunc`].
    pub fn div_trunc(&self, a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
        check_divisor(a, b)?;
        let quotient = a.with_views(b, |a, b| {
            self.divide(a, b, 0, Remainder::Unused, |quotient, _| {
                Numeric::from_view(View::new(quotient, 0, 0, a.negative != b.negative))
            })
        });
        quotient.unwrap_or_else(|| special_quotient(a, b)).within_limits()
    }

    /// As [`Numeric::try_rem`].
    pub fn rem(&self, a: &Numeric, b: &Numeric) -> Result<Numeric, Error> {
        check_divisor(a, b)?;
        let remainder = a.with_views(b, |a, b| {
            let (exponent, scale) = (a.exponent.min(b.exponent), a.scale.max(b.scale));
            self.divide(a, b, 0, Remainder::Needed, |_, remainder| {
                Numeric::from_view(View::new(remainder, exponent, scale, a.negative))
            })
        });
        let special = || if a.is_finite() && b.is_infinite() { a.clone() } else { Numeric::NAN };
        Ok(remainder.unwrap_or_else(special))
    }

    /// As [`Numeric::sqrt`].
    pub fn sqrt(&self, value: &Numeric) -> Result<Numeric, Error> {
        match value.view(&mut ViewBuffer::default()) {
            Ok(View { negative: true, .. }) | Err(Special::NegativeInfinity) => {
                Err(Error::NegativeRoot)
            }
            Ok(square) => Ok(self.root(square, scale::of_root(square.shape()))),
            Err(_) => Ok(value.clone()),
        }
    }

    /// Rounded to `scale`, which is at most the sum of the two.
    #[inline]
    pub(super) fn product(&self, a: View<'_>, b: View<'_>, scale: i32) -> Numeric {
        let least_digits = 8 * (a.end() + b.end() - 2) + 1 + scale;
        if least_digits <= MEDIUM_DIGITS || scale < a.scale + b.scale || a.is_zero() || b.is_zero()
        {
            return self.copied_product(a, b, scale);
        }
        self.boxed_product(a, b)
    }

    /// The exact product of two that are not zero, computed in the result's own memory.
    #[inline(always)]
    pub(super) fn boxed_product(&self, a: View<'_>, b: View<'_>) -> Numeric {
        let scale = a.scale + b.scale;
        let (limbs, len) = (self.0.boxed_product(a.limbs, b.limbs), a.limbs.len() + b.limbs.len());
        Numeric::from_limbs(limbs, len, a.exponent + b.exponent, scale, a.negative != b.negative)
    }

    /// For a product that is rounded, or that may fit in words and so must not allocate.
    #[inline(never)]
    fn copied_product(&self, a: View<'_>, b: View<'_>, scale: i32) -> Numeric {
        let (exponent, negative) = (a.exponent + b.exponent, a.negative != b.negative);
        self.0.with_product(a.limbs, b.limbs, |limbs| {
            let exact = View::new(limbs, exponent, a.scale + b.scale, negative);
            if scale == exact.scale {
                Numeric::from_view(exact)
            } else {
                exact.rounded(scale, Rounding::HalfAwayFromZero)
            }
        })
    }

    /// The divisor is not zero.
    #[inline]
    pub(super) fn quotient(&self, a: View<'_>, b: View<'_>) -> Numeric {
        let scale = scale::of_quotient(a.shape(), b.shape());
        let (fraction, negative) = (guarded_fraction_limbs(scale), a.negative != b.negative);
        let round = |quotient: &mut [u32]| {
            round_limbs(quotient, -fraction, negative, scale, Rounding::HalfAwayFromZero)
        };
        let len = (a.end() - b.end() + fraction + 1).max(0) as usize;
        let dividend =
            Dividend { limbs: a.limbs, shift: (a.exponent - b.exponent + fraction) as isize };
        with_zeros(len + 2, |quotient| {
            // An estimate that is one off rounds as the quotient does, unless it is next to a tie.
            let next_to_tie = |limb: u32| {
                let unit = power_of_ten(8 * fraction - scale);
                (unit / 2 - 1..=unit / 2).contains(&(limb % unit))
            };
            if len > 0
                && !self.0.estimate(&mut quotient[..len], dividend, b.limbs)
                && next_to_tie(quotient[0])
            {
                return self.divide(a, b, fraction, Remainder::Unused, |exact, _| round(exact));
            }
            round(quotient)
        })
    }

    /// The square is not negative.
    pub(super) fn root(&self, square: View<'_>, scale: i32) -> Numeric {
        let fraction = guarded_fraction_limbs(scale);
        let exponent = square.exponent.min(-2 * fraction);
        let len = if square.is_zero() { 0 } else { (square.end() + 2 * fraction).max(0) as usize };
        let dropped = (-2 * fraction - exponent) as usize;
        let root_len = len.div_ceil(2) + 1;
        with_zeros(root_len + 1 + dropped + len + 2, |memory| {
            let (root, limbs) = memory.split_at_mut(root_len + 1);
            square.copy_into(limbs, exponent);
            self.0.sqrt(&mut root[..root_len], &mut limbs[dropped..], Remainder::Unused);
            round_limbs(root, -fraction, false, scale, Rounding::HalfAwayFromZero)
        })
    }

    /// Calls `finish` with the magnitude of the quotient, cut off `fraction` limbs after the point
    /// and with two zero limbs on top, and with that of the remainder.
    #[inline]
    fn divide<R>(
        &self,
        a: View<'_>,
        b: View<'_>,
        fraction: i32,
        rest: Remainder,
        finish: impl FnOnce(&mut [u32], &[u32]) -> R,
    ) -> R {
        // Limbs of the dividend below this exponent go straight into the remainder.
        let cut = b.exponent - fraction;
        let exponent = a.exponent.min(cut);
        let quotient_len = (a.end() - b.end() + fraction + 1).max(0) as usize;
        let dividend_len = (a.end() - exponent) as usize + 1;
        with_zeros(quotient_len + 2 + dividend_len, |memory| {
            let (quotient, dividend) = memory.split_at_mut(quotient_len + 2);
            a.copy_into(dividend, exponent);
            if quotient_len > 0 && !a.is_zero() {
                let head = &mut dividend[(cut - exponent) as usize..];
                self.0.div(&mut quotient[..quotient_len], head, b.limbs, rest);
            }
            finish(quotient, dividend)
        })
    }
}

/// Room for one digit beyond the scale. Cut off there, a result still rounds as the exact one.
fn guarded_fraction_limbs(scale: i32) -> i32 {
    scale.div_euclid(8) + 1
}

fn check_divisor(a: &Numeric, b: &Numeric) -> Result<(), Error> {
    if b.is_zero() && !a.is_nan() { Err(Error::DivisionByZero) } else { Ok(()) }
}

/// At least one of the two is not finite.
fn special_quotient(a: &Numeric, b: &Numeric) -> Numeric {
    if a.is_finite() && b.is_infinite() {
        Numeric::ZERO
    } else if a.is_infinite() && b.is_finite() {
        Numeric::INFINITY.with_sign(a.is_negative() != b.is_negative())
    } else {
        Numeric::NAN
    }
}
