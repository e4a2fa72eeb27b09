//! Results that follow from plain arithmetic: exact ones, ties, and those a hair from a tie.

use pagesum::numeric::{Error, Numeric};

use crate::allocation::measured;
use crate::case::expand;
use crate::{generate, number, seeded};

#[track_caller]
fn assert_text(result: Result<Numeric, Error>, shorthand: &str) {
    assert_eq!(result.unwrap().to_string(), expand(shorthand));
}

fn raised(base: &str, n: u32) -> Numeric {
    std::iter::repeat_n(number(base), n as usize).product()
}

#[test]
fn a_power_that_ties_rounds_away_from_zero_and_its_neighbours_do_not() {
    // 0.5^1001 ends in a 5 at the first place beyond the largest scale.
    let tie = raised("0.5", 1001);
    let (down, up) = (tie.trunc(1000), tie.round(1000).unwrap());
    assert_ne!(down, up);
    let hair = number("1e-1500");
    for (base, exponent) in
        [("0.5", "1001"), ("2", "-1001"), ("0.25", "500.5"), ("4", "-500.5"), ("32", "-200.2")]
    {
        let (base, exponent) = (number(base), number(exponent).round(1000).unwrap());
        let toward_larger = &hair * exponent.sign();
        assert_eq!(base.power(&exponent).unwrap(), up, "{base}");
        assert_eq!((&base + &toward_larger).power(&exponent).unwrap(), up, "{base}");
        assert_eq!((&base - &toward_larger).power(&exponent).unwrap(), down, "{base}");
    }
    assert_eq!(number("-0.5").power(&number("1001.{0*1000}")).unwrap(), -up);
    // Short enough for the first attempt, which must give way.
    assert_text(number("1.5").power(&number("15")), "437.89389038085938");
    assert_text(number("2.25").power(&number("7.5")), "437.89389038085938");
}

#[test]
fn a_logarithm_that_ties_rounds_away_from_zero() {
    // 1 + 2^-17 has 17 places, and the scale is 16.
    let power_of_two = |n: i32| number("2").power(&n.into()).unwrap().trunc(0);
    let (base, x) = (power_of_two(1 << 17), power_of_two((1 << 17) + 1));
    assert_text(x.log(&base), "1.0000076293945313");
    assert_text((&x + Numeric::ONE).log(&base), "1.0000076293945313");
    assert_text((&x - Numeric::ONE).log(&base), "1.0000076293945312");
}

#[test]
fn where_the_server_rounds_wrongly_we_do_not() {
    // 1 - x + x^2 / 2 is a tie, and the next term is negative. The server's last digit is 1.
    assert_text(number("-0.00000001").exp(), "0.9999999900000000");
}

#[test]
fn a_logarithm_too_small_to_show_is_zero_where_the_server_divides_by_zero() {
    assert_text(number("1.{0*1099}1").log(&number("0.9")), "0.{0*1000}");
}

#[test]
fn exact_results_have_only_zeros_after_them() {
    assert_text(number("0.25").power(&number("0.5")), "0.5{0*15}");
    assert_text(number("1.5000").power(&number("12")), "129.74633789062500");
    assert_text(number("2").log(&number("4")), "0.5{0*15}");
    assert_text(number("8.{0*1000}").log(&number("4")), "1.5{0*999}");
    assert_text(number("1e-16383").log10(), "-16383.{0*1000}");
    assert_text(number("1e131071").log10(), "131071.{0*11}");
    assert_eq!(number("7").power(&number("3000")).unwrap(), raised("7", 3000));
    assert_eq!(number("0.2").power(&number("-3000")).unwrap(), raised("5", 3000));
}

#[test]
fn the_second_term_of_the_series_decides_next_to_a_tie() {
    assert_text(number("5e-1001").exp(), "1.{0*999}1");
    assert_text(number("-5e-1001").exp(), "1.{0*1000}");
    assert_text(number("1.{0*1000}5").ln(), "0.{0*1000}");
    assert_text(number("0.{9*1000}5").ln(), "-0.{0*999}1");
}

#[test]
fn a_logarithm_to_a_base_next_to_one_is_right_at_both_ends() {
    // The 8,000 digits of these quotients take the long product, and the last line's do not.
    let (x, square) = (number("3"), number("9"));
    let base = number("1.{0*7000}1");
    let (once, twice) = (x.log(&base).unwrap(), square.log(&base).unwrap());
    assert!((&once + &once - twice).abs() <= number("1e-1000"));
    let leading = (once * number("1e-7001")).round(1000).unwrap();
    assert_eq!(leading, number("3.{0*1000}").ln().unwrap());
}

#[test]
fn overflow_is_refused_before_the_work() {
    let cases = [("2", "435412"), ("1.5", "2147483647"), ("2", "8656.5"), ("1.5", "1e131071")];
    for (base, exponent) in cases.map(|(base, exponent)| (number(base), number(exponent))) {
        assert_eq!(measured(|| base.power(&exponent)), (Err(Error::Overflow), 0));
    }
    assert_eq!(measured(|| Numeric::from(6001).exp()), (Err(Error::Overflow), 0));
    assert_eq!(measured(|| Numeric::factorial(32_178)), (Err(Error::Overflow), 0));
}

#[test]
fn short_values_allocate_nothing() {
    let mut rng = seeded();
    for _ in 0..500 {
        let [x, y] = [(); 2].map(|()| number(&format!("{}e-15", generate::integer(&mut rng, 16))));
        let (_, bytes) = measured(|| (x.exp(), x.power(&y), x.gcd(&y), x.lcm(&y)));
        // Next to 1, a logarithm has more digits than the first attempt.
        let (x, y) = (x + Numeric::ONE, y + Numeric::ONE);
        assert_eq!((bytes, measured(|| (x.ln(), x.log10(), x.log(&y))).1), (0, 0), "{x} {y}");
    }
}

#[test]
fn neighbouring_fibonacci_numbers_share_only_a_common_factor() {
    // Every quotient is 1, which gives Lehmer's method its longest runs of steps.
    let (mut a, mut b) = (Numeric::ONE, Numeric::ONE);
    let factor = number("{r1*70}e-9");
    for step in 0..3000 {
        (a, b) = (b.clone(), a + b);
        if step % 97 == 0 {
            assert_eq!((&a * &factor).gcd(&(&b * &factor)).unwrap(), factor);
            assert_eq!(a.lcm(&b).unwrap(), &a * &b);
        }
    }
}
