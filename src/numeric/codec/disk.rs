//! The format in a tuple, after the varlena header, in the machine's byte order.

use super::groups::{self, GROUP_BASE};
use super::wire::{NEGATIVE, Plain};
use crate::numeric::scratch::with_zeros;
use crate::numeric::small::{self, Small};
use crate::numeric::value::{Decoded, Special};
use crate::numeric::view::{View, ViewBuffer};
use crate::numeric::{Error, Numeric};
use crate::words::{Divisor, Uint};

/// The top two bits of the first field: a sign, or one of these two.
const KIND_MASK: u16 = 0xC000;
const SHORT: u16 = 0x8000;
const SPECIAL: u16 = 0xC000;

/// A short header goes on with the sign, six bits of scale and seven of weight.
const SHORT_NEGATIVE: u16 = 0x2000;
const SHORT_SCALE_SHIFT: u32 = 7;
const SHORT_SCALE_MASK: u16 = 0x3F;
const SHORT_WEIGHT_MASK: u16 = 0x7F;

impl Numeric {
    /// Reads a value as a tuple stores it: the bytes after the varlena header, detoasted, in this
    /// machine's byte order.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidDigit`], and [`Error::InvalidDiskValue`] for anything else that the server
    /// never writes: a wrong length, a zero group at either end, digits beyond the scale, or a
    /// zero with a sign or a weight.
    #[inline(always)]
    pub fn from_disk(bytes: &[u8]) -> Result<Self, Error> {
        match read_short(bytes) {
            Some(small) => Ok(Self::from_small(small)),
            None => read_any(bytes),
        }
    }

    /// The bytes that the server would store after the varlena header, on this machine.
    pub fn to_disk(&self) -> Vec<u8> {
        self.with_disk(<[u8]>::to_vec)
    }

    /// Lends `work` what [`to_disk`](Self::to_disk) returns, to copy into a tuple, say. Up to 5,000
    /// digits, nothing is allocated.
    #[inline]
    pub fn with_disk<R>(&self, work: impl FnOnce(&[u8]) -> R) -> R {
        match self.small().and_then(write_short) {
            Some((bytes, len)) => work(&bytes[..len]),
            None => write_any(self, work),
        }
    }
}

/// Dividing a multiple of `10^n` by it takes a product with the inverse of `5^n`, and a rotation by
/// `n`. Any other number then gives more than `u64::MAX / 10^n` (Granlund and Montgomery).
static EXACT_DIVISIONS: [(u64, u64); 20] = {
    const INVERSE_OF_FIVE: u64 = 0xCCCC_CCCC_CCCC_CCCD;
    let mut table = [(1_u64, u64::MAX); 20];
    let mut n = 1;
    while n < table.len() {
        table[n] = (table[n - 1].0.wrapping_mul(INVERSE_OF_FIVE), table[n - 1].1 / 10);
        n += 1;
    }
    table
};

/// Reads most valid values of up to four groups, with a coefficient below 10^16. The groups go
/// into one word, the first lowest, by loads that overlap: their count varies from row to row, and
/// a branch on it would be mispredicted.
#[inline(always)]
pub(in crate::numeric) fn read_short(bytes: &[u8]) -> Option<Small> {
    const EACH: u64 = 0x0001_0001_0001_0001;
    const EVEN: u64 = 0x0000_FFFF_0000_FFFF;
    let len = bytes.len();
    if !matches!(len, 4 | 6 | 8 | 10) {
        let header = u16::from_ne_bytes(bytes.try_into().ok()?);
        let is_zero = header & !(SHORT_SCALE_MASK << SHORT_SCALE_SHIFT) == SHORT;
        return is_zero
            .then(|| Small { scale: short_fields(header).1, ..Small::integer(0, false) });
    }
    let two_fields = |at: usize| {
        let word = u32::from_ne_bytes(*bytes[at..].first_chunk()?);
        Some(u64::from(if cfg!(target_endian = "big") { word.rotate_left(16) } else { word }))
    };
    let middle = (len - 4).min(4);
    let (start, end) = (two_fields(0)?, two_fields(len - 4)?);
    let groups = (start | two_fields(middle)? << (8 * middle)) >> 16 | end << 32 >> (80 - 8 * len);
    let excess = (groups | groups.wrapping_add(EACH * (0x8000 - 10_000))) & (EACH * 0x8000);
    if start as u16 & KIND_MASK != SHORT || start >> 16 == 0 || end >> 16 == 0 || excess != 0 {
        return None;
    }
    let (weight, scale, negative) = short_fields(start as u16);
    let pairs = (groups & EVEN) * 10_000 + (groups >> 16 & EVEN);
    let padded = u64::from(pairs as u32) * 100_000_000 + (pairs >> 32);
    let padding = (12 - 4 * weight - scale) as u32;
    let &(inverse, most) = EXACT_DIVISIONS.get(padding as usize)?;
    let coefficient = padded.wrapping_mul(inverse).rotate_right(padding);
    (coefficient <= most).then_some(Small { coefficient: coefficient.into(), scale, negative })
}

