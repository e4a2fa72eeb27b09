//! Text out.

use std::fmt;

use super::ascii;
use crate::numeric::scaled::Scaled;
use crate::numeric::scratch::with_zeros;
use crate::numeric::small::Small;
use crate::numeric::value::Special;
use crate::numeric::view::{View, ViewBuffer};
use crate::numeric::{Numeric, Rounding};
use crate::words::print::{Digits, eight_digits};

/// The room for the text of one word, and for that of four.
const SHORT_BYTES: usize = 40;
const MEDIUM_BYTES: usize = 96;

/// Prints what the server prints: every digit of the scale, and no exponent.
///
/// Width, fill, `+` and `0` work as for integers. A precision rounds half away from zero.
impl fmt::Display for Numeric {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if formatter.precision().is_none() {
            if let Some(digits) = self.short_digits() {
                return ascii::with_text::<_, SHORT_BYTES, _>(&digits, |text| {
                    emit(text, formatter)
                });
            }
            if let Some(digits) = self.medium_digits() {
                return ascii::with_text::<_, MEDIUM_BYTES, _>(&digits, |text| {
                    emit(text, formatter)
                });
            }
        }
        match (self.view(&mut ViewBuffer::default()), formatter.precision()) {
            (Ok(view), Some(places)) if places < view.scale as usize => {
                view.rounded(places as i32, Rounding::HalfAwayFromZero).fmt(formatter)
            }
            (Ok(view), places) => {
                with_long_text(view, places.unwrap_or(view.scale as usize), |text| {
                    emit(text, formatter)
                })
            }
            (Err(special), _) => print_special(special, formatter),
        }
    }
}

impl fmt::Debug for Numeric {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl Numeric {
    /// The same as [`ToString::to_string`], without a formatter's detour.
    #[allow(clippy::inherent_to_string_shadow_display, reason = "the text is that of `Display`")]
    pub fn to_string(&self) -> String {
        match self.short_digits() {
            Some(digits) => ascii::to_string::<_, SHORT_BYTES>(&digits),
            None => self.long_string(),
        }
    }

    #[inline(never)]
    fn long_string(&self) -> String {
        if let Some(digits) = self.medium_digits() {
            return ascii::to_string::<_, MEDIUM_BYTES>(&digits);
        }
        match self.view(&mut ViewBuffer::default()) {
            Ok(view) => with_long_text(view, view.scale as usize, str::to_owned),
            Err(_) => ToString::to_string(self),
        }
    }

    #[inline(always)]
    fn short_digits(&self) -> Option<Digits<3>> {
        let Small { coefficient, scale, negative } = self.small()?;
        Digits::of_word(coefficient.try_into().ok()?, negative, scale as usize)
    }

    fn medium_digits(&self) -> Option<Digits<10>> {
        if let Some(Scaled { coefficient, scale }) = self.small().map(Small::in_words::<2>) {
            return Digits::of(coefficient, scale as usize);
        }
        self.medium()
            .and_then(|Scaled { coefficient, scale }| Digits::of(coefficient, scale as usize))
    }
}

/// Lends `work` the text of a value of any length, with this many places.
pub(crate) fn with_long_text<R>(view: View<'_>, places: usize, work: impl FnOnce(&str) -> R) -> R {
    let integer_limbs = view.end().max(1);
    let point = 1 + 8 * integer_limbs as usize;
    with_zeros(point + 1 + places.next_multiple_of(8), |text: &mut [u8]| {
        let (integer, fraction) = text.split_at_mut(point);
        fraction[0] = b'.';
        let slots =
            integer[1..].as_chunks_mut().0.iter_mut().chain(fraction[1..].as_chunks_mut().0);
        for (index, slot) in slots.enumerate() {
            *slot = eight_digits(view.limb_at(integer_limbs - 1 - index as i32));
        }
        let start = point - view.integer_digits().max(1) as usize;
        let end = point + places + usize::from(places > 0);
        text[start - 1] = b'-';
        let text = str::from_utf8(&text[start - usize::from(view.negative)..end]);
        work(text.expect("they are digits"))
    })
}

#[inline]
fn emit(text: &str, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
    if formatter.width().is_none() && !formatter.sign_plus() {
        return formatter.write_str(text);
    }
    let digits = text.strip_prefix('-');
    formatter.pad_integral(digits.is_none(), "", digits.unwrap_or(text))
}

/// Right-aligned like a number, but never with leading zeros, nor a sign on NaN: neither parses.
fn print_special(special: Special, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
    let name = match special {
        Special::NaN => "NaN",
        Special::Infinity if formatter.sign_plus() => "+Infinity",
        Special::Infinity => "Infinity",
        Special::NegativeInfinity => "-Infinity",
    };
    let padding = formatter.width().unwrap_or(0).saturating_sub(name.len());
    let before = match formatter.align() {
        Some(fmt::Alignment::Left) => 0,
        Some(fmt::Alignment::Center) => padding / 2,
        Some(fmt::Alignment::Right) | None => padding,
    };
    let fill = formatter.fill();
    (0..before).try_for_each(|_| write!(formatter, "{fill}"))?;
    formatter.write_str(name)?;
    (before..padding).try_for_each(|_| write!(formatter, "{fill}"))
}
