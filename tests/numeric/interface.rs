//! What Rust adds to the server's behaviour: traits, formatting, rounding modes, wide integers.

use pagesum::numeric::{Accumulator, Error, Numeric, Rounding, Typmod, VarianceAccumulator};
use rayon::prelude::*;

use crate::{number, seeded};

#[test]
fn values_are_small_and_cross_threads() {
    fn shareable<T: Send + Sync + Clone + std::fmt::Debug + 'static>() -> usize {
        size_of::<T>()
    }
    assert!(shareable::<Numeric>() <= 40 && shareable::<Result<Numeric, Error>>() <= 40);
    assert!(shareable::<Error>() == 1 && shareable::<(Accumulator, VarianceAccumulator)>() > 0);
}

#[test]
fn operators_take_values_and_references() {
    for scale in [1, 60] {
        let (a, b) = (number("7.5").round(scale).unwrap(), number("2"));
        let results =
            [&a + &b, a.clone() - &b, &a * b.clone(), a.clone() / b.clone(), &a % &b, -&a];
        assert_eq!(results, ["9.5", "5.5", "15", "3.75", "1.5", "-7.5"].map(number));
        let mut value = a.clone();
        value += &b;
        value *= b.clone();
        value -= &a;
        value /= &b;
        value %= &b;
        assert_eq!(value, number("1.75"));
        assert_eq!([&a, &b].into_iter().sum::<Numeric>(), number("9.5"));
        assert_eq!([a, b].into_iter().product::<Numeric>(), number("15"));
    }
}

#[test]
#[should_panic = "division by zero"]
fn an_operator_panics_where_its_method_fails() {
    let _ = Numeric::ONE / Numeric::ZERO;
}

#[test]
fn formatting_flags_work_as_for_other_numbers() {
    let (value, long) = (number("-12.345"), number("{1*40}.5"));
    assert_eq!(format!("{value:9}|{value:<9}|{value:09}"), "  -12.345|-12.345  |-0012.345");
    assert_eq!(format!("{value:.2}|{value:.0}|{value:8.4}"), "-12.35|-12|-12.3450");
    assert_eq!(format!("{:+}|{:.1}", value.abs(), number("-0.04")), "+12.345|0.0");
    assert_eq!(format!("{long:+.0}"), format!("+{}2", "1".repeat(39)));
    assert_eq!(
        format!("{:+05.1}|{:*^11}", Numeric::NAN, Numeric::NEG_INFINITY),
        "  NaN|*-Infinity*"
    );
}

/// Every mode, on short and on long values, against integer division.
#[test]
fn rounding_modes_agree_with_integers() {
    let mut rng = seeded();
    for _ in 0..3000 {
        let value = i128::from(rng.i32(-300..300)) * 5 * 10_i128.pow(rng.u32(..18));
        let value = value + rng.i128(-1..=1);
        let (scale, dropped) = (rng.i32(-20..40), rng.u32(..36));
        let unit = 10_i128.pow(dropped);
        let (floor, rest) = (value.div_euclid(unit), value.rem_euclid(unit));
        let short = Numeric::from_scaled_i128(value, scale).unwrap();
        assert_eq!(short, number(&format!("{value}e{}", -scale)));
        let places = scale - dropped as i32;
        for (rounding, up) in [
            (Rounding::Floor, false),
            (Rounding::Ceiling, true),
            (Rounding::TowardZero, value < 0),
            (Rounding::AwayFromZero, value > 0),
            (Rounding::HalfAwayFromZero, 2 * rest > unit || 2 * rest == unit && value > 0),
            (Rounding::HalfEven, 2 * rest > unit || 2 * rest == unit && floor % 2 != 0),
        ] {
            let expected = floor + i128::from(up && rest != 0);
            for form in [&short, &short.round(100).unwrap()] {
                assert_eq!(
                    form.to_scaled_i128(places, rounding),
                    Ok(expected),
                    "{form} {rounding:?}"
                );
                let rounded = form.round_with(places, rounding);
                assert_eq!(rounded, Numeric::from_scaled_i128(expected, places), "{form}");
            }
        }
    }
}