/// The bytes and their count, for a value of up to eight groups that takes a short header.
#[inline(always)]
fn write_short(Small { coefficient, scale, negative }: Small) -> Option<([u8; 18], usize)> {
    const FOUR_GROUPS: u128 = 10_u128.pow(16);
    let padded = small::shifted(coefficient, -scale & 3)?;
    if padded >= FOUR_GROUPS * FOUR_GROUPS || scale > SHORT_SCALE_MASK.into() {
        return None;
    }
    // The first group goes into the lowest bits.
    let two = |pair: u64| (pair / 10_000) | (pair % 10_000) << 16;
    let four =
        |digits: u64| u128::from(two(digits / 100_000_000) | two(digits % 100_000_000) << 32);
    let groups = if padded < FOUR_GROUPS {
        four(padded as u64) << 64
    } else {
        let (upper, lower) =
            Uint::<2>::from_u128(padded).divided_by_word(Divisor::power_of_ten(16));
        four(upper.0[0]) | four(lower) << 64
    };
    let (before, after) = (groups.trailing_zeros() / 16, groups.leading_zeros() / 16);
    let weight = if groups == 0 { 0 } else { 7 - before as i32 - (scale + 3) / 4 };
    let mut bytes = [0; 18];
    let (header, groups) =
        (short_header(weight, scale, negative), groups.wrapping_shr(16 * before));
    bytes[..16].copy_from_slice(&(u128::from(header) | groups << 16).to_le_bytes());
    bytes[16..].copy_from_slice(&groups.to_le_bytes()[14..]);
    if cfg!(target_endian = "big") {
        bytes.as_chunks_mut::<2>().0.iter_mut().for_each(|field| field.reverse());
    }
    Some((bytes, 2 + 2 * 8_u32.saturating_sub(before + after) as usize))
}

#[inline(never)]
fn write_any<R>(value: &Numeric, work: impl FnOnce(&[u8]) -> R) -> R {
    let mut buffer = ViewBuffer::default();
    let view = match value.view(&mut buffer) {
        Ok(view) => view,
        Err(special) => return work(&special.code().to_ne_bytes()),
    };
    let View { limbs, scale, negative, .. } = view;
    // One more pair of fields in front is room for either header.
    with_zeros(1 + limbs.len(), |pairs: &mut [[[u8; 2]; 2]]| {
        for (pair, limb) in pairs[1..].iter_mut().zip(limbs.iter().rev()) {
            *pair = [limb / GROUP_BASE, limb % GROUP_BASE].map(|it| (it as u16).to_ne_bytes());
        }
        let fields = pairs.as_flattened_mut();
        let first = 2 + usize::from(fields.get(2) == Some(&[0; 2]));
        let end = fields.len() - usize::from(fields[2..].last() == Some(&[0; 2]));
        let weight = view.shape().weight;
        let header: &[u16] = if scale <= SHORT_SCALE_MASK.into() && (-64..64).contains(&weight) {
            &[short_header(weight, scale, negative)]
        } else {
            &[if negative { NEGATIVE } else { 0 } | scale as u16, weight as u16]
        };
        let fields = &mut fields[first - header.len()..end];
        fields.iter_mut().zip(header).for_each(|(field, it)| *field = it.to_ne_bytes());
        work(fields.as_flattened())
    })
}

#[inline(always)]
fn short_header(weight: i32, scale: i32, negative: bool) -> u16 {
    let sign = if negative { SHORT_NEGATIVE } else { 0 };
    SHORT | sign | (scale as u16) << SHORT_SCALE_SHIFT | weight as u16 & SHORT_WEIGHT_MASK
}

/// The weight, the scale and the sign.
#[inline(always)]
fn short_fields(header: u16) -> (i32, i32, bool) {
    let scale = header >> SHORT_SCALE_SHIFT & SHORT_SCALE_MASK;
    (((header as i16) << 9 >> 9).into(), scale.into(), header & SHORT_NEGATIVE != 0)
}

