//! The format in a tuple, after the varlena header, in the machine's byte order.

use super::groups::{self, GROUP_BASE};
use super::wire::NEGATIVE;
use crate::numeric::value::{Decoded, Special};
use crate::numeric::view::ViewBuffer;
use crate::numeric::{Error, Numeric};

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
    pub fn from_disk(bytes: &[u8]) -> Result<Self, Error> {
        with_decoded(bytes, Self::from_decoded)
    }

    /// The bytes that the server would store after the varlena header, on this machine.
    pub fn to_disk(&self) -> Vec<u8> {
        let mut buffer = ViewBuffer::default();
        let view = match self.view(&mut buffer) {
            Ok(view) => view,
            Err(special) => return special.code().to_ne_bytes().into(),
        };
        let (weight, scale, minus) = (view.shape().weight, view.scale as u16, view.negative);
        let header: &[u16] = if scale <= SHORT_SCALE_MASK && (-64..64).contains(&weight) {
            let sign = if minus { SHORT_NEGATIVE } else { 0 };
            &[SHORT | sign | scale << SHORT_SCALE_SHIFT | weight as u16 & SHORT_WEIGHT_MASK]
        } else {
            &[if minus { NEGATIVE | scale } else { scale }, weight as u16]
        };
        header.iter().copied().chain(groups::of_view(view)).flat_map(u16::to_ne_bytes).collect()
    }
}

/// Validates a stored value, and calls `work`.
pub(crate) fn with_decoded<R>(
    bytes: &[u8],
    work: impl FnOnce(Decoded<'_>) -> R,
) -> Result<R, Error> {
    let ([header, rest @ ..], []) = bytes.as_chunks::<2>() else {
        return Err(Error::InvalidDiskValue);
    };
    let header = u16::from_ne_bytes(*header);
    let (negative, scale, weight, body) = match (header & KIND_MASK, rest) {
        (SPECIAL, _) => return read_special(header, rest).map(|special| work(Err(special))),
        (SHORT, _) => {
            let scale = header >> SHORT_SCALE_SHIFT & SHORT_SCALE_MASK;
            (header & SHORT_NEGATIVE != 0, scale, (header as i16) << 9 >> 9, rest)
        }
        (sign, [weight, body @ ..]) => {
            (sign == NEGATIVE, header & !KIND_MASK, i16::from_ne_bytes(*weight), body)
        }
        (_, []) => return Err(Error::InvalidDiskValue),
    };
    let (weight, scale) = (i32::from(weight), i32::from(scale));
    let groups = body.iter().copied().map(u16::from_ne_bytes);
    let canonical = match groups.clone().next().zip(groups.clone().next_back()) {
        Some((first, last)) => {
            let ends_in_time = body.len() <= usize::from(u16::MAX)
                && groups::end_within_scale(last, body.len(), weight, scale);
            first != 0 && last != 0 && ends_in_time
        }
        None => weight == 0 && !negative,
    };
    if !canonical {
        return Err(Error::InvalidDiskValue);
    }
    if groups.clone().any(|group| u32::from(group) >= GROUP_BASE) {
        return Err(Error::InvalidDigit);
    }
    Ok(groups::with_view(groups, weight, scale, negative, |view| work(Ok(view))))
}

fn read_special(header: u16, rest: &[[u8; 2]]) -> Result<Special, Error> {
    match (Special::from_code(header), rest) {
        // Before short headers NaN had a weight too, and pg_upgrade keeps old tuples as they are.
        (Some(special), []) | (Some(special @ Special::NaN), [[0, 0]]) => Ok(special),
        _ => Err(Error::InvalidDiskValue),
    }
}
