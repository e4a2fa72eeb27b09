//! Text and PostgreSQL's binary formats to columns.

use super::{Error, Fields, I256, Output, exact, long};
use crate::cpu::column::Operation;
use crate::numeric::internals::{disk, parse, wire};
use crate::numeric::{self, Rounding};

type Coefficient = Result<I256, numeric::Error>;

impl Output<'_> {
    /// Reads all that [`Numeric`](numeric::Numeric) parses. The kernels take a sign, digits and a
    /// point, in up to 32 bytes.
    ///
    /// # Errors
    ///
    /// Those of [every operation](Self#errors), and [`Error::Offsets`]. [`Error::Row`] has
    /// [`InvalidText`](numeric::Error::InvalidText) too, and
    /// [`NotFinite`](numeric::Error::NotFinite) for NaN. An infinity does not fit, as in the server.
    pub fn parse(self, texts: Fields<'_>) -> Result<usize, Error> {
        self.decode(texts, Operation::Parse, |text, scale, rounding| {
            long::parse(text, scale, rounding).unwrap_or_else(|| {
                parse::with_decoded(text, |value| exact::from_decoded(value, scale, rounding))?
            })
        })
    }

    /// Reads the binary format of the protocol and of `COPY`, without the lengths.
    ///
    /// # Errors
    ///
    /// As [`parse`](Self::parse), with the causes of [`Numeric::from_wire`](numeric::Numeric::from_wire).
    pub fn from_wire(self, fields: Fields<'_>) -> Result<usize, Error> {
        self.decode(fields, Operation::FromWire, |bytes, scale, rounding| {
            wire::with_decoded(bytes, |value| exact::from_decoded(value, scale, rounding))?
        })
    }

    /// Reads values as tuples store them: after the varlena header, in this machine's byte order.
    ///
    /// # Errors
    ///
    /// As [`parse`](Self::parse), with the causes of [`Numeric::from_disk`](numeric::Numeric::from_disk).
    pub fn from_disk(self, fields: Fields<'_>) -> Result<usize, Error> {
        self.decode(fields, Operation::FromDisk, |bytes, scale, rounding| {
            disk::with_decoded(bytes, |value| exact::from_decoded(value, scale, rounding))?
        })
    }

    fn decode(
        self,
        fields: Fields<'_>,
        operation: fn(u32) -> Operation,
        read: fn(&[u8], i32, Rounding) -> Coefficient,
    ) -> Result<usize, Error> {
        Error::check_length(self.len(), fields.len())?;
        let (scale, rounding) = (self.scale, self.rounding);
        self.fill(
            &[fields.validity.bitmaps()],
            |stages, out| {
                let offsets = [stages.part(fields.starts), stages.part(fields.ends)];
                // A negative scale becomes one that no kernel takes.
                stages.decode(operation(scale as u32), &offsets, fields.bytes, out);
            },
            |row| Ok(read(fields.get(row)?, scale, rounding)),
        )
    }
}
