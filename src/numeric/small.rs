//! A value whose coefficient fits 128 bits, which is the usual case.

use super::scale;
use super::scaled::Scaled;
use crate::words::{POWERS, Signed, Uint, WORD_DIGITS};

/// Any coefficient of this many digits fits.
pub(super) const DIGITS: i32 = 38;

/// For an exponent from 0 to 9.
#[inline]
pub(super) fn power_of_ten(exponent: i32) -> u32 {
    POWERS[exponent as usize] as u32
}

/// `value * 10^zeros`.
#[inline]
pub(super) fn shifted(value: u128, zeros: i32) -> Option<u128> {
    let power = Uint::<2>::from_u128(*POWERS.get(zeros as usize)?);
    Uint::from_u128(value).checked_mul(power).map(Uint::low_u128)
}

/// The value `coefficient / 10^scale`.
#[derive(Clone, Copy)]
pub(super) struct Small {
    pub coefficient: u128,
    pub scale: i32,
    pub negative: bool,
}

impl From<Scaled<2>> for Small {
    #[inline(always)]
    fn from(Scaled { coefficient: Signed { magnitude, negative }, scale }: Scaled<2>) -> Self {
        Self { coefficient: magnitude.low_u128(), scale, negative }
    }
}

/// Each operation gives `None` where 128 bits are too few.
impl Small {
    #[inline]
    pub const fn integer(coefficient: u128, negative: bool) -> Self {
        Self { coefficient, scale: 0, negative }
    }

    /// The coefficient with its sign.
    #[inline(always)]
    pub fn signed(self) -> Option<i128> {
        let magnitude = i128::try_from(self.coefficient).ok()?;
        Some((magnitude ^ -i128::from(self.negative)) + i128::from(self.negative))
    }

    #[inline]
    pub fn from_halves(low: u64, high: u64, scale: u16, negative: bool) -> Self {
        Self { coefficient: Uint([low, high]).low_u128(), scale: scale.into(), negative }
    }

    #[inline(always)]
    pub fn in_words<const N: usize>(self) -> Scaled<N> {
        let magnitude = Uint::from_u128(self.coefficient);
        Scaled { coefficient: Signed { magnitude, negative: self.negative }, scale: self.scale }
    }

    /// Both in words, if one product aligns them. That keeps short the code that callers inline.
    #[inline(always)]
    pub fn beside(self, other: Self) -> Option<[Scaled<2>; 2]> {
        let near = -(WORD_DIGITS as i32)..=WORD_DIGITS as i32;
        near.contains(&(other.scale - self.scale)).then(|| [self.in_words(), other.in_words()])
    }

    #[inline(always)]
    pub fn add(self, other: Self) -> Option<Self> {
        // A sum of two such terms fits a word, and so takes half the instructions.
        if self.scale == other.scale && (self.coefficient | other.coefficient) >> 62 == 0 {
            let [a, b] = [self, other].map(|it| {
                (it.coefficient as i64 ^ -i64::from(it.negative)) + i64::from(it.negative)
            });
            let coefficient = (a + b).unsigned_abs().into();
            return Some(Self { coefficient, scale: self.scale, negative: a + b < 0 });
        }
        let [a, b] = self.beside(other)?;
        a.add(b).map(Self::from)
    }

    #[inline(always)]
    pub fn sub(self, other: Self) -> Option<Self> {
        self.add(Self { negative: !other.negative, ..other })
    }

    #[inline(always)]
    pub fn mul(self, other: Self) -> Option<Self> {
        self.in_words().mul(other.in_words()).map(Self::from)
    }

    #[inline(always)]
    pub fn div(self, other: Self) -> Option<Self> {
        self.in_words().div::<4>(other.in_words()).map(Self::from)
    }

    #[inline(always)]
    pub fn rem(self, other: Self) -> Option<Self> {
        self.in_words().rem(other.in_words()).map(Self::from)
    }

    pub fn sqrt(self) -> Option<Self> {
        let scale = scale::of_root(self.in_words::<2>().shape());
        let square = shifted(self.coefficient, 2 * scale - self.scale)?;
        let root = square.isqrt();
        // (root + 1/2)^2 is root^2 + root + 1/4.
        let coefficient = root + u128::from(square - root * root > root);
        (!self.negative).then_some(Self { coefficient, scale, negative: false })
    }
}
