//! The differential run against a real PostgreSQL 18.

use std::fmt::Write;

use pagesum::numeric::Numeric;
use pagesum_testkit::Cluster;
use postgres::types::private::BytesMut;
use postgres::types::{IsNull, ToSql, Type, accepts, to_sql_checked};
use postgres::{Client, NoTls};

use crate::case::{Case, abridge, from_hex};
use crate::{generate, number, ours, seeded};

pub struct Server {
    client: Client,
    _cluster: Cluster,
}

impl Server {
    pub fn start() -> Self {
        let cluster = Cluster::init(18, false);
        cluster.configure(&["log_min_messages = fatal", "jit = off"]);
        cluster.start();
        let mut client = Client::connect(&cluster.connection_string(), NoTls).unwrap();
        client.batch_execute(include_str!("answer.sql")).unwrap();
        Self { client, _cluster: cluster }
    }

    pub fn answers(&mut self, cases: &[Case]) -> Vec<String> {
        let line = |case: &Case| [vec![case.operation.clone()], case.expanded()].concat().join("|");
        let lines: Vec<_> =
            cases.iter().filter(|case| case.operation != "recv").map(line).collect();
        let query = "SELECT answer(fields[1], fields[2:])
            FROM unnest($1::text[]) line, string_to_array(line, '|') fields";
        let mut rows = self.client.query(query, &[&lines]).unwrap().into_iter();
        // Only a parameter reaches the server's function for wire bytes.
        let receive = self.client.prepare("SELECT show($1)").unwrap();
        let answer = |case: &Case| match case.operation.as_str() {
            "recv" => {
                match self.client.query_one(&receive, &[&Wire(from_hex(&case.expanded()[0]))]) {
                    Ok(row) => row.get(0),
                    Err(error) => format!("ERROR {}", error.code().unwrap().code()),
                }
            }
            _ => rows.next().unwrap().get(0),
        };
        cases.iter().map(answer).collect()
    }
}

#[derive(Debug)]
struct Wire(Vec<u8>);

impl ToSql for Wire {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Send + Sync>> {
        out.extend_from_slice(&self.0);
        Ok(IsNull::No)
    }

    accepts!(NUMERIC);
    to_sql_checked!();
}

#[test]
#[ignore = "needs PostgreSQL: run ci/numeric-tests"]
fn every_answer_is_the_servers() {
    let mut rng = seeded();
    let mut cases: Vec<_> = (0..200_000).map(|_| generate::random_case(&mut rng)).collect();
    cases.extend(generate::threshold_cases(&mut rng));
    cases.extend((0..200).map(|_| generate::long_case(&mut rng)));
    cases.extend(generate::edge_cases().into_iter().chain(generate::limit_cases()));

    let mut server = Server::start();
    let mut wrong = 0;
    for batch in cases.chunks(1000) {
        let (theirs, ours) = std::thread::scope(|scope| {
            let theirs = scope.spawn(|| server.answers(batch));
            let ours: Vec<_> = batch.iter().map(ours::answer).collect();
            (theirs.join().unwrap(), ours)
        });
        for ((case, theirs), ours) in batch.iter().zip(theirs).zip(ours) {
            if ours != theirs {
                println!("{case}\n  ours   {}\n  server {}", abridge(&ours), abridge(&theirs));
                wrong += 1;
                assert!(wrong < 20, "too many answers differ");
            }
        }
    }
    assert_eq!(wrong, 0, "answers differ");
    println!("{} answers agree", cases.len());
}

#[test]
#[ignore = "needs PostgreSQL: run ci/numeric-tests"]
fn disk_bytes_are_those_in_the_servers_pages() {
    let mut rng = seeded();
    let mut values: Vec<_> = (0..5000).map(|_| number(&generate::operand(&mut rng))).collect();
    let header_edges = ["1e-63", "1e-64", "1e255", "1e256", "-1e-16383", "1e131071", "0e-64"];
    values.extend(header_edges.map(number));
    let texts: Vec<_> = values.iter().map(Numeric::to_string).collect();

    let mut server = Server::start();
    let client = &mut server.client;
    let create = "CREATE EXTENSION pageinspect; CREATE TABLE t (n int, x numeric STORAGE PLAIN)";
    client.batch_execute(create).unwrap();
    let insert =
        "INSERT INTO t SELECT n - 1, x::numeric FROM unnest($1::text[]) WITH ORDINALITY u(x, n)";
    client.execute(insert, &[&texts]).unwrap();
    let tuples = "SELECT t_data FROM generate_series(0, pg_relation_size('t') / 8192 - 1) page,
        heap_page_items(get_raw_page('t', page))";
    let tuples = client.query(tuples, &[]).unwrap();
    assert_eq!(tuples.len(), values.len());
    for tuple in tuples {
        let (index, varlena) = tuple.get::<_, &[u8]>(0).split_first_chunk().unwrap();
        let index = u32::from_ne_bytes(*index) as usize;
        let short_header_bit = if cfg!(target_endian = "little") { 0x01 } else { 0x80 };
        let stored = &varlena[if varlena[0] & short_header_bit != 0 { 1 } else { 4 }..];
        assert_eq!(values[index].to_disk(), stored, "{}", texts[index]);
        assert_eq!(Numeric::from_disk(stored).unwrap().to_string(), texts[index]);
    }
}

/// With `PAGESUM_RECORD=1`, draws new cases and writes the file instead.
#[test]
#[ignore = "needs PostgreSQL: run ci/numeric-tests"]
fn the_recorded_answers_are_the_servers() {
    let mut server = Server::start();
    if std::env::var_os("PAGESUM_RECORD").is_none() {
        let (cases, recorded): (Vec<_>, Vec<_>) = crate::recorded::cases().unzip();
        for ((case, recorded), answer) in cases.iter().zip(recorded).zip(server.answers(&cases)) {
            assert_eq!(recorded, abridge(&answer), "{case}");
        }
        return;
    }
    let mut rng = seeded();
    let short = |case: &Case| case.to_string().len() < 110;
    let random = std::iter::repeat_with(|| generate::random_case(&mut rng));
    let mut cases: Vec<_> = random.filter(short).take(700).collect();
    cases.extend(generate::threshold_cases(&mut rng).into_iter().filter(short).step_by(17));
    cases.extend(generate::edge_cases().into_iter().step_by(41));
    cases.extend(generate::limit_cases().into_iter().filter(|case| case.operation == "parse"));
    cases.extend((0..12).map(|_| generate::long_case(&mut rng)).filter(short));
    let mut text = String::new();
    for (case, answer) in cases.iter().zip(server.answers(&cases)) {
        writeln!(text, "{case}={}", abridge(&answer)).unwrap();
    }
    std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/numeric/recorded.txt"), text)
        .unwrap();
}
