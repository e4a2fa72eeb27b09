//! Rounding to a number of places.

use super::scaled::Scaled;
use super::scratch::with_zeros;
use super::small::power_of_ten;
use super::view::{View, ViewBuffer};
use super::{Error, Numeric, limbs, scale};
use crate::words::{Dropped, POWERS, Rounding, Signed, Uint, WORD_DIGITS};

impl Numeric {
    /// SQL's `round(self, places)`: a tie goes away from zero.
    ///
    /// Negative places lie before the point. The result has the scale `places`, kept within 0 and
    /// [`MAX_SCALE`](Self::MAX_SCALE). NaN and the infinities stay as they are.
    ///
    /// ```
    /// # use pagesum::numeric::Numeric;
    /// let value: Numeric = "-1250.5".parse()?;
    /// assert_eq!(value.round(0)?.to_string(), "-1251");
    /// assert_eq!(value.round(-2)?.to_string(), "-1300");
    /// assert_eq!(value.round(3)?.to_string(), "-1250.500");
    /// # Ok::<(), pagesum::numeric::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`], where the result would be 10^131072 or more.
    #[inline]
    pub fn round(&self, places: i32) -> Result<Self, Error> {
        self.round_with(places, Rounding::HalfAwayFromZero)
    }

    /// As [`round`](Self::round), in the given direction.
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`] and [`Error::Inexact`].
    #[inline(always)]
    pub fn round_with(&self, places: i32, rounding: Rounding) -> Result<Self, Error> {
        match self.round_quickly(places, rounding) {
            Some(rounded) => Ok(rounded),
            None => Self::try_apart(|| self.round_long(places, rounding)),
        }
    }

    /// SQL's `trunc(self, places)`: as [`round`](Self::round), but toward zero.
    #[must_use]
    #[inline]
    pub fn trunc(&self, places: i32) -> Self {
        self.round_with(places, Rounding::TowardZero).expect("it cannot grow")
    }

    /// The least integer that is not below `self`.
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`].
    #[inline]
    pub fn ceil(&self) -> Result<Self, Error> {
        self.round_with(0, Rounding::Ceiling)
    }

    /// The greatest integer that is not above `self`.
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`].
    #[inline]
    pub fn floor(&self) -> Result<Self, Error> {
        self.round_with(0, Rounding::Floor)
    }

    /// The same value without zeros at the end of its fraction, as SQL's `trim_scale`.
    #[must_use]
    #[inline]
    pub fn trim_scale(&self) -> Self {
        match self.small() {
            Some(small) => Self::from_small(small.in_words().trim_scale().into()),
            None => Self::apart(|trimmed| *trimmed = self.trim_long()).0,
        }
    }

    #[inline(always)]
    fn trim_long(&self) -> Self {
        if let Some(medium) = self.medium() {
            return Self::from_medium(medium.trim_scale());
        }
        let mut buffer = ViewBuffer::default();
        let Ok(view) = self.view(&mut buffer) else { return self.clone() };
        Self::from_view(View { scale: view.needed_places().unwrap_or(0).max(0), ..view })
    }

    /// For a value in words that keeps its scale, or a small one that loses at most a word of places.
    #[inline(always)]
    fn round_quickly(&self, places: i32, rounding: Rounding) -> Option<Self> {
        let Some(small) = self.small() else {
            return self.medium().filter(|medium| medium.scale == places).map(Self::from_medium);
        };
        let dropped = small.scale.wrapping_sub(places) as u32;
        if dropped == 0 {
            return Some(Self::from_small(small));
        }
        if places < 0 || dropped > WORD_DIGITS {
            return None;
        }
        let unit =
            Signed { magnitude: Uint([POWERS[dropped as usize] as u64, 0]), negative: false };
        let coefficient = small.in_words().coefficient.quotient(unit, rounding).ok()?;
        Some(Self::from_small(Scaled { coefficient, scale: places }.into()))
    }

    #[inline(always)]
    fn round_long(&self, places: i32, rounding: Rounding) -> Result<Self, Error> {
        let clamped = scale::clamp_places(places);
        if let Some(Ok(small)) = self.small().map(|it| it.in_words().round(clamped, rounding)) {
            return Ok(Self::from_small(small.into()));
        }
        if let Some(Ok(medium)) = self.medium().map(|it| it.round(clamped, rounding)) {
            return Ok(Self::from_medium(medium));
        }
        let mut buffer = ViewBuffer::default();
        let Ok(view) = self.view(&mut buffer) else { return Ok(self.clone()) };
        view.check_rounding(places, rounding)?;
        view.rounded(clamped, rounding).within_limits()
    }
}

impl View<'_> {
    /// The places up to the last digit that is not zero, which may lie before the point. `None`
    /// for zero.
    pub(crate) fn needed_places(self) -> Option<i32> {
        let lowest = self.limbs.first()?;
        let zeros = (1..8).take_while(|&zeros| lowest % power_of_ten(zeros) == 0).count() as i32;
        Some(-8 * self.exponent - zeros)
    }

    /// Fails if the rounding is `Exact`, and would lose a digit.
    pub(crate) fn check_rounding(self, places: i32, rounding: Rounding) -> Result<(), Error> {
        let refused = rounding == Rounding::Exact && self.needed_places() > Some(places);
        if refused { Err(Error::Inexact) } else { Ok(()) }
    }

    pub(super) fn rounded(self, places: i32, rounding: Rounding) -> Numeric {
        let unit_exponent = (-places).div_euclid(8);
        if self.is_zero() || unit_exponent < self.exponent {
            return Numeric::from_view(View { scale: places.max(0), ..self });
        }
        if unit_exponent > self.end() {
            // All values so far below the unit round alike.
            return round_limbs(&mut [1, 0, 0], unit_exponent - 1, self.negative, places, rounding);
        }
        with_zeros(self.limbs.len() + 2, |limbs| {
            self.copy_into(limbs, self.exponent);
            round_limbs(limbs, self.exponent, self.negative, places, rounding)
        })
    }
}

/// Rounds in place. The unit of the last place falls within `limbs`, which has room for a carry.
pub(super) fn round_limbs(
    limbs: &mut [u32],
    exponent: i32,
    negative: bool,
    places: i32,
    rounding: Rounding,
) -> Numeric {
    let unit_exponent = (-places).div_euclid(8);
    let (below, kept) = limbs.split_at_mut((unit_exponent - exponent) as usize);
    let unit = power_of_ten((-places).rem_euclid(8));
    let (units, part) = (kept[0] / unit, kept[0] % unit);
    // The first dropped digits, the unit that they are a part of, and the limbs after them.
    let (first, whole, rest) = match below.split_last() {
        Some((&limb, rest)) if unit == 1 => (limb, limbs::BASE, rest),
        _ => (part, unit, &*below),
    };
    let dropped = Dropped::of(first, whole - first).and(rest.iter().any(|&limb| limb != 0));
    let up = rounding.rounds_up(dropped, units % 2 == 1, negative);
    kept[0] -= part;
    limbs::increment(kept, unit * u32::from(up));
    Numeric::from_view(View::new(kept, unit_exponent, places.max(0), negative))
}
