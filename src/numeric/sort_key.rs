//! A key whose bytes compare as the values do.
//!
//! A value is written as `0.d1 d2 ... * 100^exponent`, with neither end's digit zero, so that equal
//! values have one key. The first byte orders by sign and exponent. Each digit then takes a byte,
//! whose lowest bit says that more follow: so no key is a prefix of another, and keys can be joined
//! or inverted. Users store these bytes, so none may ever change. docs/numeric-engines.md has the
//! format.

use super::scratch::with_zeros;
use super::value::Special;
use super::view::{View, ViewBuffer};
use super::{Error, Numeric};

// The first byte. Its upper three bits are the version, and the highest is set only by inversion.
const VERSION_SHIFT: u32 = 5;
const NEGATIVE_INFINITY: u8 = 0x20;
const ZERO: u8 = 0x2F;
const TINY: u8 = 0x30;
const HUGE: u8 = 0x3D;
const INFINITY: u8 = 0x3E;
const NAN: u8 = 0x3F;

/// The exponents that have a first byte of their own, between [`TINY`] and [`HUGE`].
const FIRST_NEAR: i32 = -1;
const LAST_NEAR: i32 = 10;
/// What the two bytes after [`TINY`] and [`HUGE`] count from.
const FIRST_TINY: i32 = -8191;
const FIRST_HUGE: i32 = LAST_NEAR + 1;
const LAST_HUGE: i32 = Numeric::MAX_INTEGER_DIGITS as i32 / 2;

const HEAD_BYTES: usize = 3;
/// Digits of base 100 in a limb.
const PER_LIMB: usize = 4;

impl Numeric {
    /// The version of the format that [`to_sort_key`](Self::to_sort_key) writes. It is the upper
    /// three bits of a key's first byte.
    pub const SORT_KEY_VERSION: u8 = 1;

    /// Bytes that compare as the values do, on every machine and in every release.
    ///
    /// Equal values have equal keys, whatever their scales. No key is a prefix of another, so
    /// joined keys sort column by column. For descending order, invert every bit. No key, inverted
    /// or not, starts with 0x00 or 0xFF, which leaves those for NULL.
    ///
    /// ```
    /// # use pagesum::numeric::Numeric;
    /// let price: Numeric = "19.90".parse()?;
    /// assert_eq!(price.to_sort_key(), [0x33, 0x27, 0xB4]);
    /// assert!(price.to_sort_key() < Numeric::from(100).to_sort_key());
    /// assert_eq!(Numeric::from_sort_key(&price.to_sort_key())?.to_string(), "19.9");
    /// # Ok::<(), pagesum::numeric::Error>(())
    /// ```
    pub fn to_sort_key(&self) -> Vec<u8> {
        let mut key = Vec::new();
        self.write_sort_key(&mut key);
        key
    }

    /// Appends what [`to_sort_key`](Self::to_sort_key) returns.
    pub fn write_sort_key(&self, out: &mut impl Extend<u8>) {
        match self.view(&mut ViewBuffer::default()) {
            Err(Special::NegativeInfinity) => out.extend([NEGATIVE_INFINITY]),
            Err(Special::Infinity) => out.extend([INFINITY]),
            Err(Special::NaN) => out.extend([NAN]),
            Ok(view) if view.is_zero() => out.extend([ZERO]),
            Ok(view) => with_zeros(HEAD_BYTES + PER_LIMB * view.limbs.len(), |buffer| {
                out.extend(encode(view, buffer).iter().copied());
            }),
        }
    }

    /// The value of a key, inverted or not, at the least scale that holds it.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSortKey`], also if bytes follow the key, and [`Error::UnknownVersion`].
    pub fn from_sort_key(key: &[u8]) -> Result<Self, Error> {
        let (value, rest) = Self::split_sort_key(key)?;
        rest.is_empty().then_some(value).ok_or(Error::InvalidSortKey)
    }

    /// As [`from_sort_key`](Self::from_sort_key) for the key at the start of `bytes`. It also
    /// returns the bytes that follow.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSortKey`] and [`Error::UnknownVersion`].
    pub fn split_sort_key(bytes: &[u8]) -> Result<(Self, &[u8]), Error> {
        let (&first, rest) = bytes.split_first().ok_or(Error::InvalidSortKey)?;
        let descending = mask(first >= 0x80);
        let value = match first ^ descending {
            NEGATIVE_INFINITY => Self::NEG_INFINITY,
            ZERO => Self::ZERO,
            INFINITY => Self::INFINITY,
            NAN => Self::NAN,
            first => {
                return match first >> VERSION_SHIFT {
                    0 => Err(Error::InvalidSortKey),
                    Self::SORT_KEY_VERSION => {
                        decode(first, rest, descending).ok_or(Error::InvalidSortKey)
                    }
                    _ => Err(Error::UnknownVersion),
                };
            }
        };
        Ok((value, rest))
    }
}

