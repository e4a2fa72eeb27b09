//! PostgreSQL's own arithmetic, timed inside the server.

use std::cell::RefCell;

use pagesum_bench_figures::calibrated;
use pagesum_testkit::{Cluster, Contender, time};
use postgres::{Client, NoTls};

use crate::workload::{Operation, Workload};

pub struct Server {
    client: RefCell<Client>,
    _cluster: Cluster,
}

/// The operands as datums in memory, `$3` times over. `OFFSET 0` keeps the planner from folding.
const ROWS: &str = "(SELECT $1::text::numeric a, $2::text::numeric b, (SELECT textout($1)) digits,
    generate_series(1, $3::int) OFFSET 0) rows";

fn expression(operation: Operation) -> &'static str {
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

    /// The result for the first pair, by which the others are checked.
    pub fn answer(&self, workload: &Workload) -> String {
        let [a, b] = &workload.pairs[0];
        let query = format!("SELECT ({})::text FROM {ROWS}", expression(workload.operation));
        self.client.borrow_mut().query_one(&query, &[a, b, &1]).unwrap().get(0)
    }

    /// The time of a query with the operation, less that of the same query without.
    pub fn contender<'a>(&'a self, workload: &'a Workload) -> Contender<'a> {
        let [a, b] = &workload.pairs[0];
        let count = move |expression: &str, rows: usize| {
            let query = format!("SELECT count({expression}) FROM {ROWS}");
            time(|| {
                let row = self.client.borrow_mut().query_one(&query, &[a, b, &(rows as i32)]);
                assert_eq!(row.unwrap().get::<_, i64>(0), rows as i64);
            })
        };
        let expression = expression(workload.operation);
        // Enough rows that a stall in one of the two queries does not end the calibration.
        let batch = (1_000_000 / workload.digits.pow(2)).max(1);
        calibrated(batch, move |passes| {
            count(expression, passes * batch) - count("a", passes * batch)
        })
    }
}
