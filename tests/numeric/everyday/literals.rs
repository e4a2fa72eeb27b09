//! `numeric!`, against `parse`.

use std::hash::{BuildHasher, RandomState};

use pagesum::numeric::{Accumulator, Numeric, numeric};

use crate::allocation::measured;
use crate::number;

#[track_caller]
fn assert_behaves_as_parsed(literal: Numeric, source: &str) {
    let parsed: Numeric = source.trim_matches('"').parse().unwrap();
    let hasher = RandomState::new();
    let uses = |value: &Numeric| {
        let sum = Accumulator::from_iter([value, value]).sum();
        let results = (-value, value.try_mul(value), value.round(-3), value.try_sub(&parsed), sum);
        let facts = (value.is_zero(), value.to_f64(), hasher.hash_one(value), value.cmp(&parsed));
        format!("{value} {results:?} {facts:?} {:?} {:?}", value.to_wire(), value.to_disk())
    };
    assert_eq!(uses(&literal), uses(&parsed), "{source}");
}

#[test]
fn literals_are_what_parse_gives() {
    macro_rules! check {
        ($($number:literal),*) => {$(
            assert_behaves_as_parsed(numeric!($number), stringify!($number));
        )*};
    }
    check!(0, -0, 0.000, 0e100, 0e-100, 1, -19.90, 1., 007, 1_000.000_1, 1.5e3, -15E-9, 100000000);
    check!(1e37, 1e38, 1e131071, -1e-16383, 1.00000001, 0.000000000000000000000000000000000000001);
    check!(99999999999999999999999999999999999999, 999999999999999999999999999999999999999);
    check!(0.99999999999999999999999999999999999999, 1.00000000000000000000000000000000000000);
    check!(-3.14159265358979323846264338327950288419716939937510582097494459230781640628620899);
    check!(0x0, 0x1F, -0o17, 0b1_01, 0x5F5E100, 0xFFFF_FFFF_FFFF_FFFF_FFFF_FFFF_FFFF_FFFF);
    check!(0xfedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210);
    check!(0o7777777777777777777777777777777777777777777777777777777777777777777777777777777);
    check!("NaN", "inf", "-Infinity", " +.5 ", "0X_1f", "19.90");
}

#[test]
fn a_long_literal_is_a_constant_and_allocates_nothing() {
    const LONG: Numeric = numeric!(1234567890123456789012345678901234567890.0987654321e5000);
    static TABLE: [Numeric; 2] = [numeric!(0.1), LONG];
    let (value, bytes) = measured(|| -TABLE[1].clone());
    assert_eq!((value, bytes), (number("-{1234567890*4}.0987654321e5000"), 0));
}
