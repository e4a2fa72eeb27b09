//! Columns to text and to PostgreSQL's wire format.

use super::exact::Signed;
use super::stages::Stages;
use super::wide::{Divisor, Wide};
use super::{Column, Error, I256, Offset, bitmap, exact};
use crate::cpu::column::{Block, Encoding, Format, Staged, ValuesMut, set_bits};
use crate::numeric::Rounding;
use crate::numeric::internals::{print, wire};

impl Column<'_> {
    /// Appends what the server prints for each row to `bytes`, and where it ends to `offsets`. A
    /// null takes no bytes.
    ///
    /// An empty `offsets` first gets the start of the first row. So the two are as Arrow's strings
    /// and [`Fields::new`](super::Fields::new) have them, after one call or several.
    ///
    /// ```
    /// # use pagesum::{column::Column, numeric::Typmod};
    /// let (mut offsets, mut bytes) = (Vec::<i32>::new(), Vec::new());
    /// Column::new(&[1990, -5], Typmod::new(9, 2)?)?.print(&mut offsets, &mut bytes)?;
    /// assert_eq!((&offsets[..], &bytes[..]), (&[0, 5, 10][..], &b"19.90-0.05"[..]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::TooLong`]. Both vectors are then as they were.
    pub fn print<O: Offset>(&self, offsets: &mut Vec<O>, bytes: &mut Vec<u8>) -> Result<(), Error> {
        self.append(Format::Text, offsets, bytes)
    }

    /// As [`print`](Self::print), in the binary format of the protocol and of `COPY`, without the
    /// lengths.
    ///
    /// # Errors
    ///
    /// [`Error::TooLong`].
    pub fn to_wire<O: Offset>(
        &self,
        offsets: &mut Vec<O>,
        bytes: &mut Vec<u8>,
    ) -> Result<(), Error> {
        self.append(Format::Wire, offsets, bytes)
    }

    fn append<O: Offset>(
        &self,
        format: Format,
        offsets: &mut Vec<O>,
        bytes: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let (old_offsets, old_bytes) = (offsets.len(), bytes.len());
        let start = O::try_from(old_bytes).map_err(|_| Error::TooLong { row: 0 })?;
        let first = old_offsets.max(1);
        offsets.resize(first + self.len(), start);
        self.encode(format, ValuesMut::new(&mut offsets[first..]), bytes);
        if O::try_from(bytes.len()).is_ok() {
            return Ok(());
        }
        let wrapped = offsets[first..].iter().position(|&end| end.into() < 0);
        offsets.truncate(old_offsets);
        bytes.truncate(old_bytes);
        Err(Error::TooLong { row: wrapped.unwrap_or(0) })
    }

    /// Stops after the block in which the ends have wrapped round.
    fn encode(&self, format: Format, mut ends: ValuesMut<'_>, bytes: &mut Vec<u8>) {
        let (kernels, scale) = (self.kernels(), self.scale.max(0));
        let mut values: Staged = [0; _];
        for rows in bitmap::block_ranges(self.len()) {
            let (mut block, first, length) = (Block::new(rows.clone()), rows.start, bytes.len());
            bitmap::apply(kernels, &[self.validity.bitmaps()], &mut block);
            let mut stages =
                Stages::new(kernels, &mut block).ending_in(i64::MAX as u128, Rounding::Exact);
            stages.rescale(
                stages.part(self.values),
                scale - self.scale,
                ValuesMut::new(&mut values),
            );
            let has_kernel = scale as u32 <= format.max_scale();
            let hard = if has_kernel { block.hard } else { block.valid };

            // The kernel does the runs between the hard rows.
            let mut next = 0;
            for index in set_bits(&hard).chain([rows.len()]) {
                if next < index {
                    kernels.encode(&mut Encoding {
                        format,
                        // Without a kernel, a run has only nulls.
                        scale: if has_kernel { scale as u32 } else { 0 },
                        values: &values,
                        valid: &block.valid,
                        rows: next..index,
                        bytes,
                        ends: ends.slice(first + next..first + index),
                    });
                }
                if index < rows.len() {
                    self.encode_row(format, first + index, bytes);
                    ends.set(first + index, (bytes.len() as i64).into());
                }
                next = index + 1;
            }
            if ends.width() == 4 && bytes.len() > i32::MAX as usize {
                return;
            }
            if first == 0 {
                // One allocation for the rest, if it is like this block. It is only a guess.
                let rest = (self.len() - rows.len()).div_ceil(rows.len());
                _ = bytes.try_reserve(((bytes.len() - length) * 9 / 8).saturating_mul(rest));
            }
        }
    }

    fn encode_row(&self, format: Format, row: usize, bytes: &mut Vec<u8>) {
        let value = self.values.get(row);
        match format {
            Format::Text => append_text(value, self.scale, bytes),
            Format::Wire => {
                exact::with_view(value, self.scale, |view| wire::write(Ok(view), bytes))
            }
        }
    }
}

fn append_text(value: I256, scale: i32, bytes: &mut Vec<u8>) {
    /// Room for a sign, a zero, and the places of any scale.
    const END: usize = 136;
    /// Returns where the digits start.
    #[inline(always)]
    fn write_digits<const N: usize>(mut rest: Wide<N>, digits: &mut [u8; END]) -> usize {
        let mut start = END;
        while !rest.is_zero() {
            let sixteen;
            (rest, sixteen) = rest.divided_by_word(Divisor::power_of_ten(16));
            let eights = [sixteen / 100_000_000, sixteen % 100_000_000];
            let text = eights.map(|eight| print::eight_digits(eight as u32));
            digits[start - 16..start].copy_from_slice(text.as_flattened());
            start -= if rest.is_zero() { sixteen.ilog10() as usize + 1 } else { 16 };
        }
        start
    }
    let Signed { magnitude, negative } = Signed::<4>::new(value).expect("it fits");
    let mut digits = [b'0'; END];
    let start = match magnitude.resized::<2>() {
        Some(narrow) => write_digits(narrow, &mut digits),
        None => write_digits(magnitude, &mut digits),
    };
    let point = END - scale.max(0) as usize;
    let start = start.min(point - 1);
    digits[start - 1] = b'-';
    bytes.extend_from_slice(&digits[start - usize::from(negative)..point]);
    if scale > 0 {
        bytes.push(b'.');
        bytes.extend_from_slice(&digits[point..]);
    } else if scale < 0 && !magnitude.is_zero() {
        bytes.resize(bytes.len() + scale.unsigned_abs() as usize, b'0');
    }
}
