//! Appends the rows of an Arrow file to a table, and commits them.
//!
//! ```sh
//! cargo run -p pagesum-arrow --example import_table -- \
//!     'host=/tmp user=postgres' prices prices.arrow
//! ```
//!
//! The file has Arrow's IPC format, as `export_table` writes it. Its columns are matched with the
//! table's by name. If any row fails, none is loaded.

use std::error::Error;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow_ipc::reader::FileReader;
use arrow_schema::{Field, Schema};
use pagesum_arrow::copy::{self, Writer};
use postgres::{Client, Column, NoTls};

/// Returns the file's columns in order, with their names quoted by the server. It leaves out those
/// that the table generates.
const COLUMNS: &str = "
    SELECT position::int - 1, quote_ident(name)
    FROM unnest($2::text[]) WITH ORDINALITY file (name, position)
    WHERE name NOT IN (
        SELECT attname FROM pg_attribute WHERE attrelid = $1::text::regclass AND attgenerated <> ''
    )
    ORDER BY position";

fn main() -> Result<(), Box<dyn Error>> {
    let [connection, table, file] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: import_table CONNECTION TABLE FILE".into());
    };
    let rows = import(&mut Client::connect(connection, NoTls)?, table, Path::new(file))?;
    println!("{rows} rows");
    Ok(())
}

/// Returns the number of rows that were committed.
pub(crate) fn import(client: &mut Client, table: &str, file: &Path) -> Result<u64, Box<dyn Error>> {
    let batches = FileReader::try_new_buffered(File::open(file)?, None)?;
    let file_schema = batches.schema();
    let names: Vec<_> = file_schema.fields().iter().map(|field| field.name()).collect();

    let mut transaction = client.transaction()?;
    if transaction.query_one("SHOW server_encoding", &[])?.get::<_, &str>(0) == "SQL_ASCII" {
        // Text from such a database need not be UTF-8.
        transaction.batch_execute("SET LOCAL client_encoding = SQL_ASCII")?;
    }
    let table: String = transaction.query_one("SELECT $1::text::regclass::text", &[&table])?.get(0);
    let (indices, names): (Vec<_>, Vec<String>) = (transaction
        .query(COLUMNS, &[&table, &names])?)
    .iter()
    .map(|row| (row.get::<_, i32>(0) as usize, row.get::<_, String>(1)))
    .unzip();
    let names = names.join(", ");

    // The writer needs the types of the table's columns, which may differ from the file's.
    let statement = transaction.prepare(&format!("SELECT {names} FROM {table}"))?;
    let columns = statement.columns().iter().zip(&indices);
    let fields = columns.map(|(column, &index)| target_field(column, file_schema.field(index)));
    let schema = Schema::new(fields.collect::<Result<Vec<_>, _>>()?);

    let list = if names.is_empty() { names } else { format!("({names})") };
    let stream = transaction.copy_in(&format!("COPY {table} {list} FROM STDIN (FORMAT binary)"))?;
    let mut writer = Writer::new(stream, Arc::new(schema))?;
    for batch in batches {
        writer.write(&batch?.project(&indices)?)?;
    }
    // The first call ends the stream. The second completes the COPY, which the driver would
    // otherwise abort.
    let rows = writer.finish()?.finish()?;
    transaction.commit()?;
    Ok(rows)
}

/// Describes a column of the table. The writer accepts raw bytes only for the type OID that they
/// came from, but a type that a user has created has another OID in each database. So if the file
/// has the type's name, that decides whether the column has the same type.
fn target_field(column: &Column, source: &Field) -> Result<Field, Box<dyn Error>> {
    let (name, sql_type) = (column.name(), column.type_());
    let type_name = format!("{}.{}", sql_type.schema(), sql_type.name());
    let recorded = |key| source.metadata().get(key);
    let oid = match recorded("postgresql.type_name").zip(recorded("postgresql.type_oid")) {
        Some((source_type, oid)) if *source_type == type_name => oid.parse()?,
        Some((source_type, oid)) if oid.parse() == Ok(sql_type.oid()) => {
            return Err(format!("column {name:?} is {type_name:?}, not {source_type:?}").into());
        }
        _ => sql_type.oid(),
    };
    Ok(copy::field(name, oid, column.type_modifier())?)
}
