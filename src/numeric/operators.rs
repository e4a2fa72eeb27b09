//! The arithmetic as users call it: 128 bits inline, and longer values behind a call.
//!
//! An integer may stand on either side of an operator, but no operator with an integer takes a
//! reference on its right. Rust infers the type behind `a + &x` only while `a` can be added to one
//! kind of reference, and programs lean on that, for `Numeric` and for the integers alike.

use std::iter::{Product, Sum};
use std::ops;

use super::small::Small;
use super::{Engine, Error, Numeric, Rounding, long, scale};

/// Tries `short` where both values are small, and falls back on `long`.
macro_rules! short_or_long {
    ($a:expr, $b:expr, $short:path, $wrap:expr, $long:expr) => {{
        if let (Some(a), Some(b)) = ($a.small(), $b.small())
            && let Some(result) = $short(a, b)
        {
            return $wrap(Numeric::from_small(result));
        }
        $long
    }};
}

impl Numeric {
    /// `self + other`, at the larger of the two scales.
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`].
    #[inline]
    pub fn try_add(&self, other: &Self) -> Result<Self, Error> {
        short_or_long!(self, other, Small::add, Ok, long::try_add(self, other))
    }

    /// `self - other`, at the larger of the two scales.
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`].
    #[inline]
    pub fn try_sub(&self, other: &Self) -> Result<Self, Error> {
        short_or_long!(self, other, Small::sub, Ok, long::try_sub(self, other))
    }

    /// `self * other`, at the sum of the two scales, or rounded to [`MAX_SCALE`](Self::MAX_SCALE).
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`].
    #[inline]
    pub fn try_mul(&self, other: &Self) -> Result<Self, Error> {
        short_or_long!(self, other, Small::mul, Ok, long::try_mul(self, other))
    }

    /// `self / other`, rounded at the scale that the server chooses: enough for about 16
    /// significant digits, no less than either operand's, and no more than 1000.
    ///
    /// # Errors
    ///
    /// [`Error::DivisionByZero`], unless `self` is NaN, and [`Error::Overflow`].
    pub fn try_div(&self, other: &Self) -> Result<Self, Error> {
        short_or_long!(self, other, Small::div, Ok, long::try_div(self, other))
    }

    /// `self / other`, rounded once, to `places` and in the given direction. Places are as for
    /// [`round`](Self::round). To round the result of `/` would round twice.
    ///
    /// ```
    /// # use pagesum::numeric::{Numeric, Rounding};
    /// let share = Numeric::from(100).div_round(&Numeric::from(3), 2, Rounding::Ceiling)?;
    /// assert_eq!(share.to_string(), "33.34");
    /// # Ok::<(), pagesum::numeric::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::DivisionByZero`], unless `self` is NaN, [`Error::Overflow`] and [`Error::Inexact`].
    pub fn div_round(&self, other: &Self, places: i32, rounding: Rounding) -> Result<Self, Error> {
        let at = scale::clamp_places(places);
        if let (Some(a), Some(b)) = (self.small(), other.small())
            && let Ok(quotient) = a.in_words().div_round::<4>(b.in_words(), at, rounding)
        {
            return Ok(Self::from_small(quotient.into()));
        }
        if let (Some(a), Some(b)) = (self.medium(), other.medium())
            && let Ok(quotient) = a.div_round::<8>(b, at, rounding)
        {
            return Ok(Self::from_medium(quotient));
        }
        Engine::default().div_round(self, other, places, rounding)
    }

    /// `self % other`, with the sign of `self` and the larger of the two scales.
    ///
    /// # Errors
    ///
    /// [`Error::DivisionByZero`], unless `self` is NaN.
    pub fn try_rem(&self, other: &Self) -> Result<Self, Error> {
        short_or_long!(self, other, Small::rem, Ok, long::try_rem(self, other))
    }

    /// The integer part of `self / other`, as SQL's `div`.
    ///
    /// # Errors
    ///
    /// [`Error::DivisionByZero`], unless `self` is NaN, and [`Error::Overflow`].
    pub fn div_trunc(&self, other: &Self) -> Result<Self, Error> {
        match self.medium().and(other.medium()) {
            Some(_) => self.div_round(other, 0, Rounding::TowardZero),
            None => Engine::default().div_trunc(self, other),
        }
    }

    /// The square root, rounded at a scale chosen as for [`try_div`](Self::try_div).
    ///
    /// ```
    /// # use pagesum::numeric::Numeric;
    /// assert_eq!(Numeric::from(2).sqrt()?.to_string(), "1.414213562373095");
    /// # Ok::<(), pagesum::numeric::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::NegativeRoot`].
    pub fn sqrt(&self) -> Result<Self, Error> {
        match self.small().and_then(Small::sqrt) {
            Some(root) => Ok(Self::from_small(root)),
            None => Engine::default().sqrt(self),
        }
    }
}

