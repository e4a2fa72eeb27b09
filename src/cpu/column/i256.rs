//! The widest coefficient.

use std::cmp::Ordering;

/// A 256-bit integer in two's complement, laid out as Arrow's `i256`.
///
/// It is only a container: compute with [`Output`](crate::column::Output).
///
/// Needs the feature `column`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct I256 {
    /// The lower 128 bits.
    pub low: u128,
    /// The upper 128 bits, with the sign.
    pub high: i128,
}

impl I256 {
    /// The least value, -2^255.
    pub const MIN: Self = Self { low: 0, high: i128::MIN };
    /// The greatest value, 2^255 - 1.
    pub const MAX: Self = Self { low: u128::MAX, high: i128::MAX };

    /// The same value, if it fits.
    #[inline]
    pub const fn to_i128(self) -> Option<i128> {
        let low = self.low as i128;
        if self.high == low >> 127 { Some(low) } else { None }
    }

    /// Takes no branch, as signs in a column are hard to predict. The least value stays as it is.
    #[inline(always)]
    pub(crate) fn negated_if(self, negate: bool) -> Self {
        let mask = -i128::from(negate);
        let (low, borrow) = (self.low ^ mask as u128).overflowing_sub(mask as u128);
        Self { low, high: (self.high ^ mask).wrapping_sub(mask).wrapping_sub(borrow.into()) }
    }

    #[inline(always)]
    pub(crate) fn is_within(self, least: Self, greatest: Self) -> bool {
        let below = |a: Self, b: Self| (a.high < b.high) | ((a.high == b.high) & (a.low < b.low));
        // Nearly always enough for a 256-bit output.
        ((least.high < self.high) & (self.high < greatest.high))
            || !(below(self, least) | below(greatest, self))
    }

    #[inline(always)]
    pub(crate) fn complement(self) -> Self {
        Self { low: !self.low, high: !self.high }
    }

    #[inline(always)]
    pub(crate) fn checked_add(self, other: Self) -> Option<Self> {
        let (low, carry) = self.low.overflowing_add(other.low);
        let high = self.high.wrapping_add(other.high).wrapping_add(carry.into());
        ((self.high ^ high) & (other.high ^ high) >= 0).then_some(Self { low, high })
    }

    #[inline(always)]
    pub(crate) fn checked_sub(self, other: Self) -> Option<Self> {
        let (low, borrow) = self.low.overflowing_sub(other.low);
        let high = self.high.wrapping_sub(other.high).wrapping_sub(borrow.into());
        ((self.high ^ high) & (self.high ^ other.high) >= 0).then_some(Self { low, high })
    }
}

impl From<i128> for I256 {
    #[inline]
    fn from(value: i128) -> Self {
        Self { low: value as u128, high: value >> 127 }
    }
}

impl From<i64> for I256 {
    #[inline]
    fn from(value: i64) -> Self {
        i128::from(value).into()
    }
}

impl From<i32> for I256 {
    #[inline]
    fn from(value: i32) -> Self {
        i128::from(value).into()
    }
}

impl Ord for I256 {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        (self.high, self.low).cmp(&(other.high, other.low))
    }
}

impl PartialOrd for I256 {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
