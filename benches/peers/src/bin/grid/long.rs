//! Integers of 100 digits, beside GMP. GMP reuses its result, and we allocate ours.

use std::hint::black_box;

use fastrand::Rng;
use pagesum::numeric::Numeric;
use pagesum_testkit::grid::{Style, text};

use crate::cell::{Family, Grid};
use crate::gmp::{self, Integer};

type Peer = fn(&mut Integer, &Integer, &Integer);
type Ours = fn(&Numeric, &Numeric) -> Numeric;

pub fn measure(grid: &mut Grid, rng: &mut Rng) {
    eprintln!("GMP {}", gmp::version());
    // A quotient and a root have 100 digits too.
    let works: [(&str, u32, f64, Peer, Ours); 4] = [
        ("Add", 100, 0.4, |out, a, b| gmp::add(out, a, b), |a, b| a + b),
        ("Mul", 100, 0.6, |out, a, b| gmp::mul(out, a, b), |a, b| a * b),
        ("Div", 200, 0.7, |out, a, b| gmp::div(out, a, b), |a, b| a / b),
        ("Sqrt", 200, 0.5, |out, a, _| gmp::sqrt(out, a), |a, _| a.sqrt().unwrap()),
    ];
    for (name, digits, target, peer, ours) in works {
        let texts: Vec<_> = (0..64)
            .map(|_| {
                [digits, 100].map(|digits| text(rng, digits, 0, Style::Plain).replace('-', ""))
            })
            .collect();
        let Some(mut race) = grid.race(Family::Long, format!("Long: {name}, 100 digits")) else {
            continue;
        };
        let integers: Vec<_> =
            texts.iter().map(|pair| pair.each_ref().map(|it| Integer::parse(it))).collect();
        let numerics: Vec<[Numeric; 2]> =
            texts.iter().map(|pair| pair.each_ref().map(|it| it.parse().unwrap())).collect();
        let mut result = Integer::parse("0");
        for ([a, b], [x, y]) in integers.iter().zip(&numerics) {
            peer(&mut result, a, b);
            // GMP rounds toward zero.
            race.check(
                (ours(x, y) - result.print().parse::<Numeric>().unwrap()).abs()
                    <= Numeric::from(digits / 200),
            );
        }
        race.target = target;
        race.run(
            texts.len(),
            || integers.iter().for_each(|[a, b]| peer(&mut result, a, b)),
            || numerics.iter().for_each(|[a, b]| _ = black_box(&ours(a, b))),
        );
    }
}