/// A primitive integer. Public so that it can bound an impl, but no user can name it.
///
/// One impl for all of them tells Rust the type of `price * 3` before it has chosen one for `3`,
/// so that a method can be called on the product.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a `Numeric` nor an integer",
    note = "for a fraction, write `numeric!(0.5)`; for a reference to an integer, write `*n`"
)]
pub trait Integer: Into<Numeric> {}

macro_rules! integers {
    ($($Integer:ty),*) => {$(
        impl Integer for $Integer {}
        integers!(@left $Integer: Add add, Sub sub, Mul mul, Div div, Rem rem);
    )*};
    (@left $Integer:ty: $($Trait:ident $method:ident),*) => {$(
        impl ops::$Trait<Numeric> for $Integer {
            type Output = Numeric;

            #[inline]
            #[track_caller]
            fn $method(self, other: Numeric) -> Numeric {
                <&Numeric as ops::$Trait<&Numeric>>::$method(&self.into(), &other)
            }
        }
    )*};
}

integers!(i8, u8, i16, u16, i32, u32, i64, u64, i128, u128, isize, usize);

/// One operator, on every mix of values and references and with an integer on its right, and its
/// assigning form.
macro_rules! operator {
    ($Trait:ident $method:ident, $Assign:ident $assign:ident, #[$inline:meta]) => {
        impl ops::$Trait<&Numeric> for &Numeric {
            type Output = Numeric;

            #[$inline]
            #[track_caller]
            fn $method(self, other: &Numeric) -> Numeric {
                short_or_long!(
                    self,
                    other,
                    Small::$method,
                    std::convert::identity,
                    long::$method(self, other)
                )
            }
        }
        operator!(@forward $Trait $method, Numeric, Numeric);
        operator!(@forward $Trait $method, Numeric, &Numeric);
        operator!(@forward $Trait $method, &Numeric, Numeric);
        operator!(@assign $Trait $method, $Assign $assign, Numeric);
        operator!(@assign $Trait $method, $Assign $assign, &Numeric);
        operator!(@integer $Trait $method, Numeric);
        operator!(@integer $Trait $method, &Numeric);

        impl<T: Integer> ops::$Assign<T> for Numeric {
            #[inline]
            #[track_caller]
            fn $assign(&mut self, other: T) {
                *self = <&Numeric as ops::$Trait<&Numeric>>::$method(self, &other.into());
            }
        }
    };
    (@integer $Trait:ident $method:ident, $Left:ty) => {
        impl<T: Integer> ops::$Trait<T> for $Left {
            type Output = Numeric;

            #[inline]
            #[track_caller]
            fn $method(self, other: T) -> Numeric {
                <&Numeric as ops::$Trait<&Numeric>>::$method(&self, &other.into())
            }
        }
    };
    (@forward $Trait:ident $method:ident, $Left:ty, $Right:ty) => {
        impl ops::$Trait<$Right> for $Left {
            type Output = Numeric;

            #[inline]
            #[track_caller]
            fn $method(self, other: $Right) -> Numeric {
                <&Numeric as ops::$Trait<&Numeric>>::$method(&self, &other)
            }
        }
    };
    (@assign $Trait:ident $method:ident, $Assign:ident $assign:ident, $Right:ty) => {
        impl ops::$Assign<$Right> for Numeric {
            #[inline]
            #[track_caller]
            fn $assign(&mut self, other: $Right) {
                *self = <&Numeric as ops::$Trait<&Numeric>>::$method(self, &other);
            }
        }
    };
}

operator!(Add add, AddAssign add_assign, #[inline]);
operator!(Sub sub, SubAssign sub_assign, #[inline]);
operator!(Mul mul, MulAssign mul_assign, #[inline]);
operator!(Div div, DivAssign div_assign, #[inline(never)]);
operator!(Rem rem, RemAssign rem_assign, #[inline(never)]);

impl ops::Neg for Numeric {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        let negative = self.is_negative();
        self.with_sign(!negative)
    }
}

impl ops::Neg for &Numeric {
    type Output = Numeric;

    #[inline]
    fn neg(self) -> Numeric {
        self.copy_with_sign(|negative| !negative)
    }
}

/// `Sum` and `Product` over values or over references.
macro_rules! folds {
    ($Item:ty $(, $lifetime:lifetime)?) => {
        /// The sum of nothing is zero. [`Accumulator`](super::Accumulator) is SQL's `sum`.
        impl<$($lifetime)?> Sum<$Item> for Numeric {
            fn sum<I: Iterator<Item = $Item>>(values: I) -> Self {
                values.fold(Self::ZERO, |sum, value| sum + value)
            }
        }

        impl<$($lifetime)?> Product<$Item> for Numeric {
            fn product<I: Iterator<Item = $Item>>(values: I) -> Self {
                values.fold(Self::ONE, |product, value| product * value)
            }
        }
    };
}

folds!(Numeric);
folds!(&'a Numeric, 'a);
