//! Each operation at each size, beside every peer that can do it.

use std::fmt::{Debug, Display};
use std::ops::{Add, Div, Mul};
use std::str::FromStr;

use bigdecimal::{BigDecimal, Context};
use dashu::float::DBig;
use pagesum::numeric::Numeric;
use pagesum_testkit::{Contender, ROUNDS, factor, figure, medians, over, print_table};
use rust_decimal::{Decimal, MathematicalOps};

use crate::gmp::{self, Integer};
use crate::server::{self, Server};
use crate::workload::{OPERATIONS, Operation, SHORT, Workload};

/// A contender, and its result for the first pair.
type Entry<'a> = (Contender<'a>, String);

pub fn run() {
    let server = Server::start();
    println!("PostgreSQL {}, GMP {}", server.version(), gmp::version());
    let mut rows = Vec::new();
    for digits in [SHORT, 100, 1000, 3000, 10_000, 60_000] {
        for (operation, name) in OPERATIONS {
            let cells = compare(&Workload::new(operation, digits), &server);
            rows.push([vec![digits.to_string(), name.to_owned()], cells].concat());
        }
    }
    let peers = ["PostgreSQL", "rust_decimal", "bigdecimal", "dashu", "GMP"];
    let ours = ["Digits", "Operation", "pagesum, ns"].map(String::from);
    let header = [&ours[..], &peers.map(|peer| format!("{peer} ÷ pagesum"))].concat();
    print_table("numeric-peers", &header, &rows);
}

/// Our time, and each peer's as a multiple of it.
fn compare(workload: &Workload, server: &Server) -> Vec<String> {
    let (expression, first) = (server::expression(workload.operation), &workload.pairs[0]);
    let expected = server.answer(expression, first);
    let batch = (1_000_000 / workload.digits.pow(2)).max(1);
    let short = workload.digits == SHORT;
    // The peers with a precision get that of the server's result.
    let precision = expected.replace('.', "").trim_start_matches('0').len().max(workload.digits);
    let context = Context::default().with_prec(precision).unwrap();
    let to_precision = move |value: DBig| value.with_precision(precision).value();

    let ours = match workload.operation {
        // What `a.to_string()` calls where the type is known.
        Operation::Print => {
            entry(workload.parsed(|it| it.parse().unwrap()), |[a, _]| Numeric::to_string(a))
        }
        _ => decimal(workload, |it: Numeric| it, |a| a.sqrt().unwrap()),
    };
    assert!(ours.1 == expected, "pagesum differs from the server");
    let entries = [
        Some(ours),
        Some((server.contender(expression, first, batch), expected.clone())),
        short.then(|| decimal(workload, |it: Decimal| it, |a| a.sqrt().unwrap())),
        Some(decimal(
            workload,
            |it: BigDecimal| it,
            move |a| a.sqrt_with_context(&context).unwrap(),
        )),
        Some(decimal(workload, to_precision, |a| a.sqrt())),
        (!short).then(|| binary(workload)),
    ];
    let present = entries.each_ref().map(Option::is_some);
    let (mut contenders, results): (Vec<_>, Vec<_>) = entries.into_iter().flatten().unzip();
    for (index, result) in results.iter().enumerate() {
        let difference = leading_digits(result) / leading_digits(&expected) - 1.0;
        assert!(difference.abs() < 1e-12, "contender {index} gives {result}, not {expected}");
    }

    let mut times = medians(ROUNDS, &mut contenders).into_iter();
    let ours = times.next().unwrap();
    let ratio = |&present: &bool| match present {
        true => factor(times.next().unwrap() / ours),
        false => String::new(),
    };
    [figure(ours)].into_iter().chain(present[1..].iter().map(ratio)).collect()
}

/// The peers round differently and keep other scales, so only these are compared.
pub fn leading_digits(text: &str) -> f64 {
    let digits = text.chars().filter(|&it| it != '.').skip_while(|&it| it == '0');
    let digits: String = digits.take_while(char::is_ascii_digit).take(17).collect();
    format!("0.{digits}").parse().unwrap()
}

fn entry<'a, I: 'a, R: Display>(inputs: Vec<I>, operation: impl Fn(&I) -> R + 'a) -> Entry<'a> {
    let result = operation(&inputs[0]).to_string();
    (over(inputs, operation), result)
}

fn decimal<'a, T>(
    workload: &Workload,
    prepare: impl Fn(T) -> T,
    sqrt: impl Fn(&T) -> T + 'a,
) -> Entry<'a>
where
    T: FromStr<Err: Debug> + Display + 'a,
    for<'r> &'r T: Add<&'r T, Output = T> + Mul<&'r T, Output = T> + Div<&'r T, Output = T>,
{
    let pairs = workload.parsed(|text| prepare(text.parse().unwrap()));
    match workload.operation {
        Operation::Add => entry(pairs, |[a, b]| a + b),
        Operation::Mul => entry(pairs, |[a, b]| a * b),
        Operation::Div => entry(pairs, |[a, b]| a / b),
        Operation::Sqrt => entry(pairs, move |[a, _]| sqrt(a)),
        Operation::Parse => entry(workload.pairs.clone(), |[a, _]| a.parse::<T>().unwrap()),
        Operation::Print => entry(pairs, |[a, _]| a.to_string()),
    }
}

fn binary(workload: &Workload) -> Entry<'static> {
    let pairs = workload.parsed(Integer::parse);
    let operation: fn(&mut Integer, &Integer, &Integer) = match workload.operation {
        Operation::Add => |result, a, b| gmp::add(result, a, b),
        Operation::Mul => |result, a, b| gmp::mul(result, a, b),
        Operation::Div => |result, a, b| gmp::div(result, a, b),
        Operation::Sqrt => |result, a, _| gmp::sqrt(result, a),
        Operation::Print => return entry(pairs, |[a, _]| a.print()),
        Operation::Parse => {
            let contender = over(workload.pairs.clone(), |[a, _]| Integer::parse(a));
            return (contender, pairs[0][0].print());
        }
    };
    let mut result = Integer::parse("0");
    operation(&mut result, &pairs[0][0], &pairs[0][1]);
    let first = result.print();
    (over(pairs, move |[a, b]| operation(&mut result, a, b)), first)
}
