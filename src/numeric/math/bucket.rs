//! `width_bucket` and `min_scale`.

use crate::numeric::view::ViewBuffer;
use crate::numeric::{Engine, Error, Numeric, Rounding, add};

impl Numeric {
    /// SQL's `width_bucket`: in which of `count` equal parts of the range this value lies, from 1.
    ///
    /// A part includes its end toward `low`. Before `low` the answer is 0, and from `high` on it
    /// is `count + 1`. `low` may be the greater, and the parts are then counted downward.
    ///
    /// ```
    /// # use pagesum::numeric::Numeric;
    /// let score: Numeric = "5.35".parse()?;
    /// assert_eq!(score.width_bucket(&Numeric::ZERO, &Numeric::from(10), 5)?, 3);
    /// # Ok::<(), pagesum::numeric::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidBuckets`], and [`Error::OutOfRange`] if `count + 1` is the answer and does
    /// not fit.
    pub fn width_bucket(&self, low: &Self, high: &Self, count: i32) -> Result<i32, Error> {
        let direction = low.cmp(high);
        if count <= 0 || self.is_nan() || !low.is_finite() || !high.is_finite() || direction.is_eq()
        {
            return Err(Error::InvalidBuckets);
        }
        if self.cmp(low) == direction {
            return Ok(0);
        }
        if self.cmp(high) != direction {
            return count.checked_add(1).ok_or(Error::OutOfRange);
        }
        // The steps on the way may be beyond the format's limits.
        let from_low = |value: &Self| {
            let unlimited = |error| value.with_views(low, add::difference).ok_or(error);
            value.try_sub(low).or_else(unlimited)
        };
        let (offset, count) = (from_low(self)?, Self::from(count));
        let stretched = offset.try_mul(&count).or_else(|error| {
            offset.with_views(&count, |a, b| Engine::default().product(a, b, a.scale)).ok_or(error)
        })?;
        Ok(stretched.div_trunc(&from_low(high)?)?.to_integer::<i32>(Rounding::TowardZero)? + 1)
    }

    /// SQL's `min_scale`: the fewest digits after the point that keep the value. `None` unless
    /// finite.
    ///
    /// ```
    /// # use pagesum::numeric::Numeric;
    /// assert_eq!("8.4100".parse::<Numeric>()?.min_scale(), Some(2));
    /// # Ok::<(), pagesum::numeric::Error>(())
    /// ```
    pub fn min_scale(&self) -> Option<u32> {
        let mut buffer = ViewBuffer::default();
        Some(self.view(&mut buffer).ok()?.needed_places().unwrap_or(0).max(0) as u32)
    }
}
