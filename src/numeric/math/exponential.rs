//! `exp` and `power`: their special values, errors and scales, and where they overflow.

use super::estimate::{self, LOG10_E, Rough, is_borderline, is_one, ln_magnitude};
use super::logarithm::ln_at;
use super::{quick, whole, ziv};
use crate::numeric::scale::{self, MAX_CHOSEN_SCALE};
use crate::numeric::view::{View, ViewBuffer};
use crate::numeric::{Engine, Error, Numeric, Rounding};

/// The server refuses `e^z` if `z`, as a double, is this or more.
const OVERFLOW: f64 = 6000.0;
/// Below this, `e^z` has the largest scale and no digit within it.
const UNDERFLOW: f64 = -2400.0;

impl Numeric {
    /// SQL's `exp`: e to this power, correctly rounded at the server's scale.
    ///
    /// That scale gives about 16 significant digits. It is at least the operand's, and at most
    /// 1000, so a result below that is zero.
    ///
    /// ```
    /// # use pagesum::numeric::Numeric;
    /// assert_eq!(Numeric::ONE.exp()?.to_string(), "2.7182818284590452");
    /// # Ok::<(), pagesum::numeric::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`] from 6000 on, as in the server.
    pub fn exp(&self) -> Result<Self, Error> {
        let mut buffer = ViewBuffer::default();
        let Ok(x) = self.view(&mut buffer) else {
            return Ok(if self.is_negative() { Self::ZERO } else { self.clone() });
        };
        let mut z = Rough::of(x).to_f64();
        if z < UNDERFLOW {
            return Self::ZERO.round(MAX_CHOSEN_SCALE);
        }
        if (z - OVERFLOW).abs() < 1e-9 || is_borderline(z * LOG10_E, 1e-9) {
            z = self.to_f64()?;
        }
        if z >= OVERFLOW {
            return Err(Error::Overflow);
        }
        let scale = scale::of_function((z * LOG10_E) as i32, x.scale);
        if x.is_zero() {
            return Self::ONE.round(scale);
        }
        Ok(quick::exp(self, scale).unwrap_or_else(|| ziv::exp(x, z, scale)))
    }

    /// SQL's `power(self, exponent)` and `^`, correctly rounded at the server's scale.
    ///
    /// That scale gives about 16 significant digits. It is at least each operand's, and at most
    /// 1000, so a result below that is zero. Anything to the power 0 is 1, and so is 1 to any
    /// power, even NaN.
    ///
    /// ```
    /// # use pagesum::numeric::Numeric;
    /// let rate: Numeric = "1.05".parse()?;
    /// assert_eq!(rate.power(&Numeric::from(10))?.to_string(), "1.6288946267774414");
    /// assert_eq!(rate.power(&"0.5".parse()?)?.to_string(), "1.0246950765959598");
    /// # Ok::<(), pagesum::numeric::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::ZeroToNegativePower`], [`Error::ComplexPower`] and [`Error::Overflow`]. As in the
    /// server, a result overflows from e^6000 on, unless the exponent is whole and fits 32 bits.
    pub fn power(&self, exponent: &Self) -> Result<Self, Error> {
        if self.is_nan() || exponent.is_nan() {
            let one = exponent.is_zero() || *self == Self::ONE;
            return Ok(if one { Self::ONE } else { Self::NAN });
        }
        if self.is_zero() && exponent.is_negative() {
            return Err(Error::ZeroToNegativePower);
        }
        if self.is_negative() && exponent.is_finite() && !exponent.is_integer() {
            return Err(Error::ComplexPower);
        }
        let size = self.with_views(exponent, |x, y| {
            let whole = y.exponent >= 0 && y.end() <= 2;
            match whole.then(|| exponent.to_integer(Rounding::TowardZero)) {
                Some(Ok(n)) => whole_power((self, x), (exponent, y), n),
                _ => real_power((self, x), (exponent, y)),
            }
        });
        let size = size.unwrap_or_else(|| Ok(infinite_power(self, exponent)))?;
        Ok(size.with_sign(self.is_negative() && is_odd(exponent)))
    }
}

/// A finite value, and its limbs.
type Operand<'a> = (&'a Numeric, View<'a>);

fn is_odd(value: &Numeric) -> bool {
    value.view(&mut ViewBuffer::default()).is_ok_and(|view| view.limb_at(0) % 2 == 1)
}

/// `|x|^y`, where at least one is infinite.
fn infinite_power(x: &Numeric, y: &Numeric) -> Numeric {
    let against_one = x.abs().cmp(&Numeric::ONE);
    if against_one.is_eq() || y.is_zero() {
        Numeric::ONE
    } else if against_one.is_gt() == y.is_positive() {
        Numeric::INFINITY
    } else {
        Numeric::ZERO
    }
}

/// `|x|^n`, where `n` is `y`.
fn whole_power(
    (base, x): Operand<'_>,
    (exponent, y): Operand<'_>,
    n: i32,
) -> Result<Numeric, Error> {
    let magnitude = if x.is_zero() { 0.0 } else { estimate::whole_power_magnitude(x, n) };
    if magnitude > f64::from(Numeric::MAX_INTEGER_DIGITS) {
        return Err(Error::Overflow);
    }
    if magnitude + 1.0 < -f64::from(MAX_CHOSEN_SCALE) {
        return Numeric::ZERO.round(MAX_CHOSEN_SCALE);
    }
    let scale = scale::of_function(magnitude as i32, x.scale.max(y.scale));
    if n == 0 || is_one(x) {
        return Numeric::ONE.round(scale);
    }
    if x.is_zero() {
        return Numeric::ZERO.round(scale);
    }
    whole::short_power(base, n, scale)
        .or_else(|| quick::power(base, exponent, scale))
        .unwrap_or_else(|| whole::power(x, n, magnitude, scale))
        .within_limits()
}

/// `|x|^y`, where `y` is not zero.
fn real_power((base, x): Operand<'_>, (exponent, y): Operand<'_>) -> Result<Numeric, Error> {
    if x.is_zero() {
        return Numeric::ZERO.round(scale::of_function(0, 0));
    }
    if is_one(x) {
        return Numeric::ONE.round(scale::of_function(0, x.scale.max(y.scale)));
    }
    let z = Rough::ln(x).times(Rough::of(y)).to_f64();
    if z < UNDERFLOW {
        return Numeric::ZERO.round(MAX_CHOSEN_SCALE);
    }
    // `y * ln |x|`, with the logarithm and the product each rounded to so many digits of the former.
    let z_to = |digits: i32| {
        let places = (digits - ln_magnitude(x)).max(0);
        let product =
            |logarithm: View<'_>, y: View<'_>| Engine::default().product(logarithm, y, places);
        ln_at(base, x, places).with_views(exponent, product).unwrap_or(Numeric::NAN).to_f64()
    };
    if (if (z - OVERFLOW).abs() < 1e-6 { z_to(48)? } else { z }) >= OVERFLOW {
        return Err(Error::Overflow);
    }
    // The server's scale comes from eight digits. They are off by under 10^-7 of the magnitude,
    // and by the product's rounding, which for a huge `ln x` is at its third place.
    let mut magnitude = z * LOG10_E;
    let rounding = if x.end().abs() <= 4 { 1e-7 } else { 1e-3 };
    if is_borderline(magnitude, 1e-7 * magnitude.abs() + rounding) {
        magnitude = z_to(8)? * LOG10_E;
    }
    let scale = scale::of_function(magnitude as i32, x.scale.max(y.scale));
    Ok(quick::power(base, exponent, scale).unwrap_or_else(|| ziv::power(x, y, z, scale)))
}
