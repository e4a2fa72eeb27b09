//! A binary COPY stream to record batches.

use std::io::{self, BufRead, ErrorKind};

use arrow_array::{LargeBinaryArray, RecordBatch, RecordBatchOptions, RecordBatchReader};
use arrow_buffer::{NullBufferBuilder, OffsetBuffer};
use arrow_schema::{ArrowError, SchemaRef};
use pagesum::numeric::Rounding;

use super::decode::Decoder;
use super::numeric::text_length;
use super::{ABSENT, ReadOptions, SIGNATURE};

const BATCH_ROWS: usize = 8192;
/// A batch of long rows ends early, once its fields or their text take this much.
const BATCH_BYTES: usize = 64 << 20;

/// Reads the output of `COPY ... TO STDOUT (FORMAT binary)`, in batches of up to 8,192 rows.
///
/// The schema should come from [`schema`](super::schema). You can then give a field another Arrow
/// type, with [`with_data_type`](arrow_schema::Field::with_data_type):
///
/// | Column | Other Arrow types that it can be read as |
/// |---|---|
/// | `smallint`, `integer`, `bigint` | `Int16`, `Int32`, `Int64`, any decimal type |
/// | `real` | `Float64` |
/// | `numeric` | Any decimal or string type. A string keeps every digit, NaN and the infinities |
/// | `text`, `varchar`, `char`, `name` | Any string type |
/// | `timestamp`, `timestamptz` | `Timestamp` of any unit, with a zone only for `timestamptz` |
/// | Any type | `Binary`, `LargeBinary` or `BinaryView`, with the fields as the server sent them |
///
/// A field that is built by hand has no type OID. It states that the column has the PostgreSQL type
/// that [`field`](super::field) maps to its Arrow type: `Int64` is `bigint`, and `Utf8` is `text`.
///
/// A value that its Arrow type cannot hold exactly is an [`Error`](super::Error). A stream that is
/// cut short is an error too, even between two rows. After an error there are no more batches.
#[derive(Debug)]
pub struct Reader<R> {
    input: R,
    schema: SchemaRef,
    decoders: Vec<Decoder>,
    options: ReadOptions,
    rows_read: usize,
    ended: bool,
}

/// One column's fields in a batch.
struct Gathered {
    offsets: Vec<i64>,
    bytes: Vec<u8>,
    nulls: NullBufferBuilder,
    prints_numbers: bool,
}

impl<R: BufRead> Reader<R> {
    /// Reads the stream's header.
    ///
    /// # Errors
    ///
    /// [`ArrowError::SchemaError`] if a column cannot be read as its Arrow type, and
    /// [`ArrowError::ParseError`] if the input is not a binary `COPY` stream.
    pub fn new(input: R, schema: SchemaRef) -> Result<Self, ArrowError> {
        let options = ReadOptions::default();
        let decoders = schema.fields().iter().enumerate().map(|(index, field)| {
            Decoder::new(field, options).map_err(|failure| failure.in_column(index, field, 0))
        });
        let decoders = decoders.collect::<Result<_, _>>()?;
        let mut reader = Self { input, schema, decoders, options, rows_read: 0, ended: false };
        reader.read_header()?;
        Ok(reader)
    }

    /// Rounds a number or a timestamp that has more decimal places than its Arrow type. By default
    /// such a value is an error. [`Rounding::HalfAwayFromZero`] rounds as the server does.
    #[must_use]
    pub fn rounding(mut self, rounding: Rounding) -> Self {
        self.options.rounding = rounding;
        self
    }

    /// Reads a null in place of a value that is beyond the range of its Arrow type, such as NaN in
    /// a decimal or an infinite date. Invalid bytes and a lost digit are still errors.
    #[must_use]
    pub fn null_on_error(mut self) -> Self {
        self.options.null_on_error = true;
        self
    }

    fn read_header(&mut self) -> Result<(), ArrowError> {
        let failed = |error| read_error(error, "its header");
        if self.array().map_err(failed)? != *SIGNATURE {
            return Err(invalid("it does not start as one; is its FORMAT binary?"));
        }
        // The upper flags change the format. The only one, for OIDs, is long gone.
        if u32::from_be_bytes(self.array().map_err(failed)?) >> 16 != 0 {
            return Err(invalid("its header has an unknown flag"));
        }
        let extension = u32::from_be_bytes(self.array().map_err(failed)?);
        self.read_through(extension as usize, |_| ()).map_err(failed)
    }

