//! The widest coefficient.

use std::cmp::Ordering;

use crate::words::Uint;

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

    /// The greatest integer of this many bytes.
    #[inline(always)]
    pub(crate) const fn greatest(width: usize) -> Self {
        match width {
            32 => Self::MAX,
            _ => Self { low: u128::MAX >> (129 - 8 * width), high: 0 },
        }
    }

    /// In two's complement. It extends the sign, or drops the words that do not fit.
    #[inline(always)]
    pub(crate) fn words<const N: usize>(self) -> Uint<N> {
        let Self { low, high } = self;
        Uint([low as u64, (low >> 64) as u64, high as u64, (high >> 64) as u64])
            .padded((high >> 127) as u64)
    }

    #[inline(always)]
    pub(crate) fn from_words(Uint([a, b, c, d]): Uint<4>) -> Self {
        Self { low: Uint([a, b]).low_u128(), high: Uint([c, d]).low_u128() as i128 }
    }

    #[inline(always)]
    pub(crate) fn is_within(self, least: Self, greatest: Self) -> bool {
        self.words::<4>().wrapping_sub(least.words())
            <= greatest.words().wrapping_sub(least.words())
    }

    /// It wraps around.
    #[inline(always)]
    pub(crate) fn negated(self) -> Self {
        Self::from_words(self.words().negated_if(u64::MAX))
    }

    #[inline(always)]
    pub(crate) fn complement(self) -> Self {
        Self { low: !self.low, high: !self.high }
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
