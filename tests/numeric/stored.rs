//! The shortcuts for a tuple's bytes must agree with the wire format, which takes none of them.

use std::collections::VecDeque;

use fastrand::Rng;
use pagesum::numeric::{Accumulator, Error, Numeric, VarianceAccumulator};

use crate::allocation::measured;
use crate::{generate, number, seeded};

/// Mostly short, with whole groups of zeros, and at the edges of 64 and 128 bits.
fn row(rng: &mut Rng) -> Numeric {
    let coefficient = match rng.u8(..20) {
        0 => return number(&generate::operand(rng)),
        1 => [i64::MAX.into(), u64::MAX.into(), i128::MAX][rng.usize(..3)] - rng.i128(0..3),
        2..6 => 10_i128.pow(rng.u32(..24)) * rng.i128(0..12) - rng.i128(0..2),
        6..9 => rng.i128(0..) >> rng.u32(..127),
        _ => rng.i128(0..100_000_000) >> rng.u32(..27),
    };
    let scale = if rng.u8(..10) == 0 { rng.i32(0..70) } else { rng.i32(0..5) };
    Numeric::from_scaled_i128(if rng.bool() { coefficient } else { -coefficient }, scale).unwrap()
}

fn to_bytes(fields: &[u16]) -> Vec<u8> {
    fields.iter().flat_map(|field| field.to_ne_bytes()).collect()
}

/// The stored form of a finite value, put together from its wire form.
fn stored_form(value: &Numeric) -> Vec<u8> {
    let wire: Vec<_> =
        value.to_wire().as_chunks().0.iter().copied().map(u16::from_be_bytes).collect();
    let (weight, sign, scale) = (wire[1], wire[2], wire[3]);
    let header = if scale < 64 && (-64..64).contains(&(weight as i16)) {
        vec![0x8000 | sign >> 1 | scale << 7 | weight & 0x7F]
    } else {
        vec![sign | scale, weight]
    };
    to_bytes(&[&header, &wire[4..]].concat())
}

#[test]
fn values_are_written_and_read_as_the_wire_has_them() {
    let mut rng = seeded();
    for value in (0..30_000).map(|_| row(&mut rng)).filter(Numeric::is_finite) {
        let bytes = stored_form(&value);
        assert_eq!(value.to_disk(), bytes, "{value}");
        assert_eq!(Numeric::from_disk(&bytes).unwrap().to_string(), value.to_string());
    }
}

#[test]
fn short_bytes_are_taken_only_if_the_server_would_write_them() {
    let mut rng = seeded();
    let mut accepted = 0;
    for _ in 0..50_000 {
        let weight = rng.i16(-4..6) as u16 & 0x7F;
        let mut fields = vec![0x8000 | rng.u16(..2) << 13 | rng.u16(..20) << 7 | weight];
        let groups = [0, 1, 10, 500, 1000, 9999, 10_000, 0xFFFF, 1234, 7000];
        fields.extend((0..rng.u8(..6)).map(|_| groups[rng.usize(..groups.len())]));
        let bytes = to_bytes(&fields);
        let (read, mut sum) = (Numeric::from_disk(&bytes), Accumulator::new());
        assert_eq!(sum.add_disk(&bytes).err(), read.clone().err());
        assert_eq!(sum.sum().unwrap(), read.clone().ok());
        if let Ok(value) = read {
            assert_eq!(stored_form(&value), bytes, "{fields:x?}");
            accepted += 1;
        }
    }
    assert!((5000..45_000).contains(&accepted), "{accepted}");
}

#[test]
fn stored_rows_come_and_go_as_values_do() {
    let mut rng = seeded();
    for _ in 0..150 {
        let (mut sums, mut squares) = (Accumulator::new(), VarianceAccumulator::new());
        let mut rows = VecDeque::new();
        for _ in 0..40 {
            if rng.usize(..12) >= rows.len() {
                rows.push_front(row(&mut rng));
                let bytes = rows[0].to_disk();
                sums.add_disk(&bytes).and(squares.add_disk(&bytes)).unwrap();
            } else {
                let bytes = rows.remove(rng.usize(..rows.len())).unwrap().to_disk();
                sums.remove_disk(&bytes).and(squares.remove_disk(&bytes)).unwrap();
            }
            let (mut plain, mut expected) = (Accumulator::new(), VarianceAccumulator::new());
            for wire in rows.iter().map(Numeric::to_wire) {
                plain.add_wire(&wire).and(expected.add_wire(&wire)).unwrap();
            }
            assert_eq!(squares.to_bytes(), expected.to_bytes(), "{rows:?}");
            assert_eq!(sums.to_bytes(), plain.to_bytes(), "{rows:?}");
            assert_eq!(
                format!("{:?}", (sums.sum(), squares.var_pop())),
                format!("{:?}", (expected.sum(), expected.var_pop()))
            );
        }
    }
}

#[test]
fn a_stored_row_of_another_scale_is_not_removed() {
    let mut sums = Accumulator::new();
    for row in ["1.50", "2.50", "3.50"] {
        sums.add_disk(&number(row).to_disk()).unwrap();
    }
    assert_eq!(sums.remove_disk(&number("1.5").to_disk()), Err(Error::NoSuchRow));
    assert_eq!(sums.remove_disk(&[1]), Err(Error::InvalidDiskValue));
    assert_eq!(sums.sum().unwrap().unwrap().to_string(), "7.50");
}

#[test]
fn a_group_of_short_rows_and_its_sum_allocate_nothing() {
    let rows = ["19.90", "-0.05", "0.00", "123456789012.34"].map(|row| number(row).to_disk());
    let (len, allocated) = measured(|| {
        let mut sums = Accumulator::new();
        rows.iter().for_each(|row| sums.add_disk(row).unwrap());
        sums.avg().unwrap().unwrap().with_disk(<[u8]>::len)
    });
    assert_eq!((len, allocated), (10, 0));
    let long = number("{7*5000}");
    assert_eq!(measured(|| long.with_disk(<[u8]>::len)), (2504, 0));
}
