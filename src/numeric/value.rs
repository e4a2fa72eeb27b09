//! The value type and its finite forms.

use super::scaled::{MEDIUM_DIGITS, Medium, Scaled};
use super::small::{self, Small};
use super::view::{View, ViewBuffer};
use super::{Error, limbs, scale};
use crate::words::{Dropped, Signed, Uint};

/// The most limbs before the point.
const MAX_LIMBS: i32 = scale::MAX_INTEGER_DIGITS as i32 / 8;

/// A PostgreSQL NUMERIC: a decimal number with a scale, or NaN, or an infinity.
///
/// It holds up to 131,072 digits before the point and 16,383 after it. Up to 76 digits, it
/// allocates nothing.
///
/// The scale is the number of digits shown after the point. It is kept and printed, but comparison
/// and hashing ignore it. As in the server, NaN equals NaN and sorts above everything.
///
/// Needs the feature `numeric`.
///
/// ```
/// use pagesum::numeric::Numeric;
///
/// let (a, b): (Numeric, Numeric) = ("1.5".parse()?, "1.500".parse()?);
/// assert_eq!(a, b);
/// assert_eq!((a + b).to_string(), "3.000");
/// assert!(Numeric::NAN > Numeric::INFINITY);
/// # Ok::<(), pagesum::numeric::Error>(())
/// ```
///
/// # Panics
///
/// The operators `+ - * / %` panic exactly where [`try_add`](Self::try_add),
/// [`try_sub`](Self::try_sub), [`try_mul`](Self::try_mul), [`try_div`](Self::try_div) and
/// [`try_rem`](Self::try_rem) fail: on overflow, and on a zero divisor. `Sum` and `Product` apply
/// the operators in turn.
#[derive(Clone)]
pub struct Numeric(pub(super) Repr);

#[derive(Clone)]
pub(super) enum Repr {
    /// A [`Small`], in halves so that a value needs no wider alignment than a word's.
    Small {
        low: u64,
        high: u64,
        scale: u16,
        negative: bool,
    },
    /// A [`Medium`] that is not a [`Small`].
    Medium {
        words: [u64; 4],
        scale: u16,
        negative: bool,
    },
    /// A [`View`] of more than 76 digits.
    Large {
        limbs: Box<[u32]>,
        extent: Extent,
        scale: u16,
        negative: bool,
    },
    /// The same, for a literal: its limbs are part of the program.
    Literal {
        limbs: &'static [u32],
        exponent: i32,
        scale: u16,
        negative: bool,
    },
    Special(Special),
}

/// The exponent of a large value, and in the low byte the count of zero limbs on top of it. Those
/// let a result stay in the memory where it was computed.
#[derive(Clone, Copy)]
pub(super) struct Extent(i32);

impl Extent {
    /// A result with more is copied.
    const MAX_SPARE: usize = 24;

    fn new(exponent: i32, spare: usize) -> Self {
        Self(exponent << 8 | spare as i32)
    }

    fn exponent(self) -> i32 {
        self.0 >> 8
    }

