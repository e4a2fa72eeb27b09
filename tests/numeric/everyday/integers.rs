//! Arithmetic with integers, and `TryFrom` to the primitives.

use pagesum::numeric::{Error, Numeric};

use crate::number;

#[test]
fn every_integer_type_stands_on_either_side() {
    macro_rules! check {
        ($($Integer:ty),*) => {$(
            for n in [<$Integer>::MIN + 1, 3, <$Integer>::MAX] {
                for a in ["-7.50", "{9*50}.5", "NaN", "Infinity"].map(number) {
                    check!(a, n: + +=, - -=, * *=, / /=, % %=);
                }
            }
        )*};
        ($a:ident, $n:ident: $($operator:tt $assign:tt),*) => {$(
            let mut assigned = $a.clone();
            assigned $assign $n;
            let found = [$a.clone() $operator $n, &$a $operator $n, assigned, $n $operator $a.clone()];
            let b = number(&$n.to_string());
            let (right, left) = (&$a $operator &b, &b $operator &$a);
            assert_eq!(format!("{found:?}"), format!("{:?}", [&right, &right, &right, &left]));
        )*};
    }
    check!(i8, u8, i16, u16, i32, u32, i64, u64, i128, u128, isize, usize);
}

#[test]
fn a_bare_integer_needs_no_type() {
    let price = number("19.90");
    assert_eq!((&price * 3).round(1).unwrap().to_string(), "59.7");
    assert_eq!((&price * 3 / 4 + 1).trunc(3).to_string(), "15.925");
    let rest: Numeric = 100 - 3 * price;
    assert_eq!(rest.to_string(), "40.30");
}

#[test]
#[should_panic = "division by zero"]
fn the_integer_zero_is_no_divisor() {
    let _ = Numeric::ONE / 0;
}

#[test]
fn try_from_is_exact_for_integers() {
    macro_rules! check {
        ($($Integer:ty),*) => {$(
            for (end, step) in [(<$Integer>::MIN, -1), (<$Integer>::MAX, 1)] {
                assert_eq!(<$Integer>::try_from(number(&format!("{end}.000"))), Ok(end));
                assert_eq!(<$Integer>::try_from(&(Numeric::from(end) + step)), Err(Error::OutOfRange));
            }
            assert_eq!(<$Integer>::try_from(number("1.{0*60}1")), Err(Error::Inexact));
            assert_eq!(<$Integer>::try_from(number("1e131071")), Err(Error::OutOfRange));
            assert_eq!(<$Integer>::try_from(Numeric::NAN), Err(Error::NotFinite));
        )*};
    }
    check!(i8, u8, i16, u16, i32, u32, i64, u64, i128, u128, isize, usize);
}

#[test]
fn try_from_gives_the_nearest_float() {
    assert_eq!((f64::try_from(number("0.1")), f32::try_from(&number("0.1"))), (Ok(0.1), Ok(0.1)));
    assert_eq!(f64::try_from(&Numeric::NEG_INFINITY), Ok(f64::NEG_INFINITY));
    assert_eq!(f32::try_from(number("1e39")), Err(Error::OutOfRange));
}
