//! PostgreSQL's own arithmetic, timed inside the server.

use std::cell::RefCell;

use pagesum_testkit::{Cluster, Contender, calibrated, time};
use postgres::{Client, NoTls};

use crate::workload::Operation;

pub struct Server {
    client: RefCell<Client>,
    _cluster: Cluster,
}

/// The operands as datums in memory, `$3` times over. `OFFSET 0` keeps the planner from folding.
const ROWS: &str = "(SELECT $1::text::numeric a, $2::text::numeric b, (SELECT textout($1)) digits,
    generate_series(1, $3::int) OFFSET 0) rows";

pub fn expression(operation: Operation) -> &'static str {
    match operation {
        Operation::Add => "a + b",
        Operation::Mul => "a * b",
        Operation::Div => "a / b",
        Operation::Sqrt => "sqrt(a)",
        Operation::Parse => "numeric_in(digits, 0, -1)",
        Operation::Print => "numeric_out(a)",
    }
}

impl Server {
    pub fn start() -> Self {
        let cluster = Cluster::init(18, false);
        cluster.configure(&["jit = off", "max_parallel_workers_per_gather = 0"]);
        cluster.start();
        let client = Client::connect(&cluster.connection_string(), NoTls).unwrap();
        Self { client: client.into(), _cluster: cluster }
    }

    pub fn version(&self) -> String {
        self.client.borrow_mut().query_one("SHOW server_version", &[]).unwrap().get(0)
    }

    /// The value of an expression in `a` and `b`, by which the others are checked.
    pub fn answer(&self, expression: &str, [a, b]: &[String; 2]) -> String {
        let query = format!("SELECT ({expression})::text FROM {ROWS}");
        self.client.borrow_mut().query_one(&query, &[a, b, &1]).unwrap().get(0)
    }

    /// The time of a query with the expression, less that of the same query without.
    pub fn net_seconds(&self, expression: &str, [a, b]: &[String; 2], rows: usize) -> f64 {
        let count = |expression: &str| {
            let query = format!("SELECT count({expression}) FROM {ROWS}");
            time(|| {
                let row = self.client.borrow_mut().query_one(&query, &[a, b, &(rows as i32)]);
                assert_eq!(row.unwrap().get::<_, i64>(0), rows as i64);
            })
        };
        count(expression) - count("a")
    }

    /// `batch` is enough rows that a stall in one of the two queries does not end the calibration.
    pub fn contender<'a>(
        &'a self,
        expression: &'a str,
        pair: &'a [String; 2],
        batch: usize,
    ) -> Contender<'a> {
        calibrated(batch, move |passes| self.net_seconds(expression, pair, passes * batch))
    }
}
