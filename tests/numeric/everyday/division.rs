//! `div_round`, against exact integers.

use pagesum::numeric::Rounding::{self, *};
use pagesum::numeric::{Error, Numeric};

use crate::{generate, number, seeded};

const MODES: [Rounding; 7] =
    [HalfAwayFromZero, HalfEven, TowardZero, AwayFromZero, Floor, Ceiling, Exact];

/// Whether the magnitude goes up, given twice the remainder against the divisor.
fn goes_up(mode: Rounding, against_half: std::cmp::Ordering, odd: bool, negative: bool) -> bool {
    match mode {
        HalfAwayFromZero => against_half.is_ge(),
        HalfEven => against_half.is_gt() || against_half.is_eq() && odd,
        AwayFromZero => true,
        Floor => negative,
        Ceiling => !negative,
        _ => false,
    }
}

fn shown(result: Result<Numeric, Error>) -> Result<String, Error> {
    result.map(|value| value.to_string())
}

#[test]
fn short_quotients_agree_with_machine_integers() {
    let mut rng = seeded();
    for _ in 0..4000 {
        let limit = 10_i128.pow(rng.u32(1..=10));
        let a = rng.i128(-limit..limit);
        let b = if rng.bool() { rng.i128(1..limit) } else { 1 << rng.u32(..5) };
        let b = if rng.bool() { b } else { -b };
        // The quotient, in units of its last place, is a * 10^shift / b.
        let (a_scale, b_scale, shift) = (rng.i32(-20..40), rng.i32(-20..40), rng.i32(-12..=20));
        let places = shift + a_scale - b_scale;
        let dividend = a.abs() * 10_i128.pow(shift.max(0) as u32);
        let divisor = b.abs() * 10_i128.pow((-shift).max(0) as u32);
        let (units, rest, negative) = (dividend / divisor, dividend % divisor, a * b < 0);
        let (a, b) = (number(&format!("{a}e{}", -a_scale)), number(&format!("{b}e{}", -b_scale)));
        for mode in MODES {
            let up = rest != 0 && goes_up(mode, (2 * rest).cmp(&divisor), units % 2 == 1, negative);
            let units = (units + i128::from(up)) * if negative { -1 } else { 1 };
            let expected = match mode {
                Exact if rest != 0 => Err(Error::Inexact),
                _ => format!("{units}e{}", -places).parse(),
            };
            let found = a.div_round(&b, places, mode);
            assert_eq!(shown(found), shown(expected), "{a} / {b}, {places} {mode:?}");
        }
    }
}

/// The dividend is built from the quotient and the remainder, so no division judges it.
#[test]
fn long_quotients_are_the_ones_built_in() {
    let mut rng = seeded();
    for _ in 0..150 {
        let [units, half] = [(); 2].map(|()| {
            let longest = [10, 60, 400, 3000][rng.usize(..4)];
            let len = rng.usize(2..longest);
            number(&generate::integer(&mut rng, len)) + 2
        });
        let odd = units.to_string().ends_with(['1', '3', '5', '7', '9']);
        let (divisor, tiny) = (&half * 2, number(&format!("1e-{}", rng.u32(..100))));
        let (places, negative) = (rng.i32(-60..200), rng.bool());
        let unit = number(&format!("{}1e{}", if negative { "-" } else { "" }, -places));
        let rests = [Numeric::ZERO, &half - &tiny, half.clone(), &half + &tiny, &divisor - &tiny];
        for rest in rests.into_iter().chain([tiny]) {
            let dividend = (&units * &divisor + &rest) * &unit;
            for mode in MODES {
                let up = !rest.is_zero() && goes_up(mode, rest.cmp(&half), odd, negative);
                let expected = match mode {
                    Exact if !rest.is_zero() => Err(Error::Inexact),
                    _ => Ok((&units + u8::from(up)) * &unit),
                };
                let found = dividend.div_round(&divisor, places, mode);
                assert_eq!(shown(found), shown(expected), "{dividend} / {divisor} {mode:?}");
            }
        }
    }
}

#[test]
fn special_values_divide_as_with_the_operator() {
    for mode in MODES {
        for (a, b, expected) in [
            ("NaN", "0", Ok("NaN")),
            ("1", "NaN", Ok("NaN")),
            ("Infinity", "-Infinity", Ok("NaN")),
            ("Infinity", "-2", Ok("-Infinity")),
            ("-5", "Infinity", Ok("0.00")),
            ("0", "-7", Ok("0.00")),
            ("0", "0.0", Err(Error::DivisionByZero)),
            ("Infinity", "0", Err(Error::DivisionByZero)),
        ] {
            let found = number(a).div_round(&number(b), 2, mode);
            assert_eq!(shown(found), expected.map(str::to_owned), "{a} / {b}");
        }
    }
}

#[test]
fn extreme_places_and_operands_are_exact_or_refused() {
    for (a, b, places, mode, expected) in [
        ("1", "3", i32::MAX, Ceiling, Ok("0.{3*16382}4")),
        ("1", "3", i32::MIN, HalfEven, Ok("0")),
        ("1", "3", i32::MIN, Ceiling, Err(Error::Overflow)),
        ("1", "3", i32::MIN, Exact, Err(Error::Inexact)),
        ("0", "3", i32::MIN, Exact, Ok("0")),
        ("1", "3", -131_071, Ceiling, Ok("1e131071")),
        ("1e-16383", "1e131071", 2, AwayFromZero, Ok("0.01")),
        ("-1e-16383", "1e131071", 2, Ceiling, Ok("0.00")),
        ("1e131071", "0.1", 0, TowardZero, Err(Error::Overflow)),
        ("1e131071", "1e-16383", 16_383, TowardZero, Err(Error::Overflow)),
        ("{9*131072}.5", "1", 0, HalfEven, Err(Error::Overflow)),
        ("{9*131072}.5", "1", 0, Floor, Ok("{9*131072}")),
    ] {
        let found = number(a).div_round(&number(b), places, mode);
        assert!(shown(found) == shown(expected.map(number)), "{a} / {b}, {places} {mode:?}");
    }
}