    /// Passes on the next `length` bytes as they arrive, so a false length takes no memory.
    fn read_through(&mut self, mut length: usize, mut each: impl FnMut(&[u8])) -> io::Result<()> {
        while length > 0 {
            let ready = match self.input.fill_buf() {
                Ok([]) => return Err(ErrorKind::UnexpectedEof.into()),
                Ok(ready) => &ready[..length.min(ready.len())],
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            };
            let count = ready.len();
            each(ready);
            self.input.consume(count);
            length -= count;
        }
        Ok(())
    }

    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.input.read_exact(&mut bytes).map(|()| bytes)
    }

    /// This read also brings an error that the server sends after the last row.
    fn read_end(&mut self) -> Result<(), ArrowError> {
        loop {
            match self.input.fill_buf() {
                Ok([]) => return Ok(()),
                Ok(_) => return Err(invalid("bytes follow its end")),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Returns about how many bytes its values take, or `None` at the stream's end.
    fn read_row(&mut self, columns: &mut [Gathered]) -> Result<Option<usize>, ArrowError> {
        let row = self.rows_read;
        let count = self.array().map_err(|error| read_error(error, &format!("row {row}")))?;
        let count = i16::from_be_bytes(count);
        if count == ABSENT {
            return self.read_end().map(|()| None);
        }
        if usize::try_from(count) != Ok(columns.len()) {
            let expected = columns.len();
            return Err(invalid(&format!(
                "row {row} has {count} fields, and the schema {expected}"
            )));
        }
        let mut total = 0;
        for (index, column) in columns.iter_mut().enumerate() {
            let length = match self.array().map(i32::from_be_bytes) {
                Ok(length) if length == ABSENT.into() => None,
                Ok(length @ 0..) => Some(length as usize),
                Ok(_) => {
                    return Err(invalid(&format!("{} has a negative length", self.place(index))));
                }
                Err(error) => return Err(read_error(error, &self.place(index))),
            };
            let start = column.bytes.len();
            self.read_through(length.unwrap_or(0), |bytes| column.bytes.extend_from_slice(bytes))
                .map_err(|error| read_error(error, &self.place(index)))?;
            column.nulls.append(length.is_some());
            column.offsets.push(column.bytes.len() as i64);
            let field = &column.bytes[start..];
            total += field.len().max(if column.prints_numbers { text_length(field) } else { 0 });
        }
        self.rows_read += 1;
        Ok(Some(total))
    }

    #[cold]
    fn place(&self, column: usize) -> String {
        format!("column {:?}, row {}", self.schema.field(column).name(), self.rows_read)
    }

    fn read_batch(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        let columns =
            self.decoders.iter().zip(self.schema.fields()).map(|(decoder, field)| Gathered {
                offsets: vec![0],
                bytes: Vec::new(),
                nulls: NullBufferBuilder::new(0),
                prints_numbers: decoder.prints_numbers(field),
            });
        let mut columns: Vec<_> = columns.collect();
        let (first_row, mut bytes) = (self.rows_read, 0);
        while !self.ended && self.rows_read - first_row < BATCH_ROWS && bytes < BATCH_BYTES {
            match self.read_row(&mut columns)? {
                Some(length) => bytes += length,
                None => self.ended = true,
            }
        }
        if self.rows_read == first_row {
            return Ok(None);
        }
        let arrays = columns.into_iter().enumerate().map(|(index, mut column)| {
            let offsets = OffsetBuffer::new(column.offsets.into());
            let fields = LargeBinaryArray::new(offsets, column.bytes.into(), column.nulls.finish());
            let field = self.schema.field(index);
            (self.decoders[index].decode(fields, field, self.options))
                .map_err(|failure| failure.in_column(index, field, first_row))
        });
        let arrays = arrays.collect::<Result<_, _>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows_read - first_row));
        RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options).map(Some)
    }
}

impl<R: BufRead> Iterator for Reader<R> {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_batch().inspect_err(|_| self.ended = true).transpose()
    }
}

impl<R: BufRead> RecordBatchReader for Reader<R> {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

fn read_error(error: io::Error, place: &str) -> ArrowError {
    match error.kind() {
        ErrorKind::UnexpectedEof => invalid(&format!("it ends early, at {place}")),
        _ => error.into(),
    }
}

fn invalid(cause: &str) -> ArrowError {
    ArrowError::ParseError(format!("not a valid binary COPY stream: {cause}"))
}
