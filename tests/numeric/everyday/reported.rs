//! Values that other libraries' users have reported as wrong.

use pagesum::numeric::{Accumulator, Numeric};

use crate::case::{from_hex, to_hex};
use crate::number;

#[test]
fn values_cross_the_wire_unchanged() {
    for (text, wire) in [
        // The scale is not rounded up to a whole group.
        ("3389.5", "0002 0000 0000 0001 0d3d 1388"),
        // No digits, yet not zero.
        ("NaN", "0000 0000 c000 0000"),
        ("Infinity", "0000 0000 d000 0020"),
        // Beyond 96 bits.
        ("100000000000000000000000000000", "0001 0007 0000 0000 000a"),
        // The group of zeros in the middle stays.
        ("1.00000001", "0003 0000 0000 0008 0001 0000 0001"),
    ] {
        let wire = wire.replace(' ', "");
        assert_eq!(Numeric::from_wire(&from_hex(&wire)).unwrap().to_string(), text);
        assert_eq!(to_hex(&number(text).to_wire()), wire);
    }
}

#[test]
fn the_average_of_one_integer_has_a_quotients_scale() {
    let average = Accumulator::from_iter([Numeric::from(85)]).avg();
    assert_eq!(average.unwrap().unwrap().to_string(), "85.0000000000000000");
}

#[test]
fn a_whole_power_has_the_servers_scale() {
    assert_eq!(number("1.5000").power(&12.into()).unwrap().to_string(), "129.74633789062500");
}
