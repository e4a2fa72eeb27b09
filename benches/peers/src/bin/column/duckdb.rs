//! DuckDB on one thread, on the same values, in the narrowest types that hold its results.
//!
//! A query costs more than a batch does, so its table has many batches, and each figure includes
//! the scan of that table.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use pagesum_testkit::{
    Contender, ROUNDS, factor, figure, medians, over, print_table, quick, tools_dir,
};

use crate::batch::{ROWS, SHORT};
use crate::beside_arrow;
use crate::limits::Data;

/// Each column is counted, so that no result leaves the engine.
const QUERIES: [(&str, &str); 8] = [
    ("parse", "count(text::decimal(14, 2))"),
    ("print", "count(a::varchar)"),
    ("rescale down", "count(fine::decimal(14, 2))"),
    ("to f64", "count(a::double)"),
    ("add", "count(a + b)"),
    ("mul", "count(a::decimal(19, 2) * b)"),
    ("rem", "count(a % b)"),
    ("sum", "sum(a)"),
];

struct DuckDb {
    statements: ChildStdin,
    seconds: Lines<BufReader<ChildStdout>>,
}

impl DuckDb {
    #[expect(clippy::zombie_processes, reason = "it ends with its input")]
    fn start() -> Self {
        let child = Command::new("python3")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/time_duckdb.py"))
            .env("PYTHONPATH", tools_dir().join("duckdb"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("python3 starts");
        let seconds = BufReader::new(child.stdout.unwrap()).lines();
        Self { statements: child.stdin.unwrap(), seconds }
    }

    /// Returns the seconds.
    fn run(&mut self, statement: &str) -> f64 {
        writeln!(self.statements, "{statement}").unwrap();
        let line = self.seconds.next().expect("DuckDB answers after `ci/install bench`");
        line.unwrap().parse().unwrap()
    }
}

fn list(seed: u64, scale: i8) -> String {
    let texts = arrow_cast::cast(&SHORT.array(seed, scale), &arrow_schema::DataType::Utf8).unwrap();
    let texts = arrow_array::cast::as_string_array(&texts).iter().flatten();
    format!("unnest(string_split('{}', ' '))", texts.collect::<Vec<_>>().join(" "))
}

pub fn measure() {
    let (mut duckdb, batches) = (DuckDb::start(), if quick() { 1 } else { 256 });
    let (a, b, fine) = (list(1, 2), list(2, 2), list(1, 6));
    duckdb.run(&format!(
        "create table t as select text, text::decimal(14, 2) a, b::decimal(14, 2) b, \
         fine::decimal(14, 6) fine from (select {a} as text, {b} b, {fine} fine), \
         range({batches}) copies(copy) order by copy"
    ));
    // Or it would count the rows, and leave out the work.
    duckdb.run("pragma disable_optimizer");
    let duckdb = RefCell::new(duckdb);
    let rows = QUERIES.map(|(work, selected)| {
        let query = format!("select {selected} from t");
        let theirs: Contender<'_> =
            Box::new(|| duckdb.borrow_mut().run(&query) * 1e9 / batches as f64);
        let ours = if work == "sum" {
            over(vec![Data::new(SHORT, 1)], Data::sum)
        } else {
            let [_, ours] = beside_arrow::contenders(work, SHORT);
            ours
        };
        let times = medians(ROUNDS, &mut [theirs, ours]);
        let [theirs, ours] = [times[0], times[1]].map(|time| figure(time / ROWS as f64));
        let ratio = factor(times[0] / times[1]);
        vec![work.to_owned(), format!("`{selected}`"), theirs, ours, ratio]
    });
    let header = ["Work", "DuckDB's query", "DuckDB, ns", "pagesum, ns", "Ratio"];
    print_table("column-duckdb", &header, &rows);
}
