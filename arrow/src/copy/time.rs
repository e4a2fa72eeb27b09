//! Dates and timestamps. Arrow counts them from 1970, and PostgreSQL from 2000.

use std::ops::Range;

use arrow_schema::TimeUnit;
use pagesum::numeric::{Numeric, Rounding};

use super::error::Cause;

const EPOCH_DAYS: i64 = 10_957;
const EPOCH_SECONDS: i64 = EPOCH_DAYS * 86_400;
const MILLISECONDS_PER_DAY: i64 = 86_400_000;
/// The server counts microseconds.
const SERVER_DIGITS: u32 = 6;
/// The finite values that the server accepts: from 4714 BC to the years 5874897 and 294276. It
/// represents the infinities by the least and the greatest integer.
const SERVER_DATES: Range<i64> = -2_451_545..2_145_031_949;
const SERVER_TIMESTAMPS: Range<i64> = -211_813_488_000_000_000..9_223_371_331_200_000_000;

pub fn date_to_arrow(days: i32) -> Result<i32, Cause> {
    match days {
        i32::MIN | i32::MAX => Err(Cause::InfiniteTime),
        _ => days.checked_add(EPOCH_DAYS as i32).ok_or(Cause::TimeOutOfRange),
    }
}

pub fn date32_to_server(days: i64) -> Result<i32, Cause> {
    let days = days - EPOCH_DAYS;
    if SERVER_DATES.contains(&days) { Ok(days as i32) } else { Err(Cause::TimeOutOfRange) }
}

pub fn date64_to_server(milliseconds: i64) -> Result<i32, Cause> {
    match milliseconds % MILLISECONDS_PER_DAY {
        0 => date32_to_server(milliseconds / MILLISECONDS_PER_DAY),
        _ => Err(Cause::TimeOfDay),
    }
}

/// Returns the conversion of one of the server's timestamps to Arrow's `unit`.
pub fn timestamp_to_arrow(
    unit: TimeUnit,
    rounding: Rounding,
) -> impl Fn(i64) -> Result<i64, Cause> {
    let digits = digits_of(unit);
    let (rescale, epoch) =
        (Rescale::new(SERVER_DIGITS, digits, digits, rounding), epoch_in(digits));
    move |count| match count {
        i64::MIN | i64::MAX => Err(Cause::InfiniteTime),
        _ => (rescale.apply(count.into())? + epoch).try_into().map_err(|_| Cause::TimeOutOfRange),
    }
}

/// Returns the conversion from Arrow's `unit` to a column of type `timestamp(kept_digits)`.
pub fn timestamp_to_server(
    unit: TimeUnit,
    kept_digits: u32,
    rounding: Rounding,
) -> impl Fn(i64) -> Result<i64, Cause> {
    let digits = digits_of(unit);
    let rescale = Rescale::new(digits, kept_digits, SERVER_DIGITS, rounding);
    let epoch = epoch_in(digits);
    move |count| {
        let count = i64::try_from(rescale.apply(i128::from(count) - epoch)?).ok();
        count.filter(|count| SERVER_TIMESTAMPS.contains(count)).ok_or(Cause::TimeOutOfRange)
    }
}

/// The decimal places of a second that a unit has.
fn digits_of(unit: TimeUnit) -> u32 {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    }
}

fn epoch_in(digits: u32) -> i128 {
    i128::from(EPOCH_SECONDS) * 10_i128.pow(digits)
}

/// Changes the unit of a time that counts from 2000, so that ties round as they do in the server.
struct Rescale {
    dropped_digits: u32,
    divisor: i128,
    factor: i128,
    rounding: Rounding,
}

impl Rescale {
    /// Each number is a count of decimal places of a second. `kept` must not exceed `to`.
    fn new(from: u32, kept: u32, to: u32, rounding: Rounding) -> Self {
        // To truncate a time is to move it back, whichever side of 2000 it is on.
        let rounding = match rounding {
            Rounding::TowardZero => Rounding::Floor,
            Rounding::AwayFromZero => Rounding::Ceiling,
            other => other,
        };
        let kept = kept.min(from);
        let (divisor, factor) = (10_i128.pow(from - kept), 10_i128.pow(to - kept));
        Self { dropped_digits: from - kept, divisor, factor, rounding }
    }

    #[inline]
    fn apply(&self, count: i128) -> Result<i128, Cause> {
        if self.dropped_digits == 0 {
            return Ok(count * self.factor);
        }
        let mut quotient = count / self.divisor;
        if quotient * self.divisor != count {
            let places = -(self.dropped_digits as i32);
            let rounded = Numeric::from(count).round_with(places, self.rounding);
            quotient = rounded.and_then(i128::try_from).map_err(Cause::Numeric)? / self.divisor;
        }
        Ok(quotient * self.factor)
    }
}
