//! The traits of num-traits, for code that is generic over numbers.
//!
//! `NumCast` is left out: it would pass a value through a float, and wherever it is in scope, its
//! `from` would make `Numeric::from` ambiguous.

use num_traits::{
    CheckedAdd, CheckedDiv, CheckedMul, CheckedNeg, CheckedRem, CheckedSub, ConstOne, ConstZero,
    FromPrimitive, Inv, Num, One, Pow, Signed, ToPrimitive, Zero,
};

use crate::numeric::operators::Integer;
use crate::numeric::{Error, Numeric, Rounding};

/// Needs the feature `num-traits`.
impl Zero for Numeric {
    fn zero() -> Self {
        Self::ZERO
    }

    fn is_zero(&self) -> bool {
        self.is_zero()
    }
}

/// Needs the feature `num-traits`.
impl One for Numeric {
    fn one() -> Self {
        Self::ONE
    }
}

/// Needs the feature `num-traits`.
impl ConstZero for Numeric {
    const ZERO: Self = Self::ZERO;
}

/// Needs the feature `num-traits`.
impl ConstOne for Numeric {
    const ONE: Self = Self::ONE;
}

/// Radix 10 is `parse`, and 2, 8 and 16 take an integer without a prefix. Any other gives
/// [`Error::InvalidText`]. Needs the feature `num-traits`.
impl Num for Numeric {
    type FromStrRadixErr = Error;

    fn from_str_radix(text: &str, radix: u32) -> Result<Self, Error> {
        let prefix = match radix {
            10 => return text.parse(),
            2 => "0b",
            8 => "0o",
            16 => "0x",
            _ => return Err(Error::InvalidText),
        };
        let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
        [sign, prefix, digits].concat().parse()
    }
}

/// Needs the feature `num-traits`.
impl Signed for Numeric {
    fn abs(&self) -> Self {
        self.abs()
    }

    fn abs_sub(&self, other: &Self) -> Self {
        if self <= other && !other.is_nan() { Self::ZERO } else { self - other }
    }

    fn signum(&self) -> Self {
        self.sign()
    }

    fn is_positive(&self) -> bool {
        self.is_positive()
    }

    fn is_negative(&self) -> bool {
        self.is_negative()
    }
}

/// `1 / self`, which panics as that does. Needs the feature `num-traits`.
impl Inv for Numeric {
    type Output = Self;

    #[track_caller]
    fn inv(self) -> Self {
        Self::ONE / self
    }
}

macro_rules! pow {
    (@by_value $Base:ty, $Exponent:ty $(, $($bound:tt)*)?) => {
        /// As with a reference. Needs the feature `num-traits`.
        impl<$($($bound)*)?> Pow<$Exponent> for $Base {
            type Output = Numeric;

            #[track_caller]
            fn pow(self, exponent: $Exponent) -> Numeric {
                Pow::pow(self, &Into::<Numeric>::into(exponent))
            }
        }
    };
    ($($Base:ty),*) => {$(
        /// [`Numeric::power`], with a panic where that fails. Needs the feature `num-traits`.
        impl Pow<&Numeric> for $Base {
            type Output = Numeric;

            #[track_caller]
            fn pow(self, exponent: &Numeric) -> Numeric {
                match self.power(exponent) {
                    Ok(power) => power,
                    Err(error) => panic!("{error}"),
                }
            }
        }
        pow!(@by_value $Base, Numeric);
        pow!(@by_value $Base, T, T: Integer);
    )*};
}

pow!(Numeric, &Numeric);

macro_rules! checked {
    ($($Trait:ident $method:ident $fallible:ident),*) => {$(
        /// Needs the feature `num-traits`.
        impl $Trait for Numeric {
            #[inline]
            fn $method(&self, other: &Self) -> Option<Self> {
                self.$fallible(other).ok()
            }
        }
    )*};
}

checked!(CheckedAdd checked_add try_add, CheckedSub checked_sub try_sub);
checked!(CheckedMul checked_mul try_mul, CheckedDiv checked_div try_div);
checked!(CheckedRem checked_rem try_rem);

/// Needs the feature `num-traits`.
impl CheckedNeg for Numeric {
    fn checked_neg(&self) -> Option<Self> {
        Some(-self)
    }
}

macro_rules! primitives {
    ($($Integer:ident $to:ident $from:ident),*) => {
        /// A fraction is cut off, as for floats. Needs the feature `num-traits`.
        impl ToPrimitive for Numeric {
            $(fn $to(&self) -> Option<$Integer> {
                self.to_integer(Rounding::TowardZero).ok()
            })*

            fn to_f32(&self) -> Option<f32> {
                self.to_f32().ok()
            }

            fn to_f64(&self) -> Option<f64> {
                self.to_f64().ok()
            }
        }

        /// Floats convert as in [`Numeric::from_f64`]. Needs the feature `num-traits`.
        impl FromPrimitive for Numeric {
            $(fn $from(value: $Integer) -> Option<Self> {
                Some(value.into())
            })*

            fn from_f32(value: f32) -> Option<Self> {
                Some(Self::from_f32(value))
            }

            fn from_f64(value: f64) -> Option<Self> {
                Some(Self::from_f64(value))
            }
        }
    };
}

primitives!(i64 to_i64 from_i64, u64 to_u64 from_u64, i128 to_i128 from_i128, u128 to_u128 from_u128);
