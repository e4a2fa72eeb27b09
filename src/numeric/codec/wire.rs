//! The binary format of the protocol and of `COPY`: four big-endian fields, then the groups.

use super::groups::{self, GROUP_BASE};
use crate::numeric::small::Small;
use crate::numeric::value::{Decoded, Special};
use crate::numeric::view::{View, ViewBuffer};
use crate::numeric::{Error, Numeric};

pub(super) const NEGATIVE: u16 = 0x4000;
const NAN: u16 = 0xC000;
const INFINITY: u16 = 0xD000;
const NEGATIVE_INFINITY: u16 = 0xF000;
/// The server reads an infinity's stored header as if it held a scale, and sends that.
const INFINITY_SCALE: u16 = 32;
pub(crate) const HEADER_BYTES: usize = 8;

impl Special {
    /// The sign field on the wire, and the whole header on disk.
    pub(super) fn code(self) -> u16 {
        match self {
            Self::NaN => NAN,
            Self::Infinity => INFINITY,
            Self::NegativeInfinity => NEGATIVE_INFINITY,
        }
    }

    pub(super) fn from_code(code: u16) -> Option<Self> {
        [Self::NaN, Self::Infinity, Self::NegativeInfinity].into_iter().find(|it| it.code() == code)
    }
}

/// A finite value of the right length that needs no cutting. Its groups are not yet checked.
pub(in crate::numeric) struct Plain<'a> {
    pub groups: &'a [[u8; 2]],
    pub weight: i32,
    pub scale: i32,
    pub negative: bool,
}

impl<'a> Plain<'a> {
    /// Accepts every finite value that a server sends.
    #[inline(always)]
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let (header, body) = bytes.split_first_chunk::<HEADER_BYTES>()?;
        let header = u64::from_be_bytes(*header);
        let (count, weight) = ((header >> 48) as usize, i32::from((header >> 32) as i16));
        let scale = i32::from(header as u16);
        let stray_bits = header as u32 & !(u32::from(NEGATIVE) << 16 | Numeric::MAX_SCALE);
        let last = u16::from_be_bytes(*bytes.last_chunk()?);
        let plain = stray_bits == 0
            && body.len() == 2 * count
            && (count == 0 || groups::end_within_scale(last, count, weight, scale));
        let negative = (header >> 16) as u16 == NEGATIVE;
        plain.then_some(Self { groups: body.as_chunks().0, weight, scale, negative })
    }
}

/// Validates in the server's order, so that the error is the server's too, and calls `work`.
pub(crate) fn with_decoded<R>(
    bytes: &[u8],
    work: impl FnOnce(Decoded<'_>) -> R,
) -> Result<R, Error> {
    let (fields, _) = bytes.as_chunks::<2>();
    let field = |index| fields.get(index).copied().map(u16::from_be_bytes).ok_or(Error::Truncated);
    let (count, weight, sign) = (usize::from(field(0)?), field(1)? as i16, field(2)?);
    let special = Special::from_code(sign);
    if special.is_none() && sign & !NEGATIVE != 0 {
        return Err(Error::InvalidSign);
    }
    let scale = field(3)?;
    if u32::from(scale) > Numeric::MAX_SCALE {
        return Err(Error::InvalidScale);
    }
    let groups = &fields[4..fields.len().min(4 + count)];
    if u32::from(groups.iter().copied().map(u16::from_be_bytes).fold(0, u16::max)) >= GROUP_BASE {
        return Err(Error::InvalidDigit);
    }
    if groups.len() < count {
        return Err(Error::Truncated);
    }
    if bytes.len() > HEADER_BYTES + 2 * count {
        return Err(Error::TrailingBytes);
    }
    Ok(match special {
        Some(special) => work(Err(special)),
        None => {
            let header = (weight.into(), scale.into(), sign == NEGATIVE);
            groups::with_view(groups, u16::from_be_bytes, header, |view| work(Ok(view)))
        }
    })
}

impl Numeric {
    /// Reads the binary format of the protocol and of `COPY`, without the length that precedes it.
    /// Like the server, it cuts off digits that lie beyond the scale.
    ///
    /// ```
    /// # use pagesum::numeric::Numeric;
    /// let bytes = [0, 2, 0, 0, 0, 0, 0, 1, 0x0d, 0x3d, 0x13, 0x88];
    /// assert_eq!(Numeric::from_wire(&bytes)?.to_string(), "3389.5");
    /// # Ok::<(), pagesum::numeric::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSign`], [`Error::InvalidScale`], [`Error::InvalidDigit`],
    /// [`Error::Truncated`] and [`Error::TrailingBytes`].
    pub fn from_wire(bytes: &[u8]) -> Result<Self, Error> {
        if let Some(small) = Plain::read(bytes).and_then(|plain| plain.to_small()) {
            return Ok(Self::from_small(small));
        }
        with_decoded(bytes, Self::from_decoded)
    }

    /// The bytes that the server would send for this value: at most 73,736.
    pub fn to_wire(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write_wire(&mut bytes);
        bytes
    }

    /// Appends what [`to_wire`](Self::to_wire) returns, to a `Vec<u8>` or a `BytesMut`, say.
    pub fn write_wire(&self, out: &mut impl Extend<u8>) {
        write(self.view(&mut ViewBuffer::default()), out);
    }
}

pub(crate) fn write(value: Decoded<'_>, out: &mut impl Extend<u8>) {
    let (view, sign, scale) = match value {
        Ok(view) => (view, if view.negative { NEGATIVE } else { 0 }, view.scale as u16),
        Err(special) => {
            let scale = if special == Special::NaN { 0 } else { INFINITY_SCALE };
            (View::new(&[], 0, 0, false), special.code(), scale)
        }
    };
    let groups = groups::of_view(view);
    let header = [groups.len() as u16, view.shape().weight as u16, sign, scale];
    out.extend(header.into_iter().chain(groups).flat_map(u16::to_be_bytes));
}

impl Plain<'_> {
    #[inline]
    fn to_small(&self) -> Option<Small> {
        let Self { groups, weight, scale, negative } = *self;
        let coefficient = groups::coefficient(groups, u16::from_be_bytes, weight, scale)?;
        Some(Small { coefficient, scale, negative })
    }
}
