//! Columns to text and to PostgreSQL's wire format.

use super::stages::Stages;
use super::{Column, Error, Offset, bitmap, exact};
use crate::cpu::column::{Block, Encoding, Format, Staged, ValuesMut, set_bits};
use crate::numeric::Rounding;
use crate::numeric::internals::{View, print, wire};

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
            bitmap::apply(kernels, &[self.validity], &mut block);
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
        exact::with_view(self.values.get(row), self.scale, |view| match format {
            Format::Text => append_text(view, bytes),
            Format::Wire => wire::write(Ok(view), bytes),
        });
    }
}

fn append_text(view: View<'_>, bytes: &mut Vec<u8>) {
    let digits = |exponent| print::eight_digits(view.limb_at(exponent));
    if view.negative {
        bytes.push(b'-');
    }
    let top = (view.end() - 1).max(0);
    let leading_zeros = 8 * (top + 1) - view.integer_digits().max(1);
    bytes.extend_from_slice(&digits(top)[leading_zeros as usize..]);
    (0..top).rev().for_each(|exponent| bytes.extend_from_slice(&digits(exponent)));
    if view.scale > 0 {
        bytes.push(b'.');
        let end = bytes.len() + view.scale as usize;
        (1..=(view.scale + 7) / 8).for_each(|place| bytes.extend_from_slice(&digits(-place)));
        bytes.truncate(end);
    }
}
