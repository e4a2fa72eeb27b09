//! Products, quotients and sums of long values.

use pagesum::numeric::{Accumulator, Engine, Numeric};

use crate::workloads::{Choice, Prepared, Reach, Workload, noise};

/// Whole vectors at every width, so that no scalar tail hides the loop.
const ROW_DIGITS: usize = 1024;
const PRIME: u64 = 4_294_967_291;

/// `multiply` is of 1,000 digits, by IFMA where there is any. `fft-4000` is a product too.
pub const WORKLOADS: &[Workload] = &[
    Workload { traced_as: Some("ifma"), ..timed("multiply", multiply::<1000>) },
    Workload { traced_as: Some("numeric"), ..timed("sum", sum) },
    Workload { traced_as: Some("numeric"), ..timed("divide-1000", divide::<1000>) },
    Workload {
        traced_as: Some("fft"),
        reach: Reach::CAndPlainLoops,
        ..timed("fft-4000", multiply::<4000>)
    },
    Workload { reach: Reach::NoKernel, ..timed("add-100", add::<100>) },
    Workload { reach: Reach::NoKernel, ..timed("add-10000", add::<10_000>) },
    Workload { reach: Reach::NoKernel, ..timed("multiply-18", multiply::<18>) },
    timed("multiply-100", multiply::<100>),
    timed("multiply-10000", multiply::<10_000>),
    Workload { reach: Reach::NoKernel, ..timed("divide-18", divide::<18>) },
    Workload { reach: Reach::NoKernel, ..timed("divide-100", divide::<100>) },
    timed("divide-10000", divide::<10_000>),
];

const fn timed(name: &'static str, prepare: fn(Choice) -> Prepared) -> Workload {
    Workload {
        name,
        traced_as: None,
        units: 1,
        unit_bytes: None,
        reach: Reach::EachKernel,
        prepare,
    }
}

fn number(seed: u64, digits: usize) -> Numeric {
    let random = noise(seed).map(|word| char::from(b'0' + (word % 10) as u8));
    ['7'].into_iter().chain(random).take(digits).collect::<String>().parse().unwrap()
}

/// Of a whole number, from its text.
fn residue(value: &Numeric) -> u64 {
    value.to_string().bytes().fold(0, |rest, digit| (rest * 10 + u64::from(digit - b'0')) % PRIME)
}

fn add<const DIGITS: usize>(_: Choice) -> Prepared {
    Prepared::new(
        (number(2, DIGITS), number(3, DIGITS)),
        |(a, b)| a.try_add(b).unwrap(),
        |(a, b), sum| residue(&sum) == (residue(a) + residue(b)) % PRIME,
    )
}

fn multiply<const DIGITS: usize>(Choice(kernel): Choice) -> Prepared {
    let engine = kernel.map(Engine::new);
    Prepared::new(
        (number(2, DIGITS), number(3, DIGITS)),
        move |(a, b)| {
            engine.as_ref().map_or_else(|| a.try_mul(b), |engine| engine.mul(a, b)).unwrap()
        },
        |(a, b), product| residue(&product) == residue(a) * residue(b) % PRIME,
    )
}

fn divide<const DIGITS: usize>(Choice(kernel): Choice) -> Prepared {
    let engine = kernel.map(Engine::new);
    let (quotient, divisor) = (number(2, DIGITS), number(3, DIGITS));
    Prepared::new(
        (&quotient * &divisor, divisor),
        move |(a, b)| {
            engine.as_ref().map_or_else(|| a.try_div(b), |engine| engine.div(a, b)).unwrap()
        },
        move |_, answer| answer == quotient,
    )
}

fn sum(Choice(kernel): Choice) -> Prepared {
    let row = number(4, ROW_DIGITS);
    let wire = row.to_wire();
    Prepared::new(
        kernel.map_or_else(Accumulator::new, Accumulator::with_kernel),
        move |accumulator| accumulator.add_wire(&wire).unwrap(),
        move |accumulator, ()| {
            let total = accumulator.sum().unwrap().unwrap();
            residue(&total) == accumulator.count() % PRIME * residue(&row) % PRIME
        },
    )
}
