//! Bad arguments.

use pagesum::column::{Bitmap, Column, Comparison, Constant, Error, Fields, I256, Output};
use pagesum::numeric::{Accumulator, Numeric, Rounding, Typmod};

use crate::number;

fn typmod(precision: i32, scale: i32) -> Typmod {
    Typmod::new(precision, scale).unwrap()
}

#[track_caller]
fn assert_fails<T>(result: Result<T, Error>, sqlstate: &str, message: &str) {
    let error = result.err().expect("it succeeded");
    assert_eq!((error.sqlstate(), &*error.to_string()), (sqlstate, message));
}

#[test]
fn bad_arguments_name_their_cause() {
    let (three, out) = (Column::integers(&[1, 0, 3]), &mut [0; 3]);
    let lengths = |found| format!("the operation has 3 rows, but an argument has {found}");
    assert_fails(
        Column::new(&[1], typmod(10, 2)),
        "22023",
        "32-bit integers cannot hold numeric(10,2)",
    );
    assert_fails(
        Output::new(out, typmod(5, 128)),
        "22023",
        "a column cannot be numeric(5,128): its scale must be -128 to 127",
    );
    assert_eq!(Column::from_bytes::<i64>(&[0; 9], typmod(5, 0)).err(), Some(Error::PartialValue));
    assert_fails(three.with_validity(Bitmap::new(&[0], 6)), "22023", &lengths(2));
    assert_fails(three.with_validity(Bitmap::new(&[0], usize::MAX)), "22023", &lengths(0));
    assert_fails(Output::integers(out).add(three, three.slice(1..3)), "22023", &lengths(2));
    assert_fails(Output::integers(out).with_validity(&mut []).add(three, 1), "22023", &lengths(0));
    assert_fails(three.compare(Comparison::Less, 1, &mut []), "22023", &lengths(0));
    assert_fails(three.to_f64(&mut [0.0; 4]), "22023", &lengths(4));
    assert_fails(Output::integers(out).div(6, three), "22012", "row 1: division by zero");
    for value in ["NaN", "1e-128", "1e205", "{7*78}"] {
        assert_eq!(Constant::try_from(&number(value)).err(), Some(Error::Constant), "{value}");
    }
    for offsets in [[0, 1, 0, 1], [0, 1, 41, 41], [0, 1, -1, 2]] {
        let fields = Fields::new(&offsets, &[b'1'; 40]);
        let result = Output::integers(out).null_on_error(&mut [0]).parse(fields);
        assert_fails(result, "22023", "row 1: its offsets are no range within the bytes");
    }
    let mut groups = [Accumulator::new()];
    let result = Accumulator::add_by_group(&mut groups, &[0, 0, 1], three);
    assert_fails(result, "22023", "row 2: its group index is beyond the groups");
    assert_eq!(groups[0].count(), 0);
}

#[test]
fn the_first_failure_wins_between_a_null_and_an_error() {
    let divide = |values: &[i32; 3], bits| {
        let bits = [bits];
        let column = Column::integers(values).with_validity(Bitmap::new(&bits, 0)).unwrap();
        Output::integers(&mut [0; 3]).div(1, column)
    };
    let message = "row 1: it is null, and the output has no validity bitmap";
    assert_fails(divide(&[1, 0, 0], 0b101), "23502", message);
    assert_fails(divide(&[0, 1, 1], 0b101), "22012", "row 0: division by zero");
}

#[test]
fn an_intermediate_may_pass_256_bits() {
    let (values, mut out) = ([I256::MAX, I256::MIN], [0_i128; 2]);
    let huge = Column::new(&values, typmod(76, 76)).unwrap();
    Output::new(&mut out, typmod(10, 4)).unwrap().mul(huge, huge).unwrap();
    assert_eq!(out, [33_5195; 2]);
}

#[test]
fn exact_rounding_of_one_value() {
    use pagesum::numeric::Error::Inexact;
    assert_eq!(number("1.250").round_with(2, Rounding::Exact), Ok(number("1.25")));
    assert_eq!(number("1.251").round_with(2, Rounding::Exact), Err(Inexact));
    assert_eq!(number("1200").to_scaled_i128(-2, Rounding::Exact), Ok(12));
    assert_eq!(number("1210").to_scaled_i128(-2, Rounding::Exact), Err(Inexact));
    assert_eq!(number("1.{0*60}1").to_integer::<i32>(Rounding::Exact), Err(Inexact));
    assert_eq!(Numeric::ZERO.round_with(-9, Rounding::Exact), Ok(Numeric::ZERO));
    assert_eq!(Inexact.sqlstate(), "22000");
}

/// The zeros are never touched, so they take no memory.
#[cfg(target_pointer_width = "64")]
#[test]
fn offsets_of_32_bits_do_not_wrap() {
    let start = i32::MAX as usize - 25;
    let (mut offsets, mut bytes) = (Vec::<i32>::new(), vec![0; start + (1 << 16)]);
    bytes.truncate(start);
    let result = Column::integers(&[1_234_567_890; 40]).print(&mut offsets, &mut bytes);
    assert_fails(result, "54000", "row 2: the bytes are too long for 32-bit offsets");
    assert_eq!((offsets.len(), bytes.len()), (0, start));
}