/// A finite value in a shape that the server writes. Its groups are not yet checked.
struct Stored<'a> {
    groups: &'a [[u8; 2]],
    header: (i32, i32, bool),
}

impl<'a> Stored<'a> {
    #[inline(always)]
    fn read(bytes: &'a [u8]) -> Result<Result<Self, Special>, Error> {
        let ([first, rest @ ..], []) = bytes.as_chunks::<2>() else {
            return Err(Error::InvalidDiskValue);
        };
        let first = u16::from_ne_bytes(*first);
        let (header, groups) = match (first & KIND_MASK, rest) {
            (SPECIAL, _) => return read_special(first, rest).map(Err),
            (SHORT, _) => (short_fields(first), rest),
            (sign, [weight, groups @ ..]) => {
                let scale = (first & !KIND_MASK).into();
                ((i16::from_ne_bytes(*weight).into(), scale, sign == NEGATIVE), groups)
            }
            (_, []) => return Err(Error::InvalidDiskValue),
        };
        let (weight, scale, negative) = header;
        let canonical = match groups.first().zip(groups.last()) {
            Some((&first, &last)) => {
                let last = u16::from_ne_bytes(last);
                let ends_in_time = groups.len() <= usize::from(u16::MAX)
                    && groups::end_within_scale(last, groups.len(), weight, scale);
                first != [0; 2] && last != 0 && ends_in_time
            }
            None => weight == 0 && !negative,
        };
        if canonical { Ok(Ok(Self { groups, header })) } else { Err(Error::InvalidDiskValue) }
    }

    #[inline(always)]
    fn to_small(&self) -> Option<Small> {
        let (weight, scale, negative) = self.header;
        let coefficient = groups::coefficient(self.groups, u16::from_ne_bytes, weight, scale)?;
        Some(Small { coefficient, scale, negative })
    }
}

/// Reads most valid values that fit 128 bits.
#[inline(never)]
pub(in crate::numeric) fn read_small(bytes: &[u8]) -> Option<Small> {
    Stored::read(bytes).ok()?.ok()?.to_small()
}

/// Calls `work` with a finite value as the wire has it, unless the server never stores its shape.
#[inline]
pub(in crate::numeric) fn with_wire_order<R>(
    bytes: &[u8],
    work: impl FnOnce(&Plain<'_>) -> R,
) -> Option<R> {
    let Stored { groups, header: (weight, scale, negative) } = Stored::read(bytes).ok()?.ok()?;
    Some(with_zeros(groups.len(), |swapped: &mut [[u8; 2]]| {
        for (swapped, &group) in swapped.iter_mut().zip(groups) {
            *swapped = u16::from_ne_bytes(group).to_be_bytes();
        }
        work(&Plain { groups: swapped, weight, scale, negative })
    }))
}

#[inline(never)]
fn read_any(bytes: &[u8]) -> Result<Numeric, Error> {
    /// The long header, and nine groups.
    const MOST_SMALL_BYTES: usize = 22;
    match (bytes.len() <= MOST_SMALL_BYTES).then(|| read_small(bytes)).flatten() {
        Some(small) => Ok(Numeric::from_small(small)),
        None => with_decoded(bytes, Numeric::from_decoded),
    }
}

/// Validates a stored value, and calls `work`.
pub(crate) fn with_decoded<R>(
    bytes: &[u8],
    work: impl FnOnce(Decoded<'_>) -> R,
) -> Result<R, Error> {
    let Stored { groups, header } = match Stored::read(bytes)? {
        Ok(stored) => stored,
        Err(special) => return Ok(work(Err(special))),
    };
    if u32::from(groups.iter().copied().map(u16::from_ne_bytes).fold(0, u16::max)) >= GROUP_BASE {
        return Err(Error::InvalidDigit);
    }
    Ok(groups::with_view(groups, u16::from_ne_bytes, header, |view| work(Ok(view))))
}

fn read_special(header: u16, rest: &[[u8; 2]]) -> Result<Special, Error> {
    match (Special::from_code(header), rest) {
        // Before short headers NaN had a weight too, and pg_upgrade keeps old tuples as they are.
        (Some(special), []) | (Some(special @ Special::NaN), [[0, 0]]) => Ok(special),
        _ => Err(Error::InvalidDiskValue),
    }
}
