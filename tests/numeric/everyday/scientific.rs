//! `{:e}` and `{:E}`, against Rust's own numbers.

use std::fmt::{LowerExp, UpperExp};

use pagesum::numeric::Numeric;

use crate::case::expand;
use crate::{number, seeded};

fn forms(x: impl LowerExp + UpperExp, width: usize, places: usize) -> String {
    format!(
        "{x:e}|{x:E}|{x:+e}|{x:.places$e}|{x:width$e}|{x:<width$.places$E}|{x:+0width$.places$e}|\
         {x:*^width$e}"
    )
}

#[test]
fn integers_print_as_rusts_do() {
    let mut rng = seeded();
    for _ in 0..2000 {
        let digits = match rng.u8(..4) {
            0 => rng.i128(..) >> rng.u32(..128),
            1 => 10_i128.pow(rng.u32(..20)) - 1,
            _ => rng.i128(-300..300) * 5 * 10_i128.pow(rng.u32(..30)),
        };
        let (width, most) = (rng.usize(..30), if rng.bool() { 4 } else { 45 });
        let places = rng.usize(..most);
        let value = Numeric::from(digits).round(rng.i32(0..50)).unwrap();
        assert_eq!(forms(value, width, places), forms(digits, width, places));
    }
}

#[test]
fn fractions_print_as_floats_do() {
    let mut rng = seeded();
    for _ in 0..500 {
        // Few enough digits that the float's shortest form is its exact one.
        let float = f64::from(rng.i32(-9999..9999)) / f64::from(1 << rng.u32(..14));
        let (width, places) = (rng.usize(..30), rng.usize(..16));
        assert_eq!(forms(number(&float.to_string()), width, places), forms(float, width, places));

        let float = f64::from_bits(rng.u64(..0x7FF0 << 48));
        let (exact, places) = (number(&format!("{float:.1100}")), rng.usize(..800));
        assert_eq!(format!("{exact:.places$e}"), format!("{float:.places$e}"));
    }
}

#[test]
fn the_ends_of_the_format_print() {
    let largest = number("{9*131072}.{9*16383}");
    assert!(format!("{largest:e}") == expand("9.{9*147454}e131071"));
    assert_eq!(format!("{largest:.2e} {:E}", number("-1e-16383")), "1.00e131072 -1E-16383");
    assert_eq!(format!("{:e} {:.2e}", number("0.000"), number("0.000")), "0e0 0.00e0");
    assert_eq!(format!("{:05.1e}|{:+E}", Numeric::NAN, Numeric::INFINITY), "  NaN|+Infinity");
}
