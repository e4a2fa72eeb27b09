//! Sums a NUMERIC column on the client, as the rows arrive, and checks the result with the server.
//!
//! ```text
//! $ cargo run --features postgres-types --example sum_column -- \
//!       'host=/run/postgresql user=postgres' 'SELECT amount FROM payments'
//! ```

use std::error::Error;

use pagesum::numeric::{Accumulator, Numeric};
use postgres::fallible_iterator::FallibleIterator;
use postgres::{Client, IsolationLevel, NoTls};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, connection, query] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: sum_column CONNECTION QUERY".into());
    };
    let mut client = Client::connect(connection, NoTls)?;
    let transaction = client.build_transaction().read_only(true);
    let mut snapshot = transaction.isolation_level(IsolationLevel::RepeatableRead).start()?;

    let mut column = Accumulator::new();
    snapshot.query_raw(query, None::<i32>)?.for_each(|row| {
        // As in SQL, NULL does not count.
        column.extend(row.try_get::<_, Option<Numeric>>(0)?);
        Ok(())
    })?;
    let show = |value: Option<Numeric>| value.map_or("NULL".to_owned(), |value| value.to_string());
    println!("count {}\nsum {}\navg {}", column.count(), show(column.sum()?), show(column.avg()?));

    let theirs = snapshot.query_one(&format!("SELECT sum(x) FROM ({query}) AS rows (x)"), &[])?;
    println!("the server's sum {}", show(theirs.try_get(0)?));
    Ok(())
}
