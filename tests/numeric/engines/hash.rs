//! Hashes against answers recorded from servers of both byte orders.

use super::records;
use crate::number;

pub const RECORDED: &str = if cfg!(target_endian = "little") {
    include_str!("hashes-little-endian.txt")
} else {
    include_str!("hashes-big-endian.txt")
};

#[test]
fn hashes_are_the_recorded_ones() {
    for record in records(RECORDED) {
        let [text, seed, plain, extended, remainder] = record[..] else { panic!("{record:?}") };
        let value = number(text);
        assert_eq!(value.hash_numeric().to_string(), plain, "{text}");
        let seeded = value.hash_numeric_extended(seed.parse().unwrap());
        assert_eq!(seeded.to_string(), extended, "{text}");
        assert_eq!((value.partition_hash() % 97).to_string(), remainder, "{text}");
    }
}
