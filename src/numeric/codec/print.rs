//! Text out.

use std::borrow::BorrowMut;
use std::fmt;

use super::ascii::{Ascii, Bytes};
use crate::numeric::limbs::BASE;
use crate::numeric::scratch::with_zeros;
use crate::numeric::small::{POWERS, Small};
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
        if formatter.precision().is_none()
            && let Some(digits) = ShortDigits::of(self)
        {
            let mut text = Ascii::new();
            let len = digits.write(&mut text);
            return emit(text.first(len), formatter);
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
        let Some(digits) = ShortDigits::of(self) else { return self.long_string() };
        let mut text = Ascii::boxed();
        let len = digits.write(&mut text);
        text.into_first(len)
    }

    #[inline(never)]
    fn long_string(&self) -> String {
        match self.view(&mut ViewBuffer::default()) {
            Ok(view) => with_long_text(view, view.scale as usize, str::to_owned),
            Err(_) => ToString::to_string(self),
        }
    }
}

/// The digits of a value that fits one word, as characters.
struct ShortDigits {
    /// Eight characters each, the most significant first.
    words: [u64; 3],
    /// How many to print, with the zero before a point.
    count: usize,
    scale: usize,
    negative: bool,
}

impl ShortDigits {
    #[inline(always)]
    fn of(value: &Numeric) -> Option<Self> {
        const LIMB: u64 = BASE as u64;
        let Small { coefficient, scale, negative } = value.small()?;
        let word = u64::try_from(coefficient).ok()?;
        let scale = Some(scale as usize).filter(|&scale| scale < SHORT_DIGITS)?;
        // All quotients come from the word itself, so that none waits for another.
        let [by_4, by_8, by_12, by_16] =
            [word / 10_000, word / LIMB, word / (10_000 * LIMB), word / (LIMB * LIMB)];
        let words = [
            characters(by_16 << 32),
            characters((by_12 - 10_000 * by_16) | (by_8 - 10_000 * by_12) << 32),
            characters((by_4 - 10_000 * by_8) | (word - 10_000 * by_4) << 32),
        ];
        // 1233 / 4096 is just under log10(2), so this is the count or one less.
        let estimate = ((((word | 1).ilog2() + 1) * 1233) >> 12) as usize;
        let count = estimate + usize::from(word >= POWERS[estimate] as u64);
        Some(Self { words, count: count.max(scale + 1), scale, negative })
    }

    /// Writes whole words, each over the excess of the one before. Returns the length.
    #[inline(always)]
    fn write<B: BorrowMut<Bytes>>(&self, text: &mut Ascii<B>) -> usize {
        let start = usize::from(self.negative);
        let point = start + self.count - self.scale;
        text.put(0, b'-'.into());
        self.write_last(self.count, text, start);
        text.put(point, b'.'.into());
        self.write_last(self.scale, text, point + 1);
        start + self.count + usize::from(self.scale > 0)
    }

    #[inline(always)]
    fn write_last<B: BorrowMut<Bytes>>(&self, count: usize, text: &mut Ascii<B>, at: usize) {
        let [top, middle, low] = self.words;
        let excess_bits = 8 * (count.wrapping_neg() % 8);
        if count <= 8 {
            return text.put(at, low >> excess_bits);
        }
        if count <= 16 {
            text.put(at, middle >> excess_bits);
        } else {
            text.put(at, top >> excess_bits);
            text.put(at + count - 16, middle);
        }
        text.put(at + count - 8, low);
    }
}

fn with_long_text<R>(view: View<'_>, places: usize, work: impl FnOnce(&str) -> R) -> R {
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

#[inline]
pub(crate) fn eight_digits(limb: u32) -> [u8; 8] {
    characters(split(limb.into(), (limb / 10_000).into(), 10_000, 32)).to_le_bytes()
}

/// Splits two groups of four digits within one word: to pairs, to digits.
#[inline(always)]
fn characters(fours: u64) -> u64 {
    let pairs = split(fours, (fours * 10_486) >> 20 & 0x0000_007F_0000_007F, 100, 16);
    split(pairs, (pairs * 103) >> 10 & 0x000F_000F_000F_000F, 10, 8) | 0x3030_3030_3030_3030
}

/// Leaves each part's quotient by `base` in its place, and its remainder `bits` higher.
#[inline(always)]
fn split(parts: u64, quotients: u64, base: u64, bits: u32) -> u64 {
    (parts << bits).wrapping_sub(quotients.wrapping_mul((base << bits) - 1))
}
