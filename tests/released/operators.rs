//! Each of these compiles only because one impl alone fits.

use std::ops::{Add, Mul};

use pagesum::numeric::Numeric;

/// An impl for a reference to an integer would break these.
#[test]
fn a_reference_beside_a_numeric_is_to_a_numeric() {
    let (mut a, values) = (Numeric::from(2), [Numeric::ONE, Numeric::ONE]);
    assert!((&a * &5.into()).round(2).unwrap() == 10.into());
    assert!(&a - &"1".parse().unwrap() == 1.into());
    assert!(a.clone() + &Default::default() == a);
    assert!(&a / &values.iter().sum() == 1.into());
    assert!(a.clone().add(&5.into()) == 7.into());
    a %= &"1.5".parse().unwrap();
    let parsed: Vec<_> = ["1", "2"].iter().map(|text| text.parse().unwrap()).collect();
    assert_eq!(parsed.iter().fold(a, |sum, value| sum + value).to_string(), "3.5");
    assert!(values.into_iter().reduce(Add::add) == Some(2.into()));
}

/// `impl Add<&Numeric> for i64` would break this, though it has no `Numeric` in it. The crate
/// bigdecimal has such impls of its own.
#[cfg(not(feature = "bigdecimal"))]
#[test]
#[allow(clippy::unnecessary_fold)]
fn a_reference_beside_an_integer_is_to_that_integer() {
    let parsed: Vec<_> = ["3", "4"].iter().map(|text| text.parse().unwrap()).collect();
    assert_eq!(parsed.iter().fold(0_i64, |sum, count| sum + count), 7);
    let parsed: Vec<_> = ["3", "4"].iter().map(|text| text.parse().unwrap()).collect();
    assert_eq!(parsed.iter().fold(1_u32, |product, count| product * count), 12);
}

#[test]
#[allow(clippy::unnecessary_fallible_conversions, clippy::useless_conversion)]
fn conversions_find_their_types() {
    let Ok(five) = Numeric::try_from(5);
    assert!(five == 5.try_into().unwrap());
    let same: Numeric = five.try_into().unwrap();
    assert_eq!(same.to_string(), "5");
    assert_eq!((i64::try_from(5).unwrap().pow(2), f64::try_from(4).unwrap().sqrt()), (25, 2.0));
}

#[test]
fn a_program_has_operators_of_its_own() {
    struct Dozen;
    impl Mul<Dozen> for Numeric {
        type Output = Numeric;
        fn mul(self, _: Dozen) -> Numeric {
            self * Numeric::from(12)
        }
    }
    impl Mul<Dozen> for &Numeric {
        type Output = Numeric;
        fn mul(self, _: Dozen) -> Numeric {
            self.clone() * Dozen
        }
    }
    assert_eq!((&Numeric::ONE * Dozen * Dozen).to_string(), "144");
}

macro_rules! numeric {
    ($text:literal) => {
        $text.parse::<numeric::Numeric>().unwrap()
    };
}

/// A macro `pagesum::numeric!` would come in with the module, and make this one ambiguous.
mod with_a_macro_of_its_own {
    use pagesum::numeric;

    #[test]
    fn a_program_keeps_its_macro() {
        assert_eq!(numeric!("1.50").to_string(), "1.50");
    }
}
