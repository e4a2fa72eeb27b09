//! Text out.

use std::borrow::BorrowMut;
use std::fmt;

use super::ascii::{Ascii, Bytes};
use crate::numeric::limbs::BASE;
use crate::numeric::scratch::with_zeros;
use crate::numeric::small::{Small, digit_count};
use crate::numeric::value::Special;
use crate::numeric::view::{View, ViewBuffer};
use crate::numeric::{Numeric, Rounding};

/// The digits of three limbs, which hold any word.
const SHORT_DIGITS: usize = 24;

/// Prints what the server prints: every digit of the scale, and no exponent.
///
/// Width, fill, `+` and `0` work as for integers. A precision rounds half away from zero.
impl fmt::Display for Numeric {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(small) = self.short()
            && formatter.precision().is_none()
        {
            let mut text = Ascii::new();
            let len = write_short(small, &mut text);
            return emit(text.first(len), formatter);
        }
        match (self.view(&mut ViewBuffer::default()), formatter.precision()) {
            (Ok(view), Some(places)) if places < view.scale as usize => {
                view.rounded(places as i32, Rounding::HalfAwayFromZero).fmt(formatter)
            }
            (Ok(view), places) => {
                print_long(view, places.unwrap_or(view.scale as usize), formatter)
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
        let Some(small) = self.short() else { return ToString::to_string(self) };
        let mut text = Ascii::boxed();
        let len = write_short(small, &mut text);
        text.into_first(len)
    }

    #[inline(always)]
    fn short(&self) -> Option<Small> {
        self.small()
            .filter(|small| small.coefficient >> 64 == 0 && (small.scale as usize) < SHORT_DIGITS)
    }
}

/// Writes whole words, each over the excess of the one before, so that no length costs a branch.
/// Returns the length.
#[inline(always)]
fn write_short<B: BorrowMut<Bytes>>(value: Small, text: &mut Ascii<B>) -> usize {
    const LIMB: u64 = BASE as u64;
    let (word, scale) = (value.coefficient as u64, value.scale as usize);
    let digits = |limb: u64| u64::from_le_bytes(eight_digits(limb as u32));
    let words =
        [digits(word / (LIMB * LIMB)), digits(word / LIMB % LIMB), digits(word % LIMB), 0, 0, 0];
    let put_last = |text: &mut Ascii<B>, at: usize, count: usize| {
        let (first, skipped) = ((SHORT_DIGITS - count) / 8, (SHORT_DIGITS - count) % 8);
        text.put(at, words[first] >> (8 * skipped));
        text.put(at + 8 - skipped, words[first + 1]);
        text.put(at + 16 - skipped, words[first + 2]);
    };
    let (start, count) =
        (usize::from(value.negative), (digit_count(word.into()) as usize).max(scale + 1));
    let point = start + count - scale;
    text.put(0, b'-'.into());
    put_last(text, start, count);
    text.put(point, b'.'.into());
    put_last(text, point + 1, scale);
    start + count + usize::from(scale > 0)
}

fn print_long(view: View<'_>, places: usize, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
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
        emit(text.map_err(|_| fmt::Error)?, formatter)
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

/// Splits within one word: the limb to fours, to pairs, to digits.
#[inline]
pub(crate) fn eight_digits(limb: u32) -> [u8; 8] {
    let fours = u64::from(limb / 10_000) | u64::from(limb % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x0000_007F_0000_007F;
    let pairs = hundreds | (fours - hundreds * 100) << 16;
    let tens = (pairs * 103) >> 10 & 0x000F_000F_000F_000F;
    (tens | (pairs - tens * 10) << 8 | 0x3030_3030_3030_3030).to_le_bytes()
}
