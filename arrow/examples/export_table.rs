//! Reads a table or a view into Arrow, shows its schema, and saves it if a file is named.
//!
//! ```sh
//! cargo run -p pagesum-arrow --example export_table -- \
//!     'host=/tmp user=postgres' prices prices.arrow
//! ```
//!
//! The table is named as in SQL. The file has Arrow's IPC format, and `import_table` loads it.

use std::error::Error;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use arrow_ipc::writer::FileWriter;
use arrow_schema::{ArrowError, DataType, Field, Schema};
use pagesum_arrow::copy::{self, Reader};
use postgres::{Client, NoTls};

/// Builds the query. The server quotes the names. A few types, such as `aclitem`, have no binary
/// format, and a pseudo-type such as `anyarray` may hold them. A column that contains either kind
/// at any depth is selected as text.
const BUILD_QUERY: &str = "
    WITH RECURSIVE columns AS (
        SELECT * FROM pg_attribute
        WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped
    ), parts (attnum, type) AS (
        SELECT attnum, atttypid FROM columns
        UNION
        SELECT attnum, part FROM parts JOIN pg_type t ON t.oid = type, LATERAL (
            VALUES (t.typbasetype), (t.typelem)
            UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0
            UNION ALL SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid
        ) contained (part)
    ), textual AS (
        SELECT attnum FROM parts JOIN pg_type t ON t.oid = type
        WHERE t.typsend::oid = 0 OR t.typtype = 'p'
    )
    SELECT format('SELECT %s FROM %s', string_agg(
        quote_ident(attname) || CASE WHEN attnum IN (TABLE textual) THEN '::text' ELSE '' END,
        ', ' ORDER BY attnum
    ), $1::text::regclass)
    FROM columns";

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (connection, table, file) = match &arguments[..] {
        [connection, table] => (connection, table, None),
        [connection, table, file] => (connection, table, Some(Path::new(file))),
        _ => return Err("usage: export_table CONNECTION TABLE [FILE]".into()),
    };
    export(&mut Client::connect(connection, NoTls)?, table, file, &mut io::stdout())
}

pub(crate) fn export(
    client: &mut Client,
    table: &str,
    file: Option<&Path>,
    out: &mut impl Write,
) -> Result<(), Box<dyn Error>> {
    // The transaction keeps the table locked, so its columns cannot change before the COPY.
    let mut transaction = client.transaction()?;
    if transaction.query_one("SHOW server_encoding", &[])?.get::<_, &str>(0) == "SQL_ASCII" {
        // Such a database may hold any bytes as text, and would refuse to send them as UTF-8.
        transaction.batch_execute("SET LOCAL client_encoding = SQL_ASCII")?;
    }
    let query: String = transaction.query_one(BUILD_QUERY, &[&table])?.get(0);
    let statement = transaction.prepare(&query)?;
    let mut fields = Vec::new();
    for column in statement.columns() {
        let sql_type = column.type_();
        let mut field = copy::field(column.name(), sql_type.oid(), column.type_modifier())?;
        // A type that a user has created has another OID in each database, so keep its name too.
        let type_name = format!("{}.{}", sql_type.schema(), sql_type.name());
        field.metadata_mut().insert("postgresql.type_name", type_name);
        fields.push(field);
    }

    let rows = loop {
        let stream = transaction.copy_out(&format!("COPY ({query}) TO STDOUT (FORMAT binary)"))?;
        let reader = Reader::new(stream, Arc::new(Schema::new(fields.clone())))?;
        let saved = match file {
            Some(path) => save(reader, &fields, BufWriter::new(File::create(path)?)),
            None => save(reader, &fields, io::sink()),
        };
        let error = match saved {
            Ok(rows) => break rows,
            Err(error) => error,
        };
        // The column has a value that its Arrow type lacks, such as NaN or an infinite date. Start
        // again with a type that can hold every value.
        let Some(value) = copy::Error::of(&error) else { return Err(error.into()) };
        let field = &mut fields[value.column()];
        field.set_data_type(match field.data_type() {
            DataType::LargeBinary => return Err(error.into()),
            data_type if data_type.is_decimal() => DataType::Utf8,
            _ => DataType::LargeBinary,
        });
        writeln!(out, "{value}\nStarting again with that column as {}", field.data_type())?;
    };
    for field in &fields {
        writeln!(out, "{:?}: {}", field.name(), field.data_type())?;
    }
    Ok(writeln!(out, "{rows} rows")?)
}

/// Returns the number of rows.
fn save(
    reader: Reader<impl io::BufRead>,
    fields: &[Field],
    output: impl Write,
) -> Result<usize, ArrowError> {
    let mut writer = FileWriter::try_new(output, &Schema::new(fields.to_vec()))?;
    let mut rows = 0;
    for batch in reader {
        let batch = batch?;
        rows += batch.num_rows();
        writer.write(&batch)?;
    }
    writer.finish().map(|()| rows)
}
