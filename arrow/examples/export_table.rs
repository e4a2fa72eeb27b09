//! Exports the NUMERIC columns of a table to Arrow, through a binary COPY, and shows the batches.
//!
//! ```sh
//! cargo run -p pagesum-arrow --example export_table -- 'host=/tmp user=postgres' prices
//! ```

use std::error::Error;
use std::io::Write;
use std::sync::Arc;

use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, Field, Schema};
use pagesum::numeric::Typmod;
use pagesum_arrow::copy::Reader;
use postgres::{Client, NoTls};

/// The server quotes the names, so any table is safe to name.
const COLUMNS: &str = "
    SELECT attrelid::regclass::text, quote_ident(attname), attname::text, atttypmod, attnotnull
    FROM pg_attribute
    WHERE attrelid = $1::text::regclass AND atttypid = 'numeric'::regtype AND NOT attisdropped
    ORDER BY attnum";

fn main() -> Result<(), Box<dyn Error>> {
    let [connection, table] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: export_table CONNECTION TABLE".into());
    };
    export(&mut Client::connect(connection, NoTls)?, table, &mut std::io::stdout())
}

fn arrow_type(name: &str, raw_typmod: i32) -> Result<DataType, Box<dyn Error>> {
    let typmod = Typmod::from_raw(raw_typmod)?;
    let typmod =
        typmod.ok_or_else(|| format!("column {name:?} declares no precision and scale"))?;
    // Arrow wants no scale above the precision.
    match (typmod.precision().max(typmod.scale()), i8::try_from(typmod.scale())) {
        (precision @ ..=38, Ok(scale)) => Ok(DataType::Decimal128(precision as u8, scale)),
        (precision @ ..=76, Ok(scale)) => Ok(DataType::Decimal256(precision as u8, scale)),
        _ => Err(format!("column {name:?} is {typmod}, which Arrow cannot hold").into()),
    }
}

pub(crate) fn export(
    client: &mut Client,
    table: &str,
    out: &mut impl Write,
) -> Result<(), Box<dyn Error>> {
    let columns = client.query(COLUMNS, &[&table])?;
    let table: &str = columns.first().ok_or("the table has no NUMERIC column")?.get(0);
    let (mut names, mut fields) = (Vec::<&str>::new(), Vec::new());
    for column in &columns {
        let (name, not_null): (&str, bool) = (column.get(2), column.get(4));
        names.push(column.get(1));
        fields.push(Field::new(name, arrow_type(name, column.get(3))?, !not_null));
    }

    let copy = format!("COPY (SELECT {} FROM {table}) TO STDOUT (FORMAT binary)", names.join(", "));
    for batch in Reader::new(client.copy_out(&copy)?, Arc::new(Schema::new(fields)))? {
        let batch = batch?;
        writeln!(out, "a batch of {} rows", batch.num_rows())?;
        for (field, array) in batch.schema().fields().iter().zip(batch.columns()) {
            let first = array_value_to_string(array, 0)?;
            writeln!(out, "  {:?}: {}, starting with {first}", field.name(), field.data_type())?;
        }
    }
    Ok(())
}
