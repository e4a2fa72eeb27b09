//! Record batches to a binary COPY stream.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::{Array, LargeBinaryArray, RecordBatch};
use arrow_schema::{ArrowError, DataType};

use super::{ABSENT, SIGNATURE, to_wire};

/// Writes the input of `COPY ... FROM STDIN (FORMAT binary)`.
///
/// A decimal column becomes NUMERIC. A `Binary` or `LargeBinary` one has fields that are already in
/// the server's format.
#[derive(Debug)]
pub struct Writer<W> {
    output: W,
    buffer: Vec<u8>,
}

impl<W: Write> Writer<W> {
    /// Writes the stream's header.
    pub fn new(mut output: W) -> Result<Self, ArrowError> {
        // No flags, and no extension.
        output.write_all(&[&SIGNATURE[..], &[0; 8]].concat())?;
        Ok(Self { output, buffer: Vec::new() })
    }

    /// Writes the batch's rows, in one piece. If a column cannot be converted, it writes none.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<(), ArrowError> {
        let too_large = |what| ArrowError::InvalidArgumentError(format!("{what} for COPY"));
        let count =
            i16::try_from(batch.num_columns()).map_err(|_| too_large("too many columns"))?;
        let columns = batch.columns().iter().map(|array| match array.data_type() {
            DataType::Binary | DataType::LargeBinary => {
                Ok(arrow_cast::cast(array, &DataType::LargeBinary)?.as_binary().clone())
            }
            _ => to_wire(array),
        });
        let columns: Vec<LargeBinaryArray> = columns.collect::<Result<_, _>>()?;
        self.buffer.clear();
        for row in 0..batch.num_rows() {
            self.buffer.extend(count.to_be_bytes());
            for column in &columns {
                let field = column.is_valid(row).then(|| column.value(row));
                let length = field.map_or(Ok(ABSENT.into()), |field| i32::try_from(field.len()));
                self.buffer
                    .extend(length.map_err(|_| too_large("too long a field"))?.to_be_bytes());
                self.buffer.extend_from_slice(field.unwrap_or_default());
            }
        }
        Ok(self.output.write_all(&self.buffer)?)
    }

    /// Ends the stream, and gives the output back.
    pub fn finish(mut self) -> Result<W, ArrowError> {
        self.output.write_all(&ABSENT.to_be_bytes())?;
        self.output.flush()?;
        Ok(self.output)
    }
}