#[test]
fn integers_convert_up_to_their_ends() {
    macro_rules! check {
        ($($Integer:ty),*) => {$(
            for (end, beyond) in [(<$Integer>::MIN, "-0.5"), (<$Integer>::MAX, "0.5")] {
                assert_eq!(Numeric::from(end).to_string(), end.to_string());
                let outside = Numeric::from(end) + number(beyond);
                assert_eq!(outside.to_integer(Rounding::TowardZero), Ok(end));
                let rounded = outside.to_integer::<$Integer>(Rounding::HalfAwayFromZero);
                assert_eq!(rounded, Err(Error::OutOfRange));
            }
        )*};
    }
    check!(i8, u8, i16, u16, i32, u32, i64, u64, i128, u128, isize, usize);
    assert_eq!(Numeric::NAN.to_integer::<i32>(Rounding::Floor), Err(Error::NotFinite));
}

#[test]
fn extreme_scales_are_exact_or_refused() {
    assert_eq!(Numeric::from_scaled_i128(1, -131_071), Ok(number("1e131071")));
    assert_eq!(Numeric::from_scaled_i128(0, i32::MIN), Ok(Numeric::ZERO));
    for scale in [i32::MIN, -131_072, 16_384, i32::MAX] {
        assert_eq!(Numeric::from_scaled_i128(1, scale), Err(Error::Overflow));
    }
    assert_eq!(number("1e131071").to_scaled_i128(-131_070, Rounding::Floor), Ok(10));
    assert_eq!(number("1e-16383").to_scaled_i128(16_385, Rounding::Floor), Ok(100));
    assert_eq!(Numeric::ONE.to_scaled_i128(i32::MIN, Rounding::Ceiling), Ok(1));
    assert_eq!(Numeric::ONE.to_scaled_i128(i32::MAX, Rounding::Floor), Err(Error::OutOfRange));
}

#[test]
fn raw_typmods_are_validated() {
    assert_eq!(Typmod::from_raw(-1), Ok(None));
    assert_eq!(Typmod::from_raw(655_366).unwrap().unwrap().to_string(), "numeric(10,2)");
    for raw in [i32::MIN, 0, 4, 655_366 + 0x800, i32::MAX] {
        assert_eq!(Typmod::from_raw(raw), Err(Error::InvalidTypmod));
    }
}

#[test]
fn signs_and_integers_are_told_at_any_scale() {
    for (text, positive, integer) in [
        ("0.000", false, true),
        ("-7.00", false, true),
        ("100000000.000000000", true, true),
        ("1e100", true, true),
        ("{9*50}.{0*50}", true, true),
        ("-0.5", false, false),
        ("1e-100", true, false),
        ("{9*50}.{0*50}1", true, false),
        ("Infinity", true, false),
        ("-Infinity", false, false),
        ("NaN", false, false),
    ] {
        let value = number(text);
        assert_eq!((value.is_positive(), value.is_integer()), (positive, integer), "{text}");
    }
}

#[test]
fn rayon_sums_accumulators_and_passes_on_a_bad_row() {
    let column: Vec<Numeric> = (1..=1000).map(Numeric::from).collect();
    let all: VarianceAccumulator = column.par_chunks(7).map(VarianceAccumulator::from_iter).sum();
    assert_eq!(all.var_pop(), Ok(Some(number("83333.25"))));

    let total = |rows: &[Vec<u8>]| {
        let parts = rows
            .par_iter()
            .try_fold(Accumulator::new, |mut part, row| part.add_wire(row).map(|()| part));
        parts.sum::<Result<Accumulator, Error>>()?.sum()
    };
    let mut rows: Vec<_> = column.iter().map(Numeric::to_wire).collect();
    assert_eq!(total(&rows), Ok(Some(Numeric::from(500_500))));
    assert_eq!(total(&[]), Ok(None));
    rows[600].pop();
    assert_eq!(total(&rows), Err(Error::Truncated));
}
