//! Stored states: those of earlier releases, round trips, and bytes that we never wrote.

use pagesum::numeric::{Accumulator, Error, Numeric, VarianceAccumulator};

use super::records;
use super::window::{Both, row};
use crate::allocation::measured;
use crate::case::{expand, from_hex, to_hex};
use crate::{number, seeded};

const SAMPLE: &str = include_str!("states-v1.txt");

fn restored(sums: &[u8], squares: &[u8]) -> Both {
    let mut both = Both::default();
    both.sums = Accumulator::from_bytes(sums).unwrap();
    both.squares = VarianceAccumulator::from_bytes(squares).unwrap();
    both
}

/// A state with no special values, from its later fields in hex.
fn state(kind: char, fields: &str) -> Vec<u8> {
    from_hex(&expand(&format!("{:x}01{{0*48}}{}", kind as u8, fields.replace(' ', ""))))
}

#[test]
fn the_stored_states_of_version_1_stay() {
    for record in records(SAMPLE) {
        let mut rows: Vec<_> = record[0].split_whitespace().map(number).collect();
        let fresh = Both::of(&rows);
        let written = [fresh.sums.to_bytes(), fresh.squares.to_bytes()];
        assert_eq!(written.each_ref().map(|bytes| to_hex(bytes)), record[1..]);
        assert_eq!(written[0][1], Accumulator::STATE_VERSION);
        let mut stored = restored(&from_hex(record[1]), &from_hex(record[2]));
        assert_eq!(stored.results(), fresh.results());
        while let Some(gone) = rows.pop() {
            assert_eq!(stored.remove(&gone, false), [Ok(()); 2]);
            assert_eq!(stored.squares.to_bytes(), Both::of(&rows).squares.to_bytes());
        }
    }
}

#[test]
fn restored_parts_merge_into_the_whole() {
    let mut rng = seeded();
    for _ in 0..100 {
        let rows: Vec<_> = (0..rng.usize(..10)).map(|_| row(&mut rng)).collect();
        let (whole, mut merged) = (Both::of(&rows), Both::default());
        for part in rows.rchunks(3).map(Both::of) {
            let part = restored(&part.sums.to_bytes(), &part.squares.to_bytes());
            merged.sums.try_merge(&part.sums).unwrap();
            merged.squares.try_merge(&part.squares).unwrap();
        }
        assert_eq!(merged.results(), whole.results());
        assert_eq!(merged.sums.to_bytes(), whole.sums.to_bytes());
        assert_eq!(merged.squares.to_bytes(), whole.squares.to_bytes());
    }
}

#[test]
fn a_sum_beyond_the_limits_crosses_too() {
    let far = number("9e131071");
    let mut sums = Accumulator::from_bytes(&Accumulator::from_iter([&far; 3]).to_bytes()).unwrap();
    assert_eq!(sums.sum(), Err(Error::Overflow));
    sums.extend([-&far, -&far]);
    assert_eq!(sums.sum(), Ok(Some(far)));
}

#[test]
fn impossible_states_are_refused_in_little_memory() {
    const ONE: &str = "00 00000000 00000001 00000001";
    let one_row = |sum: &str| format!("0001 0000 {{0*15}}1 {sum}");
    assert!(Accumulator::from_bytes(&state('S', &one_row(ONE))).is_ok());
    for (fault, fields) in [
        ("a sum of no rows", format!("0000 {ONE}")),
        ("scales that are not there", format!("ffff {ONE}")),
        ("a scale of 16384", format!("0001 4000 {{0*15}}1 {ONE}")),
        ("a scale with no rows", format!("0002 0000 {{0*15}}1 0001 {{0*16}} {ONE}")),
        ("a scale twice", format!("0002 0001 {{0*15}}1 0001 {{0*15}}1 {ONE}")),
        ("too many rows", format!("0001 0000 8{{0*14}}1 {ONE}")),
        ("a count that wraps", format!("0002 0000 {{f*16}} 0001 {{0*15}}2 {ONE}")),
        ("an unknown sign", one_row("02 00000000 00000001 00000001")),
        ("minus zero", one_row("01 00000000 00000000")),
        ("a limb of 10^8", one_row("00 00000000 00000001 05f5e100")),
        ("a zero limb on top", one_row("00 00000000 00000002 00000000 00000001")),
        ("limbs that are not there", one_row("00 00000000 ffffffff")),
        ("a far exponent", one_row("00 7fffffff 00000001 00000001")),
        ("a far exponent below", one_row("00 80000000 00000001 00000001")),
        ("more than one row can be", one_row("00 00004000 00000001 00000001")),
        ("a digit beyond the scale", "0001 0007 {0*15}1 00 ffffffff 00000001 00000001".into()),
        ("a byte too many", one_row(ONE) + "00"),
    ] {
        let bytes = state('S', &fields);
        let (error, memory) = measured(|| Accumulator::from_bytes(&bytes).err());
        assert!(error == Some(Error::InvalidState) && memory < 1000, "{fault}: {error:?}");
    }
    let with_squares = |squares| state('V', &(one_row(ONE) + squares));
    assert!(VarianceAccumulator::from_bytes(&with_squares(ONE)).is_ok());
    for squares in ["00 00000000 00000000", "01 00000000 00000001 00000001"] {
        let error = VarianceAccumulator::from_bytes(&with_squares(squares)).err();
        assert_eq!(error, Some(Error::InvalidState), "{squares}");
    }
}

#[test]
fn the_kind_and_the_version_are_checked() {
    let (mut sums, mut squares) =
        (Accumulator::new().to_bytes(), VarianceAccumulator::new().to_bytes());
    assert_eq!(Accumulator::from_bytes(&squares).err(), Some(Error::InvalidState));
    assert_eq!(VarianceAccumulator::from_bytes(&sums).err(), Some(Error::InvalidState));
    (sums[1], squares[1]) = (2, 2);
    assert_eq!(Accumulator::from_bytes(&sums).err(), Some(Error::UnknownVersion));
    assert_eq!(VarianceAccumulator::from_bytes(&squares).err(), Some(Error::UnknownVersion));
}

#[test]
fn a_damaged_state_is_refused_or_works() {
    let bytes = Both::of(&["1.5", "-2.25", "1e9"].map(number)).squares.to_bytes();
    for at in 0..bytes.len() {
        assert_eq!(VarianceAccumulator::from_bytes(&bytes[..at]).err(), Some(Error::InvalidState));
        for bit in [1, 0x80] {
            let mut damaged = bytes.clone();
            damaged[at] ^= bit;
            if let Ok(squares) = VarianceAccumulator::from_bytes(&damaged) {
                assert_eq!(squares.to_bytes(), damaged);
                let deviation = squares.stddev_pop().unwrap().unwrap();
                assert_eq!(deviation.to_string().parse(), Ok(deviation));
            }
        }
    }
}

#[test]
fn no_stated_count_overflows() {
    let full = state('V', "0001 0000 8{0*15} {0*18} {0*18}");
    let mut squares = VarianceAccumulator::from_bytes(&full).unwrap();
    assert_eq!(squares.try_merge(&squares.clone()), Err(Error::OutOfRange));
    assert_eq!(squares.to_bytes(), full);
    squares.add(&Numeric::ONE);
    assert_eq!((squares.count(), squares.sum()), ((1 << 63) + 1, Ok(Some(Numeric::ONE))));
}
