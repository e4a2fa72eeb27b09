//! The long algorithms on both sides of each threshold, judged by arithmetic that shares nothing
//! with them.

use pagesum::cpu::Kernel;
use pagesum::numeric::{Engine, Numeric};

use crate::case::expand;
use crate::generate::{integer, threshold_limbs};
use crate::thresholds::VECTOR_DIVISION_LIMBS;
use crate::{number, seeded};

/// Multiplies integers as on paper, four digits at a time.
fn product_on_paper(a: &str, b: &str) -> String {
    let groups = |text: &str| -> Vec<u64> {
        let value =
            |digits: &[u8]| digits.iter().fold(0, |sum, it| sum * 10 + u64::from(it - b'0'));
        text.as_bytes().rchunks(4).map(value).collect()
    };
    let (a, b) = (groups(a), groups(b));
    let mut columns = vec![0; a.len() + b.len() + 1];
    for (row, a) in a.iter().enumerate() {
        columns[row..].iter_mut().zip(&b).for_each(|(column, b)| *column += a * b);
    }
    for index in 1..columns.len() {
        columns[index] += columns[index - 1] / 10_000;
    }
    let text: String =
        columns.iter().rev().map(|column| format!("{:04}", column % 10_000)).collect();
    text.trim_start_matches('0').to_owned()
}

#[test]
fn products_and_quotients_hold_around_each_threshold() {
    let mut rng = seeded();
    let lengths = threshold_limbs();
    for &a_limbs in &lengths {
        for b_limbs in [a_limbs, lengths[rng.usize(..lengths.len())], 3 * a_limbs] {
            let b_len = 8 * b_limbs - rng.usize(..8);
            let random = (integer(&mut rng, 8 * a_limbs), integer(&mut rng, b_len));
            let nines = (format!("{{9*{}}}", 8 * a_limbs), format!("{{9*{b_len}}}"));
            for (a_text, b_text) in [random, nines] {
                let (a, b) = (number(&a_text), number(&b_text));
                let product = number(&product_on_paper(&expand(&a_text), &expand(&b_text)));
                for kernel in Kernel::available() {
                    let (engine, case) =
                        (Engine::new(kernel), format!("{kernel} {a_text} {b_text}"));
                    assert!(engine.mul(&a, &b).unwrap() == product, "{case}");
                    for rest in [Numeric::ZERO, &a - Numeric::ONE] {
                        let dividend = &product + &rest;
                        assert!(engine.div_trunc(&dividend, &a).unwrap() == b, "{case}");
                        assert!(engine.rem(&dividend, &a).unwrap() == rest, "{case}");
                    }
                }
            }
        }
    }
}

#[test]
fn roots_round_at_the_half() {
    let mut rng = seeded();
    for limbs in threshold_limbs() {
        // Past 16 digits, the root of an integer has scale 0.
        let text = integer(&mut rng, 16 * limbs + 1);
        let root = number(&text);
        let square = number(&product_on_paper(&expand(&text), &expand(&text)));
        // The last integer below (root + 1/2)^2, and the first above it.
        let below = &square + &root;
        let above = &below + Numeric::ONE;
        for kernel in Kernel::available() {
            let sqrt = |square| Engine::new(kernel).sqrt(square).unwrap();
            assert!(sqrt(&square) == root && sqrt(&below) == root, "{kernel} {text}");
            assert!(sqrt(&above) == &root + Numeric::ONE, "{kernel} {text}");
        }
    }
}

/// `/` rounds an estimate, and works the quotient out only next to a tie.
#[test]
fn quotients_round_at_the_half() {
    let mut rng = seeded();
    for limbs in threshold_limbs() {
        // Past 16 digits, the quotient of two integers has scale 0.
        let [quotient, half] = [24, 0].map(|more| number(&integer(&mut rng, 8 * limbs + more)));
        let divisor = &half * 2;
        let tie = &quotient * &divisor + &half;
        for kernel in Kernel::available() {
            let div = |dividend: Numeric| Engine::new(kernel).div(&dividend, &divisor).unwrap();
            assert!(div(&tie - 1) == quotient && div(&tie - &half) == quotient, "{kernel} {limbs}");
            assert!(div(tie.clone()) == &quotient + 1, "{kernel} {limbs}");
        }
    }
}

/// Limbs at the ends of their range push each estimate of a quotient word to its worst.
#[test]
fn division_holds_on_extreme_limbs() {
    let mut rng = seeded();
    for _ in 0..20_000 {
        let longest = rng.choice([3, 8, 20, 5 * VECTOR_DIVISION_LIMBS]).unwrap();
        let [quotient, divisor, rest] = [(); 3].map(|()| {
            let limbs = [0, 1, 50_000_000, 99_999_999, rng.u32(..100_000_000)];
            let (len, usual) = (rng.usize(1..=longest), rng.usize(..5));
            let mut limb = |_| limbs[if rng.u8(..4) == 0 { rng.usize(..5) } else { usual }];
            number(&(0..len).map(|index| format!("{:08}", limb(index))).collect::<String>())
        });
        if divisor <= rest {
            continue;
        }
        let rest = if rng.bool() { &divisor - rest - Numeric::ONE } else { rest };
        let (engine, dividend) = (Engine::default(), &quotient * &divisor + &rest);
        assert_eq!(engine.div_trunc(&dividend, &divisor), Ok(quotient), "{dividend} {divisor}");
        assert_eq!(engine.rem(&dividend, &divisor), Ok(rest), "{dividend} {divisor}");
    }
}
