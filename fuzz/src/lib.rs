//! What the NUMERIC targets hold against every value that a parser accepts.

use pagesum::numeric::Numeric;

/// It survives each format with its digits and its scale.
pub fn assert_round_trips(value: &Numeric) {
    let (text, wire) = (value.to_string(), value.to_wire());
    for again in [text.parse(), Numeric::from_wire(&wire), Numeric::from_disk(&value.to_disk())] {
        let again = again.expect("we read what we write");
        assert!(again == *value && again.scale() == value.scale() && again.to_wire() == wire);
    }
}
