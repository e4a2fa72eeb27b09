//! A binary COPY stream to record batches.

use std::io::{BufRead, ErrorKind};
use std::sync::Arc;

use arrow_array::{ArrayRef, LargeBinaryArray, RecordBatch, RecordBatchOptions, RecordBatchReader};
use arrow_buffer::{NullBufferBuilder, OffsetBuffer};
use arrow_schema::{ArrowError, DataType, SchemaRef};

use super::{ABSENT, SIGNATURE, check_decimal, decode};

const BATCH_ROWS: usize = 8192;
/// A batch of long rows ends early, once it has this much.
const BATCH_BYTES: usize = 64 << 20;

/// Reads the output of `COPY ... TO STDOUT (FORMAT binary)`, in batches of up to 8,192 rows.
///
/// The stream does not name its types, so the schema must. A NUMERIC column has a decimal type. Any
/// other has `Binary` or `LargeBinary`, and gives its fields as the server sent them. After an
/// error there are no more batches. A stream that is cut short is an error.
#[derive(Debug)]
pub struct Reader<R> {
    input: R,
    schema: SchemaRef,
    null_on_error: bool,
    rows_read: usize,
    ended: bool,
}

/// One column's fields in a batch.
struct Gathered {
    offsets: Vec<i64>,
    bytes: Vec<u8>,
    nulls: NullBufferBuilder,
}

impl<R: BufRead> Reader<R> {
    /// Reads the stream's header.
    pub fn new(input: R, schema: SchemaRef) -> Result<Self, ArrowError> {
        for field in schema.fields() {
            if !matches!(field.data_type(), DataType::Binary | DataType::LargeBinary) {
                check_decimal(field.data_type()).map_err(|cause| {
                    ArrowError::SchemaError(format!(
                        "COPY is read as decimals or as binary, and column {:?} is neither: {cause}",
                        field.name()
                    ))
                })?;
            }
        }
        let mut reader = Self { input, schema, null_on_error: false, rows_read: 0, ended: false };
        if reader.array()? != *SIGNATURE {
            return Err(invalid("it does not start as one; is its FORMAT binary?"));
        }
        // The upper flags change the format. The only one, for OIDs, is long gone.
        if u32::from_be_bytes(reader.array()?) >> 16 != 0 {
            return Err(invalid("its header has an unknown flag"));
        }
        let extension = u32::from_be_bytes(reader.array()?);
        reader.read_through(extension as usize, |_| ())?;
        Ok(reader)
    }

    /// Makes null of a NUMERIC field that is invalid, is NaN or does not fit.
    #[must_use]
    pub fn null_on_error(self) -> Self {
        Self { null_on_error: true, ..self }
    }

    /// Hands on the next `length` bytes as they come, so a false length takes no memory.
    fn read_through(
        &mut self,
        mut length: usize,
        mut each: impl FnMut(&[u8]),
    ) -> Result<(), ArrowError> {
        while length > 0 {
            let ready = match self.input.fill_buf() {
                Ok([]) => return Err(invalid("it ends early")),
                Ok(ready) => &ready[..length.min(ready.len())],
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => return Err(error.into()),
            };
            let count = ready.len();
            each(ready);
            self.input.consume(count);
            length -= count;
        }
        Ok(())
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], ArrowError> {
        let mut bytes = [0; N];
        match self.input.read_exact(&mut bytes) {
            Ok(()) => Ok(bytes),
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(invalid("it ends early")),
            Err(error) => Err(error.into()),
        }
    }

    /// Returns the bytes of its fields, or `None` at the stream's end.
    fn read_row(&mut self, columns: &mut [Gathered]) -> Result<Option<usize>, ArrowError> {
        let count = i16::from_be_bytes(self.array()?);
        if count == ABSENT {
            // This read also brings an error that the server sends after the last row.
            let is_end = self.input.fill_buf()?.is_empty();
            return if is_end { Ok(None) } else { Err(invalid("bytes follow its end")) };
        }
        if usize::try_from(count) != Ok(columns.len()) {
            let (row, expected) = (self.rows_read, columns.len());
            return Err(invalid(&format!(
                "row {row} has {count} fields, and the schema {expected}"
            )));
        }
        let mut total = 0;
        for column in columns {
            let length = match i32::from_be_bytes(self.array()?) {
                length if length == ABSENT.into() => None,
                length @ 0.. => Some(length as usize),
                _ => return Err(invalid("a field has a negative length")),
            };
            self.read_through(length.unwrap_or(0), |bytes| column.bytes.extend_from_slice(bytes))?;
            column.nulls.append(length.is_some());
            column.offsets.push(column.bytes.len() as i64);
            total += length.unwrap_or(0);
        }
        self.rows_read += 1;
        Ok(Some(total))
    }

    fn read_batch(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        let empty =
            |_| Gathered { offsets: vec![0], bytes: Vec::new(), nulls: NullBufferBuilder::new(0) };
        let mut columns: Vec<_> = self.schema.fields().iter().map(empty).collect();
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
        let arrays = columns.into_iter().zip(self.schema.fields()).map(|(mut column, field)| {
            let offsets = OffsetBuffer::new(column.offsets.into());
            let fields = LargeBinaryArray::new(offsets, column.bytes.into(), column.nulls.finish());
            match field.data_type() {
                DataType::LargeBinary => Ok(Arc::new(fields) as ArrayRef),
                DataType::Binary => arrow_cast::cast(&fields, &DataType::Binary),
                decimal => decode(&fields, decimal, self.null_on_error, first_row),
            }
        });
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows_read - first_row));
        let arrays = arrays.collect::<Result<_, _>>()?;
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

fn invalid(cause: &str) -> ArrowError {
    ArrowError::ParseError(format!("not a valid binary COPY stream: {cause}"))
}
