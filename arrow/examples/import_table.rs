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
use pagesum_arrow::copy::{self, Writer};
use postgres::{Client, NoTls};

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
    let columns = statement.columns().iter();
    let schema = copy::schema(columns.map(|it| (it.name(), it.type_().oid(), it.type_modifier())))?;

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
