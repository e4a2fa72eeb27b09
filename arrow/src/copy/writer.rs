//! Record batches to a binary COPY stream.

use std::io::{self, Read, Write};

use arrow_array::{Array, LargeBinaryArray, RecordBatch};
use arrow_schema::{ArrowError, FieldRef, Fields, SchemaRef};
use pagesum::numeric::Rounding;

use super::encode::encode;
use super::types::Kind;
use super::{ABSENT, SIGNATURE};

/// A driver may send each write as one message, and the server limits a message to 1 GB.
const WRITE_BYTES: usize = 256 << 10;

/// Writes the input of `COPY ... FROM STDIN (FORMAT binary)`.
///
/// The schema describes the columns of the table, and should come from [`schema`](super::schema).
/// A batch may have other Arrow types, which are converted:
///
/// | Column | Arrow types that it accepts |
/// |---|---|
/// | `boolean` | `Boolean` |
/// | `smallint`, `integer`, `bigint` | Any integer type |
/// | `real`, `double precision` | A floating-point type that is no wider |
/// | `numeric` | Any decimal, integer or string type |
/// | `text`, `varchar`, `char`, `name` | Any string type |
/// | `bytea` | Any binary type |
/// | `date` | `Date32`, `Date64` |
/// | `timestamp`, `timestamptz` | `Timestamp` of any unit, with a zone only for `timestamptz` |
/// | `uuid` | `FixedSizeBinary(16)` |
/// | Any type | Raw bytes, if they were read from that type or the schema's field is `Binary` |
///
/// Dictionary and run-end encoded arrays are accepted as their values are.
///
/// The stream is invalid until [`finish`](Self::finish) is called. So if the writer is dropped
/// early, the server rejects the `COPY` instead of loading some of the rows.
#[derive(Debug)]
pub struct Writer<W> {
    output: W,
    schema: SchemaRef,
    rounding: Rounding,
    /// The server accepts a stream that ends between two rows, even without its trailer. So at
    /// least one byte waits here until the writer is finished.
    pending: Vec<u8>,
    rows_written: usize,
    /// A write has failed, so an unknown part of `pending` is in the output.
    broken: bool,
}

impl<W: Write> Writer<W> {
    /// Starts a stream for a table with these columns.
    ///
    /// # Errors
    ///
    /// [`ArrowError::SchemaError`], if a field stands for no PostgreSQL type or there are too many.
    pub fn new(output: W, schema: SchemaRef) -> Result<Self, ArrowError> {
        if i16::try_from(schema.fields().len()).is_err() {
            return Err(ArrowError::SchemaError("too many columns for COPY".to_owned()));
        }
        for (index, field) in schema.fields().iter().enumerate() {
            Kind::of_field(field).map_err(|failure| failure.in_column(index, field, 0))?;
        }
        // The header has no flags and no extension.
        let pending = [&SIGNATURE[..], &[0; 8]].concat();
        let rounding = Rounding::Exact;
        Ok(Self { output, schema, rounding, pending, rows_written: 0, broken: false })
    }

    /// Rounds a number or a timestamp that has more decimal places than its column. By default such
    /// a value is an error. [`Rounding::HalfAwayFromZero`] rounds as the server does.
    #[must_use]
    pub fn rounding(self, rounding: Rounding) -> Self {
        Self { rounding, ..self }
    }

    /// Writes the batch's rows. Its columns must be in the order of the schema.
    ///
    /// # Errors
    ///
    /// [`ArrowError::SchemaError`] if the columns do not match the table's, and an
    /// [`Error`](super::Error) for a value that its column cannot hold. None of the batch is then
    /// written, and the writer can still be used. After an I/O error, every later call fails.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<(), ArrowError> {
        let (sources, targets) = (batch.schema_ref().fields(), self.schema.fields());
        check_columns(sources, targets)?;
        let columns = batch.columns().iter().enumerate().map(|(index, array)| {
            encode(array, &sources[index], &targets[index], self.rounding)
                .map_err(|failure| failure.in_column(index, &targets[index], self.rows_written))
        });
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        self.rows_written += batch.num_rows();
        // Rows without columns cannot be left incomplete, so `finish` writes them.
        for row in 0..if columns.is_empty() { 0 } else { batch.num_rows() } {
            self.append_row(&columns, row);
            if self.pending.len() >= WRITE_BYTES {
                self.send(self.pending.len() - 1)?;
            }
        }
        self.send(self.pending.len() - 1)
    }

    /// Ends the stream, flushes the output and returns it.
    ///
    /// If the output belongs to a driver, go on to complete the `COPY` as that driver requires.
    /// With the `postgres` crate, the whole call is `writer.finish()?.finish()?`.
    ///
    /// # Errors
    ///
    /// Fails if this or an earlier write to the output has failed.
    pub fn finish(mut self) -> Result<W, ArrowError> {
        self.send(self.pending.len())?;
        if self.schema.fields().is_empty() {
            io::copy(&mut io::repeat(0).take(2 * self.rows_written as u64), &mut self.output)?;
        }
        self.output.write_all(&ABSENT.to_be_bytes())?;
        self.output.flush()?;
        Ok(self.output)
    }

    fn append_row(&mut self, columns: &[LargeBinaryArray], row: usize) {
        self.pending.extend((columns.len() as i16).to_be_bytes());
        for column in columns {
            let field = column.is_valid(row).then(|| column.value(row));
            let length = field.map_or(ABSENT.into(), |field| field.len() as i32);
            self.pending.extend(length.to_be_bytes());
            self.pending.extend_from_slice(field.unwrap_or_default());
        }
    }

    /// Writes the first `length` pending bytes to the output.
    fn send(&mut self, length: usize) -> Result<(), ArrowError> {
        if std::mem::replace(&mut self.broken, true) {
            return Err(io::Error::other("an earlier write to the COPY stream failed").into());
        }
        self.pending[..length].chunks(WRITE_BYTES).try_for_each(|it| self.output.write_all(it))?;
        self.pending.drain(..length);
        self.broken = false;
        Ok(())
    }
}

/// A batch may name its columns differently, but a name of the table's must be in its place.
/// Many sources of Arrow data change the case of names, so a name counts in either case.
fn check_columns(sources: &Fields, targets: &Fields) -> Result<(), ArrowError> {
    if sources.len() != targets.len() {
        let (found, expected) = (sources.len(), targets.len());
        let reason = format!("the batch has {found} columns, but the table has {expected}");
        return Err(ArrowError::SchemaError(reason));
    }
    for (source, target) in sources.iter().zip(targets) {
        let (found, expected) = (source.name(), target.name());
        let names = |other: &FieldRef| match found.eq_ignore_ascii_case(expected) {
            true => other.name() == found,
            false => other.name().eq_ignore_ascii_case(found),
        };
        if found != expected && targets.iter().any(names) {
            let reason = format!("the batch has column {found:?} where the table has {expected:?}");
            return Err(ArrowError::SchemaError(reason));
        }
    }
    Ok(())
}
