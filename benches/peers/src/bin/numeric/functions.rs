//! exp, ln, log and power beside the server and mpdecimal, and the inputs that take longest.

use pagesum::numeric::Numeric;
use pagesum_bench_figures::random_digits;
use pagesum_testkit::{Contender, ROUNDS, factor, figure, medians, over, print_table};

use crate::mpdecimal::{self, Context, Decimal};
use crate::peers::leading_digits;
use crate::server::Server;

/// A function of the operands `a` and `b`, in SQL.
const FUNCTIONS: [&str; 5] = ["exp(a)", "ln(a)", "log10(a)", "log(a, b)", "power(a, b)"];

pub fn run() {
    let server = Server::start();
    println!("PostgreSQL {}, mpdecimal {}", server.version(), mpdecimal::version());
    let mut rows = Vec::new();
    for digits in [16, 100, 1000] {
        for function in FUNCTIONS {
            let cells = compare(function, digits, &server);
            rows.push([vec![digits.to_string(), format!("`{function}`")], cells].concat());
        }
    }
    let header =
        ["Digits", "Function", "pagesum, ns", "PostgreSQL ÷ pagesum", "mpdecimal ÷ pagesum"];
    print_table("numeric-functions", &header, &rows);

    let rows: Vec<_> =
        hard_inputs().into_iter().map(|input| compare_once(input, &server)).collect();
    let header = ["Input", "pagesum, µs", "PostgreSQL, µs"];
    print_table("numeric-functions-hard", &header, &rows);
}

fn ours(function: &str) -> fn(&[Numeric; 2]) -> Numeric {
    match function {
        "exp(a)" => |[a, _]| a.exp().unwrap(),
        "ln(a)" => |[a, _]| a.ln().unwrap(),
        "log10(a)" => |[a, _]| a.log10().unwrap(),
        "log(a, b)" => |[a, b]| b.log(a).unwrap(),
        "power(a, b)" => |[a, b]| a.power(b).unwrap(),
        "gcd(a, b)" => |[a, b]| a.gcd(b).unwrap(),
        "factorial(a::int)" => {
            |[a, _]| Numeric::factorial(a.to_integer(Default::default()).unwrap()).unwrap()
        }
        _ => unreachable!("{function}"),
    }
}

/// Our time, and each peer's as a multiple of it, for operands from 1.1 to 2 with so many places.
fn compare(function: &'static str, digits: usize, server: &Server) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(digits as u64);
    let mut operand = || format!("1.{}", random_digits(&mut rng, digits));
    let pairs: Vec<_> = (0..(4096 / digits)).map(|_| [operand(), operand()]).collect();
    let expected = server.answer(function, &pairs[0]);

    let values: Vec<_> =
        pairs.iter().map(|pair| pair.each_ref().map(|it| it.parse().unwrap())).collect();
    assert!(ours(function)(&values[0]).to_string() == expected, "pagesum differs from the server");

    // It gets the significant digits of the server's result.
    let context = Context::new(expected.replace('.', "").trim_start_matches('0').len());
    let theirs = move |[result, spare]: &mut [Decimal; 2], [a, b]: &[Decimal; 2]| match function {
        "exp(a)" => result.set_exp(a, &context),
        "ln(a)" => result.set_ln(a, &context),
        "log10(a)" => result.set_log10(a, &context),
        "power(a, b)" => result.set_power(a, b, &context),
        _ => {
            result.set_ln(b, &context);
            spare.set_ln(a, &context);
            result.divide(spare, &context);
        }
    };
    let decimals: Vec<_> =
        pairs.iter().map(|pair| pair.each_ref().map(|it| Decimal::parse(it))).collect();
    let mut results = ["0"; 2].map(Decimal::parse);
    theirs(&mut results, &decimals[0]);
    let difference = leading_digits(&results[0].print()) / leading_digits(&expected) - 1.0;
    assert!(difference.abs() < 1e-12, "mpdecimal differs from the server");

    let mut contenders = [
        over(values, ours(function)),
        server.contender(function, &pairs[0], (20_000 / digits.pow(2)).max(1)),
        over(decimals, move |pair| theirs(&mut results, pair)),
    ];
    let times = medians(ROUNDS, &mut contenders);
    let ratios = times[1..].iter().map(|time| factor(time / times[0]));
    [figure(times[0])].into_iter().chain(ratios).collect()
}

