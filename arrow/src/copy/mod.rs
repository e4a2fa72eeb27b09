//! PostgreSQL tables to and from record batches, through `COPY ... (FORMAT binary)`.
//!
//! A binary `COPY` stream does not name its types, so [`Reader`] and [`Writer`] take a schema that
//! describes the table. [`schema`] derives it from the type OIDs and typmods that the driver
//! reports. A value is either converted exactly or is an [`Error`] that names its column and row,
//! unless you ask for rounding or for nulls.
//!
//! ```
//! use std::sync::Arc;
//! use arrow_array::{Int64Array, RecordBatch, StringArray};
//! use pagesum_arrow::copy::{self, Reader, Writer};
//!
//! // A `bigint`, and a `numeric` without a precision, which is read as text.
//! let schema = Arc::new(copy::schema([("id", 20, -1), ("amount", 1700, -1)])?);
//! let ids = Arc::new(Int64Array::from(vec![1, 2]));
//! let amounts = Arc::new(StringArray::from(vec!["0.000000000001", "NaN"]));
//! let batch = RecordBatch::try_new(schema.clone(), vec![ids, amounts])?;
//!
//! let mut writer = Writer::new(Vec::new(), schema.clone())?;
//! writer.write(&batch)?;
//! let stream = writer.finish()?;
//! assert_eq!(Reader::new(&stream[..], schema)?.next().unwrap()?, batch);
//! # Ok::<(), arrow_schema::ArrowError>(())
//! ```
//!
//! [`from_wire`] and [`to_wire`] convert the fields of one `numeric` column, for a program that
//! does its own framing.

mod decode;
mod encode;
mod error;
mod numeric;
mod options;
mod reader;
mod time;
mod types;
mod writer;

pub use error::Error;
pub use numeric::{from_wire, to_wire};
pub use options::ReadOptions;
pub use pagesum::numeric::Rounding;
pub use reader::Reader;
pub use types::{field, schema};
pub use writer::Writer;

const SIGNATURE: &[u8; 11] = b"PGCOPY\n\xFF\r\n\0";
/// In place of a row's number of fields, it ends the stream. In place of a length, it is a null.
const ABSENT: i16 = -1;
