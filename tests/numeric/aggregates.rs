//! What the recorded answers cannot show of the accumulators: many rows, and bad ones.

use pagesum::cpu::Kernel;
use pagesum::numeric::{Accumulator, Error, Numeric, VarianceAccumulator};

use crate::allocation::measured;
use crate::case::{expand, from_hex};
use crate::thresholds::{ROWS_PER_CARRY, SHORT_WIRE_GROUPS};
use crate::{generate, number, seeded};

#[test]
fn a_sum_survives_its_carry() {
    let row = number("-{9*16}.{9*8}");
    let wire = row.to_wire();
    let mut accumulator = Accumulator::new();
    for count in 1..=ROWS_PER_CARRY + 1 {
        accumulator.add_wire(&wire).unwrap();
        if count >= ROWS_PER_CARRY - 1 {
            assert_eq!(accumulator.sum(), Ok(Some(&row * Numeric::from(count))));
        }
    }
}

#[test]
fn merging_reaches_any_count() {
    let mut rows: VarianceAccumulator = ["{9*24}", "{9*23}7"].map(number).iter().collect();
    for _ in 0..62 {
        rows.merge(&rows.clone());
    }
    assert_eq!(rows.count(), 1 << 63);
    assert_eq!(rows.avg(), Ok(Some(number("{9*23}8"))));
    assert_eq!(rows.stddev_pop(), Ok(Some(Numeric::ONE)));
}

#[test]
fn a_column_sums_as_by_addition_on_every_kernel() {
    let mut rng = seeded();
    let column = (0..500).map(|_| number(&generate::operand(&mut rng)));
    let column: Vec<_> = column.filter(Numeric::is_finite).collect();
    let expected = column.iter().sum::<Numeric>().to_string();
    for kernel in Kernel::available() {
        let mut accumulator = Accumulator::with_kernel(kernel);
        column.iter().for_each(|row| accumulator.add_wire(&row.to_wire()).unwrap());
        assert_eq!(accumulator.sum().unwrap().unwrap().to_string(), expected, "{kernel}");
    }
}

#[test]
fn a_bad_group_anywhere_changes_nothing() {
    for kernel in Kernel::available() {
        for groups in (1..=SHORT_WIRE_GROUPS + 1).chain([70]) {
            let row = number(&format!("-{{1234*{groups}}}"));
            let mut accumulator = Accumulator::with_kernel(kernel);
            accumulator.add_wire(&row.to_wire()).unwrap();
            for (group, bad) in (0..groups).flat_map(|it| [(it, 10_000_u16), (it, u16::MAX)]) {
                let mut wire = row.to_wire();
                wire[7] = 9;
                wire[8 + 2 * group..][..2].copy_from_slice(&bad.to_be_bytes());
                assert_eq!(accumulator.add_wire(&wire), Err(Error::InvalidDigit), "{kernel}");
            }
            assert_eq!(accumulator.count(), 1);
            assert_eq!(
                accumulator.sum().unwrap().unwrap().to_string(),
                row.to_string(),
                "{kernel}"
            );
        }
    }
}

/// What an accumulator holds on the heap.
fn bytes_held(accumulator: &impl Clone) -> usize {
    measured(|| accumulator.clone()).1
}

#[test]
fn a_bad_row_grows_nothing() {
    let long = expand("00097fff00000000{0001*8}ffff");
    for bad in ["00017fff00000000ffff", "0001f00100003fffffff", &long].map(from_hex) {
        for rows in [&[][..], &[Numeric::ONE]] {
            let mut sums = Accumulator::from_iter(rows);
            let mut squares = VarianceAccumulator::from_iter(rows);
            let before = format!("{sums:?} {squares:?}");
            let outcome = measured(|| [sums.add_wire(&bad), squares.add_wire(&bad)]);
            assert_eq!(outcome, ([Err(Error::InvalidDigit); 2], 0));
            assert_eq!(format!("{sums:?} {squares:?}"), before);
        }
    }
}

#[test]
fn one_far_row_stays_small() {
    for row in ["1e131071", "-1e-16383"].map(number) {
        let (mut from_wire, mut merged) = (Accumulator::new(), Accumulator::new());
        from_wire.add_wire(&row.to_wire()).unwrap();
        merged.merge(&from_wire);
        for sums in [Accumulator::from_iter([&row]), from_wire, merged] {
            assert!(bytes_held(&sums) <= 256);
            assert_eq!(sums.sum(), Ok(Some(row.clone())));
        }
        assert!(bytes_held(&VarianceAccumulator::from_iter([&row])) <= 512);
    }
}

#[test]
fn zeros_from_the_wire_take_no_room_wherever_they_claim_to_be() {
    let mut sums = Accumulator::from_iter([Numeric::ONE]);
    for zero in ["00007fff00000000", "00017fff000000000000", "0000800000000000"] {
        sums.add_wire(&from_hex(zero)).unwrap();
    }
    assert!(bytes_held(&sums) <= 256);
    assert_eq!((sums.count(), sums.sum()), (4, Ok(Some(Numeric::ONE))));
}
