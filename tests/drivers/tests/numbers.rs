//! rust_decimal, bigdecimal and num-traits.

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use num_traits::*;
use pagesum::numeric::{Error, Numeric, numeric};
use rust_decimal::Decimal;

fn number(text: &str) -> Numeric {
    text.parse().unwrap()
}

#[test]
fn every_decimal_goes_there_and_back() {
    for scale in 0..=28 {
        for coefficient in [0, 1, -1990, 1 << 64, (1 << 96) - 1, 1 - (1 << 96)] {
            let decimal = Decimal::from_i128_with_scale(coefficient, scale);
            let ours = Numeric::from(decimal);
            assert_eq!(ours.to_string(), decimal.to_string());
            assert_eq!(Decimal::try_from(ours).unwrap().serialize(), decimal.serialize());
        }
    }
    assert_eq!(Numeric::from(-Decimal::new(0, 1)).to_string(), "0.0");
}

#[test]
fn a_decimal_loses_zeros_but_no_digit() {
    for (value, expected) in [
        (numeric!(1.5).round(100).unwrap(), Ok("1.5000000000000000000000000000")),
        (numeric!(1e27).round(30).unwrap(), Ok("1000000000000000000000000000.0")),
        (numeric!(0e-16383), Ok("0.0000000000000000000000000000")),
        (numeric!(1e-29), Err(Error::Inexact)),
        (numeric!(9.0000000000000000000000000001), Err(Error::Inexact)),
        (numeric!(79228162514264337593543950336), Err(Error::OutOfRange)),
        (numeric!(-79228162514264337593543950336.5), Err(Error::OutOfRange)),
        (numeric!(1e131071), Err(Error::OutOfRange)),
        (Numeric::NAN, Err(Error::NotFinite)),
    ] {
        let found = Decimal::try_from(&value).map(|decimal| decimal.to_string());
        assert_eq!(found, expected.map(str::to_owned));
    }
}

#[test]
fn every_finite_value_goes_to_bigdecimal_and_back() {
    let largest = format!("-{}.{}", "9".repeat(131_072), "9".repeat(16_383));
    for text in ["0", "0.000", "-0.05", "19.90", "1200", "1e-16383", &largest] {
        let big = BigDecimal::try_from(number(text)).unwrap();
        let expected: BigDecimal = text.parse().unwrap();
        assert!(big.as_bigint_and_scale() == expected.as_bigint_and_scale(), "{text:.20}");
        assert!(Numeric::try_from(big).unwrap().to_string() == number(text).to_string());
    }
    assert_eq!(BigDecimal::try_from(Numeric::INFINITY), Err(Error::NotFinite));
}

/// Were any of these written out, the test would not end.
#[test]
fn a_huge_bigdecimal_is_refused_before_any_work() {
    let convert = |digits: BigInt, scale| Numeric::try_from(BigDecimal::new(digits, scale));
    for scale in [i64::MIN, -1 << 40, -131_072, 16_384, 1 << 40, i64::MAX] {
        assert_eq!(convert(1.into(), scale), Err(Error::Overflow), "{scale}");
    }
    assert_eq!(convert(BigInt::from(1) << 200_000_000, 0), Err(Error::Overflow));
    assert_eq!(convert(1.into(), -131_071), Ok(numeric!(1e131071)));
    assert_eq!(convert(0.into(), i64::MIN), Ok(Numeric::ZERO));
}

#[test]
fn generic_code_takes_a_numeric() {
    fn mean_distance<T: Signed + NumAssignRef + FromPrimitive + Clone>(values: &[T]) -> T {
        let mut sum = T::zero();
        values.iter().for_each(|value| sum += value.abs() * T::one());
        sum / T::from_usize(values.len()).unwrap()
    }
    assert_eq!(mean_distance(&[numeric!(-1.5), numeric!(2)]), numeric!(1.75));
    assert_eq!(pow(numeric!(1.5), 3).to_string(), "3.375");
    assert_eq!(checked_pow(numeric!(1e70000), 2), None);
    let four = numeric!(4);
    let powers = [(&four).pow(-1), (&four).pow(numeric!(0.5)), four.clone().pow(&four)];
    assert_eq!(powers, ["0.25", "2", "256"].map(number));
    assert_eq!(four.inv(), numeric!(0.25));
    assert_eq!((<Numeric as ConstZero>::ZERO, <Numeric as ConstOne>::ONE), (zero(), one()));

    let (a, b) = (numeric!(-7.5), numeric!(2));
    let checked = [a.checked_add(&b), a.checked_sub(&b), a.checked_mul(&b), a.checked_div(&b)];
    assert_eq!(checked, ["-5.5", "-9.5", "-15", "-3.75"].map(|text| Some(number(text))));
    assert_eq!((a.checked_rem(&b), a.checked_neg()), (Some(numeric!(-1.5)), Some(numeric!(7.5))));
    assert_eq!((a.checked_div(&zero()), a.checked_rem(&zero())), (None, None));
    assert_eq!([a.abs_sub(&b), b.abs_sub(&a), a.signum()], ["0", "9.5", "-1"].map(number));
    assert!(a.abs_sub(&Numeric::NAN).is_nan() && Zero::is_zero(&numeric!(0.00)));
    assert!(Signed::is_negative(&a) && Signed::is_positive(&b) && numeric!(1.00).is_one());
}

#[test]
fn primitives_and_radices_convert_through_the_traits() {
    assert_eq!((numeric!(-7.9).to_i8(), numeric!(256).to_u8()), (Some(-7), None));
    assert_eq!(Numeric::from_u128(u128::MAX).unwrap().to_u128(), Some(u128::MAX));
    assert_eq!((ToPrimitive::to_f64(&numeric!(0.1)), Numeric::NAN.to_i64()), (Some(0.1), None));
    assert_eq!(<Numeric as FromPrimitive>::from_f32(0.1), Some(numeric!(0.1)));
    for (text, radix, expected) in [("-1.5", 10, "-1.5"), ("-fF", 16, "-255"), ("+17", 8, "15")] {
        assert_eq!(Numeric::from_str_radix(text, radix), Ok(number(expected)));
    }
    for (text, radix) in [("2", 2), ("", 16), ("é", 16), ("--1", 16), ("1.8", 16), ("1", 36)] {
        assert_eq!(Numeric::from_str_radix(text, radix), Err(Error::InvalidText), "{text}");
    }
}
