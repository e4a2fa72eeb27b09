//! `NumRange` against the `numrange` of a real PostgreSQL 18, on seeded texts, bytes and bounds.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::ops::Bound::{self, Excluded, Included, Unbounded};

use fastrand::Rng;
use pagesum::numeric::{Error, NumRange, Numeric, numeric};
use pagesum_testkit::Cluster;
use postgres::types::private::BytesMut;
use postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

type BoxedError = Box<dyn std::error::Error + Send + Sync>;

/// A range's text and binary form, or the SQLSTATE of its refusal.
type Outcome = Result<(String, Bytes), String>;

/// A `numrange` in binary, which need not be valid.
#[derive(Debug, PartialEq)]
struct Bytes(Vec<u8>);

impl ToSql for Bytes {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, BoxedError> {
        out.extend(&self.0);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl FromSql<'_> for Bytes {
    fn from_sql(_: &Type, bytes: &[u8]) -> Result<Self, BoxedError> {
        Ok(Self(bytes.to_vec()))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

fn wire(range: &NumRange) -> Bytes {
    let mut bytes = BytesMut::new();
    range.to_sql(&Type::NUM_RANGE, &mut bytes).unwrap();
    Bytes(bytes.to_vec())
}

fn ours(range: Result<NumRange, Error>) -> Outcome {
    let range = range.map_err(|error| error.sqlstate())?;
    assert_eq!(matches!(range, NumRange::Empty), range.to_string() == "empty");
    Ok((range.to_string(), wire(&range)))
}

struct Server {
    client: postgres::Client,
    /// The SQLSTATEs so far, and "empty" or "range" for a success.
    seen: BTreeSet<String>,
    _cluster: Cluster,
}

impl Server {
    fn start() -> Self {
        let cluster = Cluster::init(18, false);
        cluster.start();
        let client = postgres::Client::connect(&cluster.connection_string(), postgres::NoTls);
        Self { client: client.unwrap(), seen: BTreeSet::new(), _cluster: cluster }
    }

    fn evaluate(&mut self, range: &str, parameters: &[(&(dyn ToSql + Sync), Type)]) -> Outcome {
        let query = format!("SELECT r::text, r FROM (SELECT {range} AS r) AS given");
        let outcome: Outcome = match self.client.query_typed(&query, parameters) {
            Ok(rows) => Ok((rows[0].get(0), rows[0].get(1))),
            Err(error) => Err(error.code().expect("the server's error").code().to_owned()),
        };
        self.seen.insert(match &outcome {
            Ok((text, _)) => if text == "empty" { "empty" } else { "range" }.to_owned(),
            Err(sqlstate) => sqlstate.clone(),
        });
        outcome
    }

    /// Checks that the generator reached every kind of outcome, and forgets them.
    fn assert_seen(&mut self, expected: &[&str]) {
        assert_eq!(Vec::from_iter(std::mem::take(&mut self.seen)), expected);
    }
}

const NUMBERS: [&str; 14] = [
    "1",
    "1.0",
    "1.00",
    "5",
    "-2.5",
    "0",
    "-0.0",
    "1e40",
    "0x10",
    "1_0",
    "NaN",
    "nan",
    "inf",
    "-Infinity",
];

fn number(rng: &mut Rng) -> Numeric {
    rng.choice(NUMBERS).unwrap().parse().unwrap()
}

fn bound(rng: &mut Rng) -> Bound<Numeric> {
    let value = number(rng);
    match rng.u8(..5) {
        0 => Unbounded,
        1 | 2 => Included(value),
        _ => Excluded(value),
    }
}

fn text(rng: &mut Rng) -> String {
    let bound = |rng: &mut Rng| {
        let number = rng.choice(NUMBERS).unwrap();
        let (head, tail) = number.split_at(rng.usize(..number.len()));
        match rng.u8(..16) {
            0 | 1 => String::new(),
            2 | 3 => format!("\"{number}\""),
            4 => format!("{head}\"{tail}\""),
            5 => format!("\"{head}\"\"{tail}\""),
            6 => format!("{head}\"\"{tail}"),
            7 => format!("{head}\\{tail}"),
            8 => format!(" \" {number}\"\t"),
            9 => "1e999999".to_owned(),
            _ => number.to_owned(),
        }
    };
    let mut text = match rng.u8(..12) {
        0 => rng.choice(["empty", "EMPTY", "eMpTy"]).unwrap().to_owned(),
        _ => {
            let (open, close) = (rng.choice(['[', '(']).unwrap(), rng.choice([']', ')']).unwrap());
            format!("{open}{},{}{close}", bound(rng), bound(rng))
        }
    };
    for _ in 0..rng.choice([0, 0, 0, 1, 1, 2]).unwrap() {
        let places: Vec<_> = text.char_indices().map(|(at, _)| at).collect();
        let inside = rng.choice(places).unwrap_or(0);
        let noise = rng.choice(Vec::from_iter(" \t\n\r\x0B\x0C\u{85}\u{A0}\"\\,[]()é".chars()));
        match rng.u8(..4) {
            0 => text.insert(0, noise.unwrap()),
            1 => text.push(noise.unwrap()),
            2 => text.insert(inside, noise.unwrap()),
            _ => _ = text.remove(inside),
        }
    }
    text
}

fn bytes(rng: &mut Rng) -> Bytes {
    let mut bytes = wire(&NumRange::Bounds(bound(rng), bound(rng))).0;
    let at = rng.usize(..bytes.len());
    match rng.u8(..10) {
        0 => bytes[0] = rng.u8(..),
        1 => bytes[0] ^= 1 << rng.u8(..8),
        2 => bytes.truncate(at),
        3 => bytes.push(0),
        4 => bytes[at] ^= 1 << rng.u8(..8),
        5 => bytes[at] = 0,
        // A first bound that is followed by a spare byte, within its length.
        6 if bytes.len() > 1 => {
            bytes.insert(5 + usize::from(bytes[4]), 7);
            bytes[4] += 1;
        }
        7 if bytes.len() > 1 => {
            bytes = vec![rng.u8(..4) << 1];
            for value in [number(rng).to_wire(), number(rng).to_wire()] {
                bytes.extend((value.len() as u32).to_be_bytes().into_iter().chain(value));
            }
        }
        _ => {}
    }
    Bytes(bytes)
}

fn check_text(server: &mut Server, rng: &mut Rng) {
    let reported = ["[5,1)", "[1,1)", "[\"1\",2)", ""].map(str::to_owned);
    for text in reported.into_iter().chain((0..4000).map(|_| text(rng))) {
        let theirs = server.evaluate("$1::numrange", &[(&text, Type::TEXT)]);
        assert_eq!(ours(text.parse()), theirs, "{text:?}");
    }
    server.assert_seen(&["22000", "22003", "22P02", "empty", "range"]);
}

fn check_wire(server: &mut Server, rng: &mut Rng) {
    for bytes in (0..3000).map(|_| bytes(rng)) {
        let theirs = server.evaluate("$1", &[(&bytes, Type::NUM_RANGE)]);
        let range = NumRange::from_sql(&Type::NUM_RANGE, &bytes.0);
        assert_eq!(ours(range.map_err(|error| *error.downcast().unwrap())), theirs, "{bytes:?}");
    }
    server.assert_seen(&["08P01", "22000", "22P03", "empty", "range"]);
}

fn check_constructor(server: &mut Server, rng: &mut Rng) {
    let argument = |bound: &Bound<Numeric>, [included, excluded]: [char; 2]| match bound {
        Included(value) => (Some(value.clone()), included),
        Excluded(value) => (Some(value.clone()), excluded),
        Unbounded => (None, included),
    };
    for bounds in (0..1000).map(|_| (bound(rng), bound(rng))) {
        let ((lower, open), (upper, close)) =
            (argument(&bounds.0, ['[', '(']), argument(&bounds.1, [']', ')']));
        let theirs = server.evaluate(
            &format!("numrange($1, $2, '{open}{close}')"),
            &[(&lower, Type::NUMERIC), (&upper, Type::NUMERIC)],
        );
        assert_eq!(ours(NumRange::try_new(bounds.clone())), theirs, "{bounds:?}");
    }
    server.assert_seen(&["22000", "empty", "range"]);
}

/// The ranges are written as the variant, so the empty ones among them are not `NumRange::Empty`.
fn check_equality_and_containment(server: &mut Server, rng: &mut Rng) {
    let ranges: Vec<_> = (0..250)
        .map(|_| (bound(rng), bound(rng)))
        .filter(|bounds| NumRange::try_new(bounds.clone()).is_ok())
        .map(|(lower, upper)| NumRange::Bounds(lower, upper))
        .chain([NumRange::Empty, NumRange::Bounds(Included(numeric!(1)), Excluded(numeric!(1.0)))])
        .collect();
    let values = NUMBERS.map(|text| text.parse::<Numeric>().unwrap());
    let query = "SELECT r::text, ARRAY(SELECT r = unnest($1::numrange[])),
        ARRAY(SELECT r @> unnest($2::numeric[])) FROM unnest($1::numrange[]) AS r";
    let rows = server.client.query(query, &[&ranges, &&values[..]]).unwrap();
    assert_eq!(rows.len(), ranges.len());
    let hasher = RandomState::new();
    for (range, row) in ranges.iter().zip(rows) {
        let equal: Vec<_> = ranges.iter().map(|other| range == other).collect();
        let contained: Vec<_> = values.iter().map(|value| range.contains(value)).collect();
        assert_eq!((range.to_string(), equal, contained), (row.get(0), row.get(1), row.get(2)));
        for same in ranges.iter().filter(|other| range == *other) {
            assert_eq!(hasher.hash_one(range), hasher.hash_one(same));
        }
    }
}

#[test]
fn ranges_behave_as_in_the_server() {
    let seed = std::env::var("PAGESUM_SEED").map_or(1, |seed| seed.parse().expect("PAGESUM_SEED"));
    println!("PAGESUM_SEED={seed}");
    let (mut server, mut rng) = (Server::start(), Rng::with_seed(seed));
    for check in [check_text, check_wire, check_constructor, check_equality_and_containment] {
        check(&mut server, &mut rng);
    }
}

#[test]
fn new_keeps_reversed_bounds_for_the_server_to_refuse() {
    assert_eq!(NumRange::new(numeric!(5)..numeric!(1)).to_string(), "[5,1)");
    assert!(matches!(NumRange::new(numeric!(1)..numeric!(1.0)), NumRange::Empty));
}
