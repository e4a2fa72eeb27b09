//! `ln`, `log10` and `log`: their special values, errors and scales.

use super::estimate::{is_one, ln_magnitude};
use super::{quick, ziv};
use crate::numeric::view::{View, ViewBuffer};
use crate::numeric::{Error, Numeric, scale};

impl Numeric {
    /// SQL's `ln`: the natural logarithm, correctly rounded at the server's scale.
    ///
    /// That scale gives about 16 significant digits. It is at least the operand's, and at most
    /// 1000. NaN and infinity stay as they are.
    ///
    /// ```
    /// # use pagesum::numeric::Numeric;
    /// assert_eq!(Numeric::from(2).ln()?.to_string(), "0.6931471805599453");
    /// # Ok::<(), pagesum::numeric::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::ZeroLogarithm`] and [`Error::NegativeLogarithm`].
    pub fn ln(&self) -> Result<Self, Error> {
        check_positive(self)?;
        Ok(match self.view(&mut ViewBuffer::default()) {
            Ok(x) => ln_at(self, x, scale::of_function(ln_magnitude(x), x.scale)),
            Err(_) => self.clone(),
        })
    }

    /// SQL's `log10`, and `log` with one argument: [`log`](Self::log) to the base 10.
    ///
    /// # Errors
    ///
    /// [`Error::ZeroLogarithm`] and [`Error::NegativeLogarithm`].
    pub fn log10(&self) -> Result<Self, Error> {
        self.log(&Self::from(10))
    }

    /// SQL's `log(base, self)`, correctly rounded at the server's scale.
    ///
    /// That scale gives about 16 significant digits. It is at least each operand's, and at most
    /// 1000.
    ///
    /// ```
    /// # use pagesum::numeric::Numeric;
    /// assert_eq!(Numeric::from(64).log(&Numeric::from(2))?.to_string(), "6.0000000000000000");
    /// # Ok::<(), pagesum::numeric::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::ZeroLogarithm`] and [`Error::NegativeLogarithm`] for either operand, and
    /// [`Error::DivisionByZero`] for the base 1.
    pub fn log(&self, base: &Self) -> Result<Self, Error> {
        if self.is_nan() || base.is_nan() {
            return Ok(Self::NAN);
        }
        check_positive(base)?;
        check_positive(self)?;
        let finite = base.with_views(self, |b, x| {
            if is_one(b) {
                return Err(Error::DivisionByZero);
            }
            let scale = scale::of_function(ln_magnitude(x) - ln_magnitude(b), b.scale.max(x.scale));
            if is_one(x) {
                return Self::ZERO.round(scale);
            }
            Ok(quick::log(base, self, scale).unwrap_or_else(|| ziv::log(b, x, scale)))
        });
        // To the server, the logarithm of infinity is positive even for a base of 1 or less.
        finite.unwrap_or_else(|| match (base.is_finite(), self.is_finite()) {
            (true, _) => Ok(Self::INFINITY),
            (false, true) => Ok(Self::ZERO),
            (false, false) => Ok(Self::NAN),
        })
    }
}

/// `ln |value|` at any scale. `view` is the same value, and not zero.
pub(super) fn ln_at(value: &Numeric, view: View<'_>, scale: i32) -> Numeric {
    if is_one(view) {
        return Numeric::from_view(View::new(&[], 0, scale, false));
    }
    quick::ln(value, scale).unwrap_or_else(|| ziv::ln(view, scale))
}

fn check_positive(value: &Numeric) -> Result<(), Error> {
    if value.is_negative() {
        Err(Error::NegativeLogarithm)
    } else if value.is_zero() {
        Err(Error::ZeroLogarithm)
    } else {
        Ok(())
    }
}
