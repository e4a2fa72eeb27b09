//! The greatest common divisor, the least common multiple and the factorial.

use super::lehmer;
use super::natural::Natural;
use crate::numeric::view::View;
use crate::numeric::{Error, Numeric, small};

/// The last whose factorial fits the format.
const MAX_FACTORIAL: i64 = 32_177;

impl Numeric {
    /// SQL's `gcd`: the largest number of which both are whole multiples, with the larger scale.
    ///
    /// It is never negative. It is zero if both are, and NaN unless both are finite.
    ///
    /// ```
    /// # use pagesum::numeric::Numeric;
    /// let (a, b): (Numeric, Numeric) = ("4.5".parse()?, "-0.60".parse()?);
    /// assert_eq!(a.gcd(&b)?.to_string(), "0.30");
    /// assert_eq!(a.lcm(&b)?.to_string(), "9.00");
    /// # Ok::<(), pagesum::numeric::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// None: the `Result` is for symmetry with [`lcm`](Self::lcm).
    pub fn gcd(&self, other: &Self) -> Result<Self, Error> {
        Ok(short_gcd(self, other).or_else(|| self.with_views(other, long_gcd)).unwrap_or(Self::NAN))
    }

    /// SQL's `lcm`: the least positive whole multiple of both, with the larger scale.
    ///
    /// It is zero if either is, and NaN unless both are finite.
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`].
    pub fn lcm(&self, other: &Self) -> Result<Self, Error> {
        let divisor = self.gcd(other)?;
        let Some(scale) = divisor.scale().filter(|_| !divisor.is_zero()) else {
            return Ok(divisor);
        };
        let (a, b) = (self.abs(), other.abs());
        let (smaller, larger) = if a <= b { (a, b) } else { (b, a) };
        // This quotient overflows only if the larger is above 1, and then so does the result.
        smaller.div_trunc(&divisor)?.try_mul(&larger)?.round(scale as i32)
    }

    /// SQL's `factorial`.
    ///
    /// ```
    /// # use pagesum::numeric::Numeric;
    /// assert_eq!(Numeric::factorial(25)?.to_string(), "15511210043330985984000000");
    /// # Ok::<(), pagesum::numeric::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::NegativeFactorial`], and [`Error::Overflow`] above 32,177.
    pub fn factorial(n: i64) -> Result<Self, Error> {
        match n {
            ..0 => Err(Error::NegativeFactorial),
            0..=MAX_FACTORIAL => product(1, n as u32 + 1),
            _ => Err(Error::Overflow),
        }
    }
}

/// The product of `start..end`, by halves, so that the long factors are of about equal length.
fn product(start: u32, end: u32) -> Result<Numeric, Error> {
    if (end - start) * (end.ilog2() + 1) <= u128::BITS {
        return Ok((start..end).map(u128::from).product::<u128>().into());
    }
    let middle = start.midpoint(end);
    product(start, middle)?.try_mul(&product(middle, end)?)
}

fn short_gcd(a: &Numeric, b: &Numeric) -> Option<Numeric> {
    let (a, b) = (a.small()?, b.small()?);
    let scale = a.scale.max(b.scale);
    let aligned = |value: small::Small| small::shifted(value.coefficient, scale - value.scale);
    let coefficient = lehmer::machine_gcd(aligned(a)?, aligned(b)?);
    Some(Numeric::from_small(small::Small { coefficient, scale, negative: false }))
}

fn long_gcd(a: View<'_>, b: View<'_>) -> Numeric {
    let exponent = a.exponent.min(b.exponent);
    let divisor = lehmer::gcd(Natural::of_view(a, exponent), Natural::of_view(b, exponent));
    Numeric::from_view(View::new(&divisor.0, exponent, a.scale.max(b.scale), false))
}