    fn spare(self) -> usize {
        usize::from(self.0 as u8)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Special {
    NegativeInfinity,
    Infinity,
    NaN,
}

/// A value as a codec has read it, before anything is allocated for it.
pub(crate) type Decoded<'a> = Result<View<'a>, Special>;

impl Numeric {
    /// Zero, with scale 0.
    pub const ZERO: Self = Self::from_small(Small::integer(0, false));
    /// One, with scale 0.
    pub const ONE: Self = Self::from_small(Small::integer(1, false));
    /// Not a number.
    pub const NAN: Self = Self(Repr::Special(Special::NaN));
    /// Positive infinity.
    pub const INFINITY: Self = Self(Repr::Special(Special::Infinity));
    /// Negative infinity.
    pub const NEG_INFINITY: Self = Self(Repr::Special(Special::NegativeInfinity));
    /// The most digits before the point.
    pub const MAX_INTEGER_DIGITS: u32 = scale::MAX_INTEGER_DIGITS;
    /// The most digits after the point.
    pub const MAX_SCALE: u32 = scale::MAX;

    /// Whether this is NaN.
    #[inline]
    pub fn is_nan(&self) -> bool {
        matches!(self.0, Repr::Special(Special::NaN))
    }

    /// Whether this is one of the two infinities.
    #[inline]
    pub fn is_infinite(&self) -> bool {
        !self.is_finite() && !self.is_nan()
    }

    /// Whether this is neither NaN nor an infinity.
    #[inline]
    pub fn is_finite(&self) -> bool {
        !matches!(self.0, Repr::Special(_))
    }

    /// Whether this is zero, at any scale.
    #[inline]
    pub fn is_zero(&self) -> bool {
        matches!(self.0, Repr::Small { low: 0, high: 0, .. })
    }

    /// Whether this is below zero. There is no negative zero, and NaN has no sign.
    #[inline]
    pub fn is_negative(&self) -> bool {
        match self.0 {
            Repr::Small { negative, .. }
            | Repr::Medium { negative, .. }
            | Repr::Large { negative, .. }
            | Repr::Literal { negative, .. } => negative,
            Repr::Special(special) => special == Special::NegativeInfinity,
        }
    }

    /// Whether this is above zero. NaN is not, though it sorts there.
    #[inline]
    pub fn is_positive(&self) -> bool {
        !(self.is_negative() || self.is_zero() || self.is_nan())
    }

    /// Whether this is finite and has only zeros after the point.
    pub fn is_integer(&self) -> bool {
        if let Some(Scaled { coefficient, scale }) = self.small().map(Small::in_words::<2>) {
            return coefficient.magnitude.divided_by_power(scale as u32).1 == Dropped::NOTHING;
        }
        if let Some(medium) = self.medium() {
            return medium.trim_scale().scale == 0;
        }
        self.view(&mut ViewBuffer::default()).is_ok_and(|view| view.is_zero() || view.exponent >= 0)
    }

    /// The number of digits after the point, as SQL's `scale`. `None` unless finite.
    #[inline]
    pub fn scale(&self) -> Option<u32> {
        match self.0 {
            Repr::Small { scale, .. }
            | Repr::Medium { scale, .. }
            | Repr::Large { scale, .. }
            | Repr::Literal { scale, .. } => Some(scale.into()),
            Repr::Special(_) => None,
        }
    }

    /// The absolute value.
    #[must_use]
    #[inline]
    pub fn abs(&self) -> Self {
        self.copy_with_sign(|_| false)
    }

    /// -1, 0 or 1, as SQL's `sign`. The sign of NaN is NaN.
    #[must_use]
    #[inline]
    pub fn sign(&self) -> Self {
        if self.is_nan() {
            return Self::NAN;
        }
        Self::from_small(Small::integer(u128::from(!self.is_zero()), self.is_negative()))
    }

    /// As [`with_sign`](Self::with_sign), where `sign` gets the old sign. A value in words is written
    /// only once.
    #[inline(always)]
    pub(super) fn copy_with_sign(&self, sign: impl Fn(bool) -> bool) -> Self {
        match self.0 {
            Repr::Small { low, high, scale, negative } => {
                Self(Repr::Small { low, high, scale, negative: sign(negative) & (low | high != 0) })
            }
            Repr::Medium { words: [a, b, c, d], scale, negative } => {
                Self(Repr::Medium { words: [a, b, c, d], scale, negative: sign(negative) })
            }
            _ => {
                Self::apart(move |copy| *copy = self.clone().with_sign(sign(self.is_negative()))).0
            }
        }
    }

    /// Gives a call a value of its own to write to. If a call and inline code shared one result, the
    /// inline code would have to store it in pieces, and reading it back would stall the processor.
    #[inline(always)]
    pub(super) fn apart<R>(write: impl FnOnce(&mut Self) -> R) -> (Self, R) {
        #[inline(never)]
        fn call<R>(value: &mut Numeric, write: impl FnOnce(&mut Numeric) -> R) -> R {
            write(value)
        }
        let mut value = Self::ZERO;
        let outcome = call(&mut value, write);
        (value, outcome)
    }

    /// The same for a call that can fail.
    #[inline(always)]
    pub(super) fn try_apart(work: impl FnOnce() -> Result<Self, Error>) -> Result<Self, Error> {
        let (value, outcome) = Self::apart(|place| work().map(|result| *place = result));
        outcome.map(|()| value)
    }

    /// Zero and NaN stay as they are.
    #[inline]
    pub(super) fn with_sign(mut self, minus: bool) -> Self {
        match &mut self.0 {
            Repr::Small { low: 0, high: 0, .. } | Repr::Special(Special::NaN) => {}
            Repr::Small { negative, .. }
            | Repr::Medium { negative, .. }
            | Repr::Large { negative, .. }
            | Repr::Literal { negative, .. } => *negative = minus,
            Repr::Special(infinity) if minus => *infinity = Special::NegativeInfinity,
            Repr::Special(infinity) => *infinity = Special::Infinity,
        }
        self
    }

    #[inline]
    pub(super) const fn from_small(Small { coefficient, scale, negative }: Small) -> Self {
        Self(Repr::Small {
            low: coefficient as u64,
            high: (coefficient >> 64) as u64,
            scale: scale as u16,
            negative: negative & (coefficient != 0),
        })
    }

    #[inline]
    pub(super) fn small(&self) -> Option<Small> {
        match self.0 {
            Repr::Small { low, high, scale, negative } => {
                Some(Small::from_halves(low, high, scale, negative))
            }
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) const fn from_medium(Scaled { coefficient, scale }: Medium) -> Self {
        let Signed { magnitude, negative } = coefficient;
        if magnitude.0[2] | magnitude.0[3] == 0 {
            return Self::from_small(Small { coefficient: magnitude.low_u128(), scale, negative });
        }
        Self(Repr::Medium { words: magnitude.0, scale: scale as u16, negative })
    }

    /// The value in words, if it is stored in words. That includes a small one.
    #[inline(always)]
    pub(crate) fn medium(&self) -> Option<Medium> {
        match self.0 {
            Repr::Medium { words, scale, negative } => {
                let coefficient = Signed { magnitude: Uint(words), negative };
                Some(Scaled { coefficient, scale: scale.into() })
            }
            _ => self.small().map(Small::in_words),
        }
    }

    /// Whether this is at least `coefficient / 10^scale` or, without `GREATEST`, at most that. It may
    /// answer false when in doubt, and does so unless the value is short and has exactly this scale.
    /// With `signs_vary`, it takes no branch on the sign.
    #[cfg(feature = "column")]
    #[inline(always)]
    pub(crate) fn surely_bounds<const GREATEST: bool>(
        &self,
        coefficient: i128,
        scale: u16,
        signs_vary: bool,
    ) -> bool {
        let Repr::Small { low, high, scale: own, negative } = self.0 else { return false };
        let magnitude = Uint([low, high]).low_u128();
        if signs_vary {
            let signed = Signed { magnitude: Uint([low, high]), negative }
                .to_twos_complement()
                .low_u128() as i128;
            return own == scale
                && high >> 63 == 0
                && if GREATEST { coefficient <= signed } else { coefficient >= signed };
        }
        own == scale
            && match (GREATEST, negative) {
                (true, false) => coefficient <= magnitude as i128,
                (false, true) => !coefficient < magnitude as i128,
                _ => (coefficient < 0) == GREATEST && coefficient.unsigned_abs() >= magnitude,
            }
    }

    /// `coefficient / 10^scale`, where the scale may be negative. It may be beyond the format's limits.
    #[inline(always)]
    pub(crate) fn from_coefficient<const N: usize>(coefficient: Signed<N>, scale: i32) -> Self {
        match coefficient.resized().and_then(|it| Medium::new(it, scale)) {
            _ if N == 2 && (0..=scale::MAX as i32).contains(&scale) => {
                let Signed { magnitude, negative } = coefficient;
                Self::from_small(Small { coefficient: magnitude.low_u128(), scale, negative })
            }
            Ok(medium) => Self::from_medium(medium),
            Err(_) => {
                Self::apart(move |long| {
                    *long = View::with_words(coefficient, scale, Self::from_view)
                })
                .0
            }
        }
    }

    /// Copies a view. The variance needs values beyond the format's limits on its way, so the
    /// check for those is apart, in [`within_limits`](Self::within_limits).
    pub(crate) fn from_view(view: View<'_>) -> Self {
        let View { limbs, exponent, scale, negative } = view;
        if view.is_zero() || view.integer_digits() + scale <= small::DIGITS {
            return Self::from_small(view.to_small());
        }
        if view.integer_digits() + scale <= MEDIUM_DIGITS {
            return Self::from_medium(view.to_words());
        }
        let extent = Extent::new(exponent, 0);
        Self(Repr::Large { limbs: limbs.into(), extent, scale: scale as u16, negative })
    }

    /// As [`from_view`](Self::from_view), but as a rule with no copy. All but the lowest `len` limbs
    /// are known to be zero.
    #[inline(always)]
    pub(super) fn from_limbs(
        limbs: Box<[u32]>,
        len: usize,
        exponent: i32,
        scale: i32,
        negative: bool,
    ) -> Self {
        let len = limbs::trimmed(&limbs[..len]).len();
        let (spare, least_digits) = (limbs.len() - len, 8 * (exponent + len as i32) - 7 + scale);
        if least_digits <= MEDIUM_DIGITS || spare > Extent::MAX_SPARE || limbs[0] == 0 {
            return Self::from_copy(limbs, exponent, scale, negative);
        }
        let extent = Extent::new(exponent, spare);
        Self(Repr::Large { limbs, extent, scale: scale as u16, negative })
    }

    #[cold]
    fn from_copy(limbs: Box<[u32]>, exponent: i32, scale: i32, negative: bool) -> Self {
        Self::from_view(View::new(&limbs, exponent, scale, negative))
    }

    #[inline]
    pub(super) fn from_decoded(decoded: Decoded<'_>) -> Self {
        decoded.map_or_else(|special| Self(Repr::Special(special)), Self::from_view)
    }

    #[inline]
    pub(super) fn within_limits(self) -> Result<Self, Error> {
        match &self.0 {
            Repr::Large { limbs, extent, .. }
                if (limbs.len() - extent.spare()) as i32 + extent.exponent() > MAX_LIMBS =>
            {
                Err(Error::Overflow)
            }
            _ => Ok(self),
        }
    }

    /// The value as limbs, for which one in words borrows `buffer`.
    #[inline]
    pub(crate) fn view<'a>(&'a self, buffer: &'a mut ViewBuffer) -> Decoded<'a> {
        match self.0 {
            Repr::Special(special) => Err(special),
            _ => Ok(self.finite_view(buffer)),
        }
    }

    /// Calls `work` if both values are finite.
    #[inline(always)]
    pub(super) fn with_views<R>(
        &self,
        other: &Self,
        work: impl FnOnce(View<'_>, View<'_>) -> R,
    ) -> Option<R> {
        let (mut left, mut right) = Default::default();
        (self.is_finite() && other.is_finite())
            .then(|| work(self.finite_view(&mut left), other.finite_view(&mut right)))
    }

    /// The view of a large value, if no sum, product or quotient of two such can overflow.
    #[inline(always)]
    pub(super) fn moderate_view(&self) -> Option<View<'_>> {
        let Repr::Large { ref limbs, extent, scale, negative } = self.0 else { return None };
        let limbs = limbs.get(..limbs.len().wrapping_sub(extent.spare()))?;
        let view = View { limbs, exponent: extent.exponent(), scale: scale.into(), negative };
        (view.end() <= MAX_LIMBS / 2).then_some(view)
    }

    /// Apart from [`view`](Self::view), since unwrapping a view copies it in odd pieces, and the
    /// processor then stalls on reading it.
    #[inline(always)]
    fn finite_view<'a>(&'a self, buffer: &'a mut ViewBuffer) -> View<'a> {
        match self.0 {
            Repr::Small { low, high, scale, negative } => {
                let coefficient = Signed { magnitude: Uint([low, high]), negative };
                View::of_words(coefficient, scale.into(), buffer)
            }
            Repr::Medium { words, scale, negative } => {
                View::of_words(Signed { magnitude: Uint(words), negative }, scale.into(), buffer)
            }
            Repr::Large { ref limbs, extent, scale, negative } => {
                let limbs = &limbs[..limbs.len() - extent.spare()];
                View { limbs, exponent: extent.exponent(), scale: scale.into(), negative }
            }
            Repr::Literal { limbs, exponent, scale, negative } => {
                View { limbs, exponent, scale: scale.into(), negative }
            }
            Repr::Special(_) => unreachable!("the caller has checked"),
        }
    }
}

impl Default for Numeric {
    /// Zero.
    fn default() -> Self {
        Self::ZERO
    }
}