fn mask(invert: bool) -> u8 {
    if invert { 0xFF } else { 0 }
}

/// The first byte for the opposite sign.
fn mirrored(first: u8) -> u8 {
    2 * ZERO - first
}

/// The key of a value that is not zero, somewhere within `buffer`.
fn encode<'a>(view: View<'_>, buffer: &'a mut [u8]) -> &'a [u8] {
    let sign = mask(view.negative);
    let places = buffer[HEAD_BYTES..].as_chunks_mut::<PER_LIMB>().0;
    for (place, &limb) in places.iter_mut().zip(view.limbs.iter().rev()) {
        let (high, low) = (limb / 10_000, limb % 10_000);
        let digits = [high / 100, high % 100, low / 100, low % 100];
        *place = digits.map(|digit| (2 * digit + 1) as u8 ^ sign);
    }
    let is_zero = |byte: &&u8| **byte == 1 ^ sign;
    let leading = buffer[HEAD_BYTES..].iter().take_while(is_zero).count();
    let end = buffer.len() - buffer.iter().rev().take_while(is_zero).count();
    buffer[end - 1] ^= 1;

    let exponent = PER_LIMB as i32 * view.end() - leading as i32;
    let (first, distance) = match exponent {
        ..FIRST_NEAR => (TINY, Some(exponent - FIRST_TINY)),
        FIRST_HUGE.. => (HUGE, Some(exponent - FIRST_HUGE)),
        near => (TINY + 1 + (near - FIRST_NEAR) as u8, None),
    };
    let mut start = HEAD_BYTES + leading - 1;
    if let Some(distance) = distance {
        start -= 2;
        let bytes = (distance as u16).to_be_bytes().map(|byte| byte ^ sign);
        buffer[start + 1..][..2].copy_from_slice(&bytes);
    }
    buffer[start] = if view.negative { mirrored(first) } else { first };
    &buffer[start..end]
}

/// Reads what follows the first byte of a finite value that is not zero. It takes only what
/// [`encode`] writes.
fn decode(first: u8, bytes: &[u8], descending: u8) -> Option<(Numeric, &[u8])> {
    let negative = first < ZERO;
    let inverted = descending ^ mask(negative);
    let far = |from: i32, to: i32| {
        let (distance, bytes) = bytes.split_first_chunk()?;
        let exponent = from + i32::from(u16::from_be_bytes(distance.map(|byte| byte ^ inverted)));
        (exponent <= to).then_some((exponent, bytes))
    };
    let (exponent, bytes) = match if negative { mirrored(first) } else { first } {
        TINY => far(FIRST_TINY, FIRST_NEAR - 1)?,
        HUGE => far(FIRST_HUGE, LAST_HUGE)?,
        near => (FIRST_NEAR + i32::from(near - TINY - 1), bytes),
    };

    let most = (exponent - FIRST_TINY + 1) as usize;
    let last = bytes.iter().take(most).position(|byte| (byte ^ inverted) & 1 == 0)?;
    let (digits, rest) = bytes.split_at(last + 1);
    let digit = |byte: &u8| u32::from((byte ^ inverted) >> 1);
    let lowest = exponent - digits.len() as i32;
    let scale = (-2 * lowest - i32::from(digit(&digits[last]) % 10 == 0)).max(0);
    let valid = digit(&digits[0]) != 0
        && digit(&digits[last]) != 0
        && digits.iter().all(|byte| digit(byte) < 100)
        && scale <= Numeric::MAX_SCALE as i32;
    if !valid {
        return None;
    }

    let padding = lowest.rem_euclid(PER_LIMB as i32) as usize;
    with_zeros((padding + digits.len()).div_ceil(PER_LIMB), |limbs: &mut [u32]| {
        for (place, byte) in (padding..).zip(digits.iter().rev()) {
            limbs[place / PER_LIMB] += digit(byte) * [1, 100, 10_000, 1_000_000][place % PER_LIMB];
        }
        let view = View::new(limbs, lowest.div_euclid(PER_LIMB as i32), scale, negative);
        Some((Numeric::from_view(view), rest))
    })
}