/// A description, a function and its operands.
type Input = (&'static str, &'static str, [String; 2]);

/// `e^(1 + 5e-1001)`, by its series, to nearly all the places that the format has.
fn power_of_e_at_a_tie() -> String {
    let x = Numeric::ONE + "5e-1001".parse::<Numeric>().unwrap();
    let step = |sum: Numeric, k: i32| {
        Numeric::ONE + (sum * &x).div_round(&k.into(), 16_383, Default::default()).unwrap()
    };
    (1..5100).rev().fold(Numeric::ONE, step).to_string()
}

fn hard_inputs() -> Vec<Input> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut random = |len| random_digits(&mut rng, len);
    let next_to_one = format!("1.{}1", "0".repeat(16_382));
    let above_a_quarter = format!("0.25{}1", "0".repeat(16_380));
    let power_of_two = |n: i32| Numeric::from(2).power(&n.into()).unwrap().trunc(0);
    let (base, beside_power) = (power_of_two(1 << 17), power_of_two((1 << 17) + 1) + Numeric::ONE);
    let inputs: [(_, _, &str, &str); 20] = [
        ("exp(1e-1000)", "exp(a)", "1e-1000", "0"),
        ("exp(5e-1001), next to a tie", "exp(a)", "5e-1001", "0"),
        ("exp(5999.…), 16,383 places", "exp(a)", &format!("5999.{}", random(16_383)), "0"),
        ("ln(1 + 1e-16383)", "ln(a)", &next_to_one, "0"),
        ("ln of 131,072 digits", "ln(a)", &random(131_072), "0"),
        ("ln of 147,455 digits", "ln(a)", &format!("{}.{}", random(131_072), random(16_383)), "0"),
        ("log(1 + 1e-16383, 2)", "log(a, b)", &next_to_one, "2"),
        ("power(1 + 1e-16383, 1e16383)", "power(a, b)", &next_to_one, "1e16383"),
        ("power(1e131071, 0.01)", "power(a, b)", "1e131071", "0.01"),
        (
            "power(0.25, 500.5) at scale 1000, a tie",
            "power(a, b)",
            &format!("0.25{}", "0".repeat(998)),
            "500.5",
        ),
        ("ln(e^(1 + 5e-1001)), 16,383 places, next to a tie", "ln(a)", &power_of_e_at_a_tie(), "0"),
        ("power(0.25 + 1e-16383, 500.5), next to a tie", "power(a, b)", &above_a_quarter, "500.5"),
        (
            "log(2^131072, 2^131073), a tie",
            "log(a, b)",
            &base.to_string(),
            &power_of_two((1 << 17) + 1).to_string(),
        ),
        (
            "log(2^131072, 2^131073 + 1), next to a tie",
            "log(a, b)",
            &base.to_string(),
            &beside_power.to_string(),
        ),
        ("power(10, 131071)", "power(a, b)", "10", "131071"),
        ("power(3, 274000)", "power(a, b)", "3", "274000"),
        ("power(0.3, -250000)", "power(a, b)", "0.3", "-250000"),
        ("power(1.0001, 2147483647)", "power(a, b)", "1.0001", "2147483647"),
        ("gcd of 20,000 digits", "gcd(a, b)", &random(20_000), &random(20_000)),
        ("factorial(32177)", "factorial(a::int)", "32177", "0"),
    ];
    let owned =
        |(name, function, a, b): (_, _, &str, &str)| (name, function, [a, b].map(String::from));
    inputs.into_iter().map(owned).collect()
}

/// Both times. Some of these take the server seconds, so there are few rounds.
fn compare_once((name, function, pair): Input, server: &Server) -> Vec<String> {
    let values = pair.each_ref().map(|text| text.parse().unwrap());
    let rows = (0.02 / server.net_seconds(function, &pair, 1).max(1e-5)).ceil() as usize;
    let mut contenders: [Contender<'_>; 2] = [
        over(vec![values], ours(function)),
        Box::new(|| server.net_seconds(function, &pair, rows) * 1e9 / rows as f64),
    ];
    let times = medians(3, &mut contenders);
    [name.to_owned()].into_iter().chain(times.iter().map(|time| figure(time / 1e3))).collect()
}
