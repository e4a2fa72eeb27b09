//! Columns to text and to PostgreSQL's wire format.

use super::chain::Pace;
use super::{Column, Error, I256, Offset, bitmap, exact};
use crate::cpu::column::{
    Block, Encoding, Format, Formula, Side, Staged, Step, ValuesMut, set_bits,
};
use crate::numeric::Rounding;
use crate::numeric::internals::{View, print, wire};
use crate::words::Signed;
use crate::words::print::Digits;

/// With fewer rows, it costs less to encode each by itself.
const LEAST_STAGED_ROWS: usize = 8;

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
        bytes.reserve(16 * self.len().min(LEAST_STAGED_ROWS) + 96);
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
        let factor = exact::power_of_ten((scale - self.scale) as u32);
        let factor = factor
            .filter(|_| scale as u32 <= format.max_scale() && self.len() >= LEAST_STAGED_ROWS);
        let (mut staged, mut pace) = (None, Pace::default());
        let mut step = Step::new(Formula::Product, i64::MAX.into(), Rounding::Exact);
        for rows in bitmap::block_ranges(self.len()) {
            let (mut block, first, length) = (Block::new(rows.clone()), rows.start, bytes.len());
            bitmap::apply(kernels, &[self.validity.bitmaps()], &mut block);
            let mut values: Option<&Staged> = None;
            if let Some(factor) = factor.filter(|_| pace.is_worth_trying(&block)) {
                #[allow(clippy::unnecessary_lazy_evaluations, reason = "the array is large")]
                let staged = staged.get_or_insert_with(|| [0; _]);
                let sides = [Side::Column(self.values.slice(rows.clone())), Side::Constant(factor)];
                kernels.compute(
                    &mut step,
                    &mut block,
                    sides,
                    ValuesMut::new(&mut staged[..rows.len()]),
                );
                pace.observe(&block);
                values = Some(staged);
            }
            let hard = if values.is_some() { block.hard } else { block.valid };

            // The kernel does the runs between the hard rows.
            let mut next = 0;
            for index in set_bits(&hard).chain([rows.len()]) {
                match values
                    .filter(|_| next + 1 < index || next < index && self.is_valid(first + next))
                {
                    Some(values) => kernels.encode(&mut Encoding {
                        format,
                        scale: scale as u32,
                        values,
                        valid: &block.valid,
                        rows: next..index,
                        bytes,
                        ends: ends.slice(first + next..first + index),
                    }),
                    None => (first + next..first + index)
                        .for_each(|null| ends.set(null, (bytes.len() as i64).into())),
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
            if first == 0 && rows.len() < self.len() {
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
                View::with_words(signed(value), self.scale, |view| wire::write(Ok(view), bytes))
            }
        }
    }
}

fn signed(value: I256) -> Signed<4> {
    Signed::from_twos_complement(value.words())
}

#[inline(always)]
fn append_text(value: I256, scale: i32, bytes: &mut Vec<u8>) {
    let (places, start) = (scale.max(0) as usize, bytes.len());
    let digits = match exact::signed::<2>(value) {
        Ok(short) => Digits::of(short, places),
        Err(_) => Digits::of(signed(value), places),
    };
    match digits {
        Some(digits) => digits.append_to(bytes),
        None => View::with_words(signed(value), scale, |view| {
            print::with_long_text(view, places, |text| bytes.extend_from_slice(text.as_bytes()))
        }),
    }
    if scale < 0 && bytes[start..] != *b"0" {
        bytes.resize(bytes.len() + scale.unsigned_abs() as usize, b'0');
    }
}
