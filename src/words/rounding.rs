//! The rounding directions, and the one table that applies them.

/// Which way to go when digits must be dropped.
///
/// Needs the feature `numeric`.
// `enum rounding` in `kernels/column_rows.h` has the same cases in the same order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rounding {
    /// To the nearest, and a tie away from zero: what PostgreSQL does in `round` and in casts.
    #[default]
    HalfAwayFromZero,
    /// To the nearest, and a tie to the even digit.
    HalfEven,
    /// As SQL's `trunc`.
    TowardZero,
    /// Up in magnitude.
    AwayFromZero,
    /// Toward negative infinity.
    Floor,
    /// Toward positive infinity.
    Ceiling,
    /// Not at all: to drop a digit other than zero is [`Error::Inexact`](crate::numeric::Error::Inexact).
    Exact,
}

/// The part of a unit that a division has dropped. It is 0 for nothing, 1 for less than a half, 2
/// for exactly a half, and 3 for more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dropped(pub u32);

impl Dropped {
    pub const NOTHING: Self = Self(0);

    /// `to_next` is the divisor less the remainder.
    #[inline(always)]
    pub fn of<T: Default + PartialOrd>(remainder: T, to_next: T) -> Self {
        let (reaches_half, passes_half) = (remainder >= to_next, remainder > to_next);
        Self(
            u32::from(remainder != T::default()) + u32::from(reaches_half) + u32::from(passes_half),
        )
    }

    /// Takes into account digits that were dropped before, further to the right. The divisor that
    /// gave `self` must be even.
    #[inline(always)]
    pub fn and(self, has_more: bool) -> Self {
        Self(self.0 | u32::from(has_more))
    }
}

impl Rounding {
    /// Whether a magnitude grows by one. It takes no branch, since neither signs nor digits can be
    /// predicted. [`Exact`](Self::Exact) never grows it, so ask [`refuses`](Self::refuses) first.
    #[inline(always)]
    pub(crate) fn rounds_up(self, dropped: Dropped, odd: bool, negative: bool) -> bool {
        // Each hexadecimal digit has a bit for each value of `Dropped`. From the right, the digits
        // are for even and odd positive values, and then for even and odd negative ones.
        let table: u32 = match self {
            Self::HalfAwayFromZero => 0xCCCC,
            Self::HalfEven => 0xC8C8,
            Self::TowardZero | Self::Exact => 0x0000,
            Self::AwayFromZero => 0xEEEE,
            Self::Floor => 0xEE00,
            Self::Ceiling => 0x00EE,
        };
        table >> (dropped.0 + 4 * u32::from(odd) + 8 * u32::from(negative)) & 1 == 1
    }

    #[inline(always)]
    pub(crate) fn refuses(self, dropped: Dropped) -> bool {
        self == Self::Exact && dropped != Dropped::NOTHING
    }
}
