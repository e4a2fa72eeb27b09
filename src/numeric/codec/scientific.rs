//! Text out with an exponent, for `{:e}` and `{:E}`.

use std::fmt;

use crate::numeric::scratch::with_zeros;
use crate::numeric::view::{View, ViewBuffer};
use crate::numeric::{Numeric, Rounding};
use crate::words::print::eight_digits;

/// As for Rust's own numbers: `1.99e1`, with no zeros at the end of the digits. Width, fill, `+`
/// and `0` work, and a precision rounds a tie to the even digit, as theirs does.
impl fmt::LowerExp for Numeric {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        print(self, b'e', formatter)
    }
}

/// As `{:e}`, with a capital: `1.99E1`.
impl fmt::UpperExp for Numeric {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        print(self, b'E', formatter)
    }
}

fn print(value: &Numeric, letter: u8, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
    let (mut buffer, mut rounded_buffer) = <(ViewBuffer, ViewBuffer)>::default();
    let Ok(mut view) = value.view(&mut buffer) else { return fmt::Display::fmt(value, formatter) };
    let rounded;
    let places = formatter.precision().unwrap_or(needed_places(view));
    if places < needed_places(view) {
        rounded = view.rounded(places as i32 - exponent(view), Rounding::HalfEven);
        view = rounded.view(&mut rounded_buffer).map_err(|_| fmt::Error)?;
    }

    // The digits begin at index 1, and the first then moves left to make room for the point.
    let tail = if exponent(view) < 0 { &[letter, b'-'][..] } else { &[letter] };
    let power = eight_digits(exponent(view).unsigned_abs());
    let power = &power[power[..7].iter().take_while(|&&digit| digit == b'0').count()..];
    let end = if places == 0 { 1 } else { 2 + places };
    with_zeros(end + tail.len() + power.len(), |text: &mut [u8]| {
        let digits = view.limbs.iter().rev().flat_map(|&limb| eight_digits(limb));
        let digits = digits.skip_while(|&digit| digit == b'0').chain(std::iter::repeat(b'0'));
        text[1..2 + places].iter_mut().zip(digits).for_each(|(slot, digit)| *slot = digit);
        (text[0], text[1]) = (text[1], b'.');
        text[end..].iter_mut().zip(tail.iter().chain(power)).for_each(|(slot, byte)| *slot = *byte);
        formatter.pad_integral(!view.negative, "", str::from_utf8(text).map_err(|_| fmt::Error)?)
    })
}

/// The power of ten that the first digit counts.
fn exponent(view: View<'_>) -> i32 {
    if view.is_zero() { 0 } else { view.integer_digits() - 1 }
}

/// The digits after the first, up to the last that is not zero.
fn needed_places(view: View<'_>) -> usize {
    view.needed_places().map_or(0, |places| (places + exponent(view)) as usize)
}
