//! Sort keys against the order of values, and against keys that users have stored.

use pagesum::numeric::{Error, Numeric};

use super::records;
use crate::allocation::measured;
use crate::case::{from_hex, to_hex};
use crate::{generate, number, seeded};

/// Random values, their neighbours and equals, and those at each change of the key's first byte.
pub fn values(count: usize) -> Vec<Numeric> {
    let mut rng = seeded();
    let mut values: Vec<_> = (0..count).map(|_| number(&generate::operand(&mut rng))).collect();
    for exponent in (-8..24).chain([-16383, -16382, -15872, -15870, 532, 534, 131_069]) {
        values.extend(["1", "9", "10", "99", "101"].map(|it| number(&format!("{it}e{exponent}"))));
    }
    let steps = ["0.0000", "1e-9", "1"].map(number);
    let near = |value: &Numeric| [-value, value + &steps[rng.usize(..3)], value.clone()];
    values.iter().flat_map(near).collect()
}

fn inverted(key: &[u8]) -> Vec<u8> {
    key.iter().map(|byte| !byte).collect()
}

#[test]
fn keys_sort_as_values_and_none_is_a_prefix() {
    let mut values = values(1000);
    values.sort();
    for pair in values.windows(2) {
        let (a, b) = (pair[0].to_sort_key(), pair[1].to_sort_key());
        assert_eq!(a.cmp(&b), pair[0].cmp(&pair[1]), "{pair:?}");
        assert_eq!(inverted(&b).cmp(&inverted(&a)), pair[0].cmp(&pair[1]), "{pair:?}");
        assert!(a == b || !b.starts_with(&a), "{pair:?}");
    }
}

#[test]
fn joined_keys_decode_in_both_directions() {
    for value in values(300).into_iter().chain([number("-{9*131072}.{9*16383}")]) {
        let mut joined = inverted(&value.to_sort_key());
        value.write_sort_key(&mut joined);
        let (descending, rest) = Numeric::split_sort_key(&joined).unwrap();
        for decoded in [descending, Numeric::from_sort_key(rest).unwrap()] {
            assert_eq!(decoded.to_wire(), value.trim_scale().to_wire(), "{value}");
        }
    }
}

#[test]
fn the_stored_keys_of_version_1_stay() {
    let mut before = Vec::new();
    for record in records(include_str!("sort-keys-v1.txt")) {
        let (value, key) = (number(record[0]), from_hex(record[1]));
        assert_eq!(to_hex(&value.to_sort_key()), record[1], "{}", record[0]);
        assert_eq!(Numeric::from_sort_key(&key), Ok(value));
        assert_eq!(key[0] >> 5, Numeric::SORT_KEY_VERSION);
        assert!(before < key);
        before = key;
    }
}

#[test]
fn only_what_we_write_is_read() {
    let mut rng = seeded();
    let mut accepted = 0;
    for _ in 0..20_000 {
        let mut bytes = vec![rng.u8(0x20..0x40)];
        for _ in 0..rng.usize(..6) {
            bytes.push([0, 1, 0xFE, 0xFF, rng.u8(..), rng.u8(..)][rng.usize(..6)]);
        }
        if let Ok((value, rest)) = Numeric::split_sort_key(&bytes) {
            assert_eq!([&value.to_sort_key(), rest].concat(), bytes);
            assert_eq!(Numeric::from_wire(&value.to_wire()), Ok(value));
            accepted += 1;
        }
    }
    assert!(accepted > 2000);
}

#[test]
fn bad_keys_are_named() {
    // Empty; no version; cut short; too long; a zero at either end; a digit of 100; a near exponent
    // in the far form; 131,073 digits; a scale of 16,384.
    for hex in ",00,ff,33,3303,3d00,2f2f,330102,330300,33c8,301ffe02,3dfff602,30000002".split(',') {
        assert_eq!(Numeric::from_sort_key(&from_hex(hex)), Err(Error::InvalidSortKey), "{hex}");
    }
    for first in [0x40, 0x7F, 0x80, 0xBF] {
        assert_eq!(Numeric::from_sort_key(&[first, 2]), Err(Error::UnknownVersion));
    }
    let endless = [vec![0x33; 1_000_000], vec![2]].concat();
    assert_eq!(measured(|| Numeric::from_sort_key(&endless)), (Err(Error::InvalidSortKey), 0));
}

#[test]
fn short_keys_allocate_nothing() {
    let (value, mut key) = (number("-{7*30}.{7*8}"), Vec::with_capacity(22));
    assert_eq!(measured(|| value.write_sort_key(&mut key)).1, 0);
    assert_eq!(measured(|| Numeric::from_sort_key(&key)), (Ok(value), 0));
}
