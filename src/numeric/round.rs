//! Rounding to a number of places.

use std::cmp::Ordering;

use super::scratch::with_zeros;
use super::small::{self, POWERS, Small, power_of_ten};
use super::view::{View, ViewBuffer};
use super::{Error, Numeric, limbs, scale};

/// Which way to go when digits must be dropped.
///
/// Needs the feature `numeric`.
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
    /// Not at all: to drop a digit other than zero is [`Error::Inexact`].
    Exact,
}

impl Rounding {
    /// Whether the magnitude grows, given that what is dropped is not zero.
    pub(super) fn increments(
        self,
        dropped_against_half: Ordering,
        odd: bool,
        negative: bool,
    ) -> bool {
        match self {
            Self::HalfAwayFromZero => dropped_against_half.is_ge(),
            Self::HalfEven => dropped_against_half.then(odd.cmp(&true)).is_ge(),
            // `Exact` was refused before it came to this.
            Self::TowardZero | Self::Exact => false,
            Self::AwayFromZero => true,
            Self::Floor => negative,
            Self::Ceiling => !negative,
        }
    }
}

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
    pub fn round(&self, places: i32) -> Result<Self, Error> {
        self.round_with(places, Rounding::HalfAwayFromZero)
    }

    /// As [`round`](Self::round), in the given direction.
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`] and [`Error::Inexact`].
    pub fn round_with(&self, places: i32, rounding: Rounding) -> Result<Self, Error> {
        if rounding == Rounding::Exact
            && let Ok(view) = self.view(&mut ViewBuffer::default())
        {
            view.check_rounding(places, rounding)?;
        }
        self.rounded(places, rounding).within_limits()
    }

    /// SQL's `trunc(self, places)`: as [`round`](Self::round), but toward zero.
    #[must_use]
    pub fn trunc(&self, places: i32) -> Self {
        self.rounded(places, Rounding::TowardZero)
    }

    /// The least integer that is not below `self`.
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`].
    pub fn ceil(&self) -> Result<Self, Error> {
        self.round_with(0, Rounding::Ceiling)
    }

    /// The greatest integer that is not above `self`.
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`].
    pub fn floor(&self) -> Result<Self, Error> {
        self.round_with(0, Rounding::Floor)
    }

    /// The same value without zeros at the end of its fraction, as SQL's `trim_scale`.
    #[must_use]
    pub fn trim_scale(&self) -> Self {
        let mut buffer = ViewBuffer::default();
        let Ok(view) = self.view(&mut buffer) else { return self.clone() };
        Self::from_view(View { scale: view.needed_places().unwrap_or(0).max(0), ..view })
    }

    fn rounded(&self, places: i32, rounding: Rounding) -> Self {
        let places = scale::clamp_places(places);
        if let Some(small) = self.small().and_then(|small| round_small(small, places, rounding)) {
            return Self::from_small(small);
        }
        match self.view(&mut ViewBuffer::default()) {
            Ok(view) => view.rounded(places, rounding),
            Err(_) => self.clone(),
        }
    }
}

fn round_small(value: Small, places: i32, rounding: Rounding) -> Option<Small> {
    let scale = places.max(0);
    if places >= value.scale {
        let coefficient = small::shifted(value.coefficient, places - value.scale)?;
        return Some(Small { coefficient, scale, ..value });
    }
    let unit = *POWERS.get((value.scale - places) as usize)?;
    let (kept, dropped) = small::div_rem(value.coefficient, unit);
    let up = dropped != 0
        && rounding.increments(dropped.cmp(&(unit / 2)), kept % 2 == 1, value.negative);
    Some(Small {
        coefficient: small::shifted(kept + u128::from(up), scale - places)?,
        scale,
        ..value
    })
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
    // The first dropped digits, against half a unit, and the limbs after them.
    let (first, half, rest) = match below.split_last() {
        Some((&limb, rest)) if unit == 1 => (limb, limbs::BASE / 2, rest),
        _ => (part, unit / 2, &*below),
    };
    let sticky = rest.iter().any(|&limb| limb != 0);
    let against_half = first.cmp(&half).then(sticky.cmp(&false));
    let up = (first != 0 || sticky) && rounding.increments(against_half, units % 2 == 1, negative);
    kept[0] -= part;
    limbs::increment(kept, unit * u32::from(up));
    Numeric::from_view(View::new(kept, unit_exponent, places.max(0), negative))
}
