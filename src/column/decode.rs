//! Text and PostgreSQL's binary formats to columns.

use super::chain::Pace;
use super::{Error, Fields, I256, Output, exact};
use crate::cpu::column::{BLOCK_ROWS, Block, Job, Operation, Values, give_up, set_bits};
use crate::numeric::internals::{disk, parse, wire};
use crate::numeric::{self, Rounding};
use crate::words::parse::{self as usual, Parsed, is_blank};

type Coefficient = Result<I256, numeric::Error>;

impl Output<'_> {
    /// Reads all that [`Numeric`](numeric::Numeric) parses.
    ///
    /// # Errors
    ///
    /// Those of [every operation](Self#errors), and [`Error::Offsets`]. [`Error::Row`] has
    /// [`InvalidText`](numeric::Error::InvalidText) too, and
    /// [`NotFinite`](numeric::Error::NotFinite) for NaN. An infinity does not fit, as in the server.
    pub fn parse(mut self, texts: Fields<'_>) -> Result<usize, Error> {
        self.decode(
            &texts,
            Operation::Parse,
            #[inline(always)]
            |(bytes, start), scale, rounding| {
                if bytes.len() - start <= 38
                    && let Some(Parsed { coefficient, scale: own }) =
                        usual::parse::<2>(bytes, start)
                {
                    return exact::from_words(coefficient, scale - own, rounding);
                }
                parse_long(bytes, start, scale, rounding)
            },
        )
    }

    /// Reads the binary format of the protocol and of `COPY`, without the lengths.
    ///
    /// # Errors
    ///
    /// As [`parse`](Self::parse), with the causes of [`Numeric::from_wire`](numeric::Numeric::from_wire).
    pub fn from_wire(mut self, fields: Fields<'_>) -> Result<usize, Error> {
        self.decode(&fields, Operation::FromWire, |(bytes, start), scale, rounding| {
            wire::with_decoded(&bytes[start..], |value| {
                exact::from_decoded(value, scale, rounding)
            })?
        })
    }

    /// Reads values as tuples store them: after the varlena header, in this machine's byte order.
    ///
    /// # Errors
    ///
    /// As [`parse`](Self::parse), with the causes of [`Numeric::from_disk`](numeric::Numeric::from_disk).
    pub fn from_disk(mut self, fields: Fields<'_>) -> Result<usize, Error> {
        self.decode(&fields, Operation::FromDisk, |(bytes, start), scale, rounding| {
            disk::with_decoded(&bytes[start..], |value| {
                exact::from_decoded(value, scale, rounding)
            })?
        })
    }

    #[inline(always)]
    fn decode(
        &mut self,
        fields: &Fields<'_>,
        operation: fn(u32) -> Operation,
        read: impl Fn((&[u8], usize), i32, Rounding) -> Coefficient,
    ) -> Result<usize, Error> {
        Error::check_length(self.len(), fields.len())?;
        let (scale, rounding) = (self.scale, self.rounding);
        // A negative scale becomes one that no kernel takes.
        let (operation, limit) = (operation(scale as u32), self.kernel_limit());
        let is_text = matches!(operation, Operation::Parse(_));
        let (mut pace, mut trimmed) = (Pace::default(), None);
        self.fill(
            &[fields.validity.bitmaps()],
            |kernels, block, mut out| {
                if fields.empty_is_null {
                    make_empty_null(fields, is_text, block);
                }
                if !pace.is_worth_trying(block) {
                    return give_up(block, &mut out);
                }
                let mut offsets =
                    [fields.starts, fields.ends].map(|it| it.slice(block.rows.clone()));
                if is_text && block.rows.len() >= LEAST_TRIMMED_ROWS && has_blanks(fields, block) {
                    #[allow(clippy::unnecessary_lazy_evaluations, reason = "the array is large")]
                    let trimmed = trimmed.get_or_insert_with(|| [[0; _]; 2]);
                    offsets = trim(fields, block, trimmed);
                }
                kernels.run(&mut Job {
                    bytes: fields.bytes,
                    out,
                    limit,
                    rounding,
                    ..Job::new(operation, block, &offsets)
                });
                pace.observe(block);
            },
            #[inline(always)]
            |row| Ok(read(fields.get(row)?, scale, rounding)),
        )
    }
}

#[inline(never)]
fn parse_long(bytes: &[u8], start: usize, scale: i32, rounding: Rounding) -> Coefficient {
    match usual::parse::<4>(bytes, start) {
        Some(Parsed { coefficient, scale: own }) => {
            exact::from_words(coefficient, scale - own, rounding)
        }
        None => parse::with_decoded(&bytes[start..], |value| {
            exact::from_decoded(value, scale, rounding)
        })?,
    }
}

#[inline(never)]
fn make_empty_null(fields: &Fields<'_>, is_text: bool, block: &mut Block) {
    for index in set_bits(&{ block.valid }[..block.word_count()]) {
        if let Ok((bytes, start)) = fields.get(block.rows.start + index)
            && bytes[start..].iter().all(|&byte| is_text && is_blank(byte))
        {
            block.make_null(index);
        }
    }
}

/// With fewer rows, it costs less to leave those with blanks to the hard path.
const LEAST_TRIMMED_ROWS: usize = 64;

/// Looks at the first rows of a block. The parsing kernels take no blanks.
fn has_blanks(fields: &Fields<'_>, block: &Block) -> bool {
    set_bits(&block.valid)
        .take(4)
        .filter_map(|index| fields.get(block.rows.start + index).ok())
        .any(|(bytes, start)| {
            let (kept, first) = usual::trimmed(bytes, start);
            kept.len() - first < bytes.len() - start
        })
}

/// The offsets of the fields without their blanks. An invalid range becomes an empty one, which is hard.
#[inline(never)]
fn trim<'o>(
    fields: &Fields<'_>,
    block: &Block,
    [starts, ends]: &'o mut [[i64; BLOCK_ROWS]; 2],
) -> [Values<'o>; 2] {
    for index in set_bits(&block.valid[..block.word_count()]) {
        let (bytes, start) = fields.get(block.rows.start + index).unwrap_or_default();
        let (bytes, start) = usual::trimmed(bytes, start);
        (starts[index], ends[index]) = (start as i64, bytes.len() as i64);
    }
    [Values::new(starts), Values::new(ends)]
}
