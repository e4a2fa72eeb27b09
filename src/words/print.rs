//! Prints a coefficient with a sign and a point, eight characters at a time.

use super::divisor::Divisor;
use super::signed::Signed;
use super::uint::Uint;

const EIGHT_DIGITS: u64 = 100_000_000;
const ZEROS: u64 = 0x3030_3030_3030_3030;

/// The characters of a value, in `W` words. Writing them touches at most `8 * W + 16` bytes.
pub(crate) struct Digits<const W: usize> {
    /// The most significant first, each with its first character in the lowest byte.
    words: [u64; W],
    /// How many to print, including a zero before the point.
    count: usize,
    scale: usize,
    negative: bool,
}

impl Digits<3> {
    /// `None` if the scale leaves no room for a digit before the point.
    #[inline(always)]
    pub fn of_word(word: u64, negative: bool, scale: usize) -> Option<Self> {
        let upper = word / (EIGHT_DIGITS * EIGHT_DIGITS);
        let [middle, lower] = sixteen_digits(word, upper);
        let count = Uint::<2>::from_u128((word | 1).into()).digit_count();
        Self::new([characters(upper << 32), middle, lower], count, negative, scale)
    }
}

impl Digits<10> {
    /// As [`of_word`](Digits::of_word), for up to four words.
    #[inline(always)]
    pub fn of<const N: usize>(value: Signed<N>, scale: usize) -> Option<Self> {
        let (mut words, mut rest) = ([ZEROS; 10], value.magnitude);
        for pair in words.as_chunks_mut().0.iter_mut().rev() {
            let sixteen;
            (rest, sixteen) = rest.divided_by_word(Divisor::power_of_ten(16));
            *pair = sixteen_digits(sixteen, 0);
            if rest.is_zero() {
                break;
            }
        }
        Self::new(words, value.magnitude.digit_count(), value.negative, scale)
    }
}

impl<const W: usize> Digits<W> {
    #[inline(always)]
    fn new(words: [u64; W], count: u32, negative: bool, scale: usize) -> Option<Self> {
        let count = (count as usize).max(scale + 1);
        (scale < 8 * W).then_some(Self { words, count, scale, negative })
    }

    /// Calls `put` with an offset and eight characters, each time over the excess of the call before.
    /// Returns the length of the text.
    #[inline(always)]
    pub fn write(&self, mut put: impl FnMut(usize, u64)) -> usize {
        let start = usize::from(self.negative);
        let point = start + self.count - self.scale;
        put(0, b'-'.into());
        self.write_last(self.count, start, &mut put);
        if self.scale > 0 {
            put(point, b'.'.into());
            self.write_last(self.scale, point + 1, &mut put);
        }
        start + self.count + usize::from(self.scale > 0)
    }

    /// Writes the last `count` characters, of which there is at least one.
    #[inline(always)]
    fn write_last(&self, count: usize, at: usize, put: &mut impl FnMut(usize, u64)) {
        let whole = (count - 1) / 8;
        let first = self.words[W - 1 - whole] >> (8 * (count.wrapping_neg() % 8));
        if W == 3 {
            // A word that is not needed is written where the first one then covers it. That costs
            // less than a branch on the length.
            put(at + count.saturating_sub(16), self.words[1]);
            put(at + count.saturating_sub(8), self.words[2]);
            let second = self.words[(W - whole).min(W - 1)];
            let shift = 8 * (count - 8 * whole);
            return put(at, first | second << 8 << (shift - 8));
        }
        put(at, first);
        for back in (1..=whole).rev() {
            put(at + count - 8 * back, self.words[W - back]);
        }
    }

    /// Appends the text.
    #[cfg(feature = "column")]
    #[inline(always)]
    pub fn append_to(&self, bytes: &mut Vec<u8>) {
        let start = bytes.len();
        bytes.extend_from_slice(&[0; 96][..8 * W + 16]);
        let room = &mut bytes[start..];
        let len = self.write(|at, word| room[at..at + 8].copy_from_slice(&word.to_le_bytes()));
        bytes.truncate(start + len);
    }
}

/// The last sixteen digits of `word`. `upper` is the number that the others make.
#[inline(always)]
fn sixteen_digits(word: u64, upper: u64) -> [u64; 2] {
    // All quotients come from the word itself, so that none waits for another.
    let [by_4, by_8, by_12] = [word / 10_000, word / EIGHT_DIGITS, word / (10_000 * EIGHT_DIGITS)];
    [
        characters((by_12 - 10_000 * upper) | (by_8 - 10_000 * by_12) << 32),
        characters((by_4 - 10_000 * by_8) | (word - 10_000 * by_4) << 32),
    ]
}

/// The characters of a number below 10^8, with leading zeros.
#[inline]
pub(crate) fn eight_digits(number: u32) -> [u8; 8] {
    characters(split(number.into(), (number / 10_000).into(), 10_000, 32)).to_le_bytes()
}

/// Splits two groups of four digits within one word, first into pairs and then into digits.
#[inline(always)]
fn characters(fours: u64) -> u64 {
    let pairs = split(fours, (fours * 10_486) >> 20 & 0x0000_007F_0000_007F, 100, 16);
    split(pairs, (pairs * 103) >> 10 & 0x000F_000F_000F_000F, 10, 8) | ZEROS
}

/// Leaves each part's quotient by `base` in its place, and its remainder `bits` higher.
#[inline(always)]
fn split(parts: u64, quotients: u64, base: u64, bits: u32) -> u64 {
    (parts << bits).wrapping_sub(quotients.wrapping_mul((base << bits) - 1))
}
