//! The same arguments must give the same array, or the same error, as in arrow-rs.

use arrow_arith::numeric;
use arrow_array::{
    Array, ArrayRef, Datum, Decimal32Array, Decimal64Array, Decimal128Array, Float64Array,
    Int32Array, Int64Array, Scalar, StringArray,
};
use arrow_cast::{CastOptions, cast};
use arrow_schema::{ArrowError, DataType};
use fastrand::Rng;
use pagesum_testkit::grid::{self, Style};

use crate::generate::{WIDTHS, decimal_type, decimals, lengths, nulls, number, seeded};

type Answer = Result<ArrayRef, ArrowError>;
type Operator = fn(&dyn Datum, &dyn Datum) -> Answer;

const OPERATORS: [(&str, Operator, Operator); 5] = [
    ("add", pagesum_arrow::add, numeric::add),
    ("sub", pagesum_arrow::sub, numeric::sub),
    ("mul", pagesum_arrow::mul, numeric::mul),
    ("div", pagesum_arrow::div, numeric::div),
    ("rem", pagesum_arrow::rem, numeric::rem),
];

/// Returns whether it was an array.
#[track_caller]
fn assert_same(ours: Answer, theirs: Answer, context: impl Fn() -> String) -> bool {
    let [ours, theirs] = [ours, theirs].map(|answer| answer.map_err(|error| error.to_string()));
    assert!(ours == theirs, "{}\nours: {ours:?}\nArrow's: {theirs:?}", context());
    ours.is_ok_and(|array| array.to_data().validate().is_ok())
}

#[test]
fn operators() {
    let (mut rng, mut arrays, mut errors) = (seeded(), 0, 0);
    for (rows, width) in
        lengths().flat_map(|rows| [WIDTHS; 3].concat().into_iter().map(move |it| (rows, it)))
    {
        let scalar = rng.usize(..6);
        let [a, b] = [0, 1].map(|side| {
            let (data_type, edges) = (decimal_type(&mut rng, width), rng.u8(..4) == 0);
            let array =
                decimals(&mut rng, &data_type, if side == scalar { 1 } else { rows }, edges);
            let datum: Box<dyn Datum> =
                if side == scalar { Box::new(Scalar::new(array)) } else { Box::new(array) };
            datum
        });
        for (name, ours, theirs) in OPERATORS {
            let context = || format!("{name} of {:?} and {:?}", a.get(), b.get());
            match assert_same(ours(&*a, &*b), theirs(&*a, &*b), context) {
                true => arrays += 1,
                false => errors += 1,
            }
        }
    }
    assert!(arrays > 2 * errors && errors > 400, "{arrays} arrays, {errors} errors");
}

/// With a small value on one side, only the rescaling of the other side can overflow.
#[test]
fn an_operand_overflows_when_its_scale_is_aligned() {
    let array = |value: i32, scale: i8| {
        Decimal32Array::from(vec![value; 200]).with_precision_and_scale(9, scale).unwrap()
    };
    for (a_scale, b_scale) in (-8..=9).flat_map(|a| (-8..=9).map(move |b| (a, b))) {
        for (a, b) in [(1, 300_000_000), (300_000_000, 1), (-1, 214_749), (214_749, -1)] {
            let (a, b) = (array(a, a_scale), array(b, b_scale));
            for (name, ours, theirs) in OPERATORS {
                assert_same(ours(&a, &b), theirs(&a, &b), || format!("{name} of {a:?} and {b:?}"));
            }
        }
    }
}

fn assert_casts(array: &dyn Array, to_type: &DataType) {
    for safe in [true, false] {
        let options = CastOptions { safe, ..CastOptions::default() };
        let theirs = arrow_cast::cast_with_options(array, to_type, &options);
        let ours = pagesum_arrow::cast_with_options(array, to_type, &options);
        assert_same(ours, theirs, || format!("{array:?} to {to_type}, safe: {safe}"));
    }
}

/// Arrow may panic on what lies under a null. This copy has zeros there.
fn with_zeroed_nulls(array: &dyn Array) -> ArrayRef {
    let texts = arrow_cast::cast(array, &DataType::Utf8).unwrap();
    arrow_cast::cast(&texts, array.data_type()).unwrap()
}

#[test]
fn casts_from_decimals() {
    use DataType::*;
    let mut rng = seeded();
    for (rows, width) in lengths().flat_map(|rows| WIDTHS.map(|width| (rows, width))) {
        let (data_type, edges) = (decimal_type(&mut rng, width), rng.u8(..3) == 0);
        let array = decimals(&mut rng, &data_type, rows, edges);
        for to_type in [Utf8, LargeUtf8, Utf8View, Float64, Int32, Int64, UInt8] {
            assert_casts(&array, &to_type);
        }
        let array = decimals(&mut rng, &data_type, rows, false);
        let zeroed = with_zeroed_nulls(&array);
        let others = [Decimal128(5, 6), Decimal32(9, 9), Decimal64(18, -128)];
        for to_type in WIDTHS.map(|width| decimal_type(&mut rng, width)).iter().chain(&others) {
            assert_casts(&zeroed, to_type);
            assert_same(pagesum_arrow::cast(&array, to_type), cast(&zeroed, to_type), String::new);
        }
    }
    let zeros = Decimal128Array::from(vec![0; 200]).with_precision_and_scale(5, -2).unwrap();
    assert_casts(&zeros, &Utf8);
    assert_casts(&zeros, &Decimal32(9, 9));
}

/// The arrays have values beyond their precision, as Arrow's arithmetic can produce them.
#[test]
fn a_row_is_cast_alone_as_it_is_among_others() {
    let mut rng = seeded();
    for width in [WIDTHS; 25].concat() {
        let data_type = decimal_type(&mut rng, width);
        let array = decimals(&mut rng, &data_type, 70, true);
        let to_types = WIDTHS.map(|width| decimal_type(&mut rng, width));
        for to_type in to_types.iter().chain(&[DataType::Float64, DataType::Int64]) {
            let whole = pagesum_arrow::cast(&array, to_type).unwrap();
            for row in 0..array.len() {
                let alone = pagesum_arrow::cast(&array.slice(row, 1), to_type).unwrap();
                assert_eq!(&alone, &whole.slice(row, 1), "{:?}", array.slice(row, 1));
            }
        }
    }
}

#[test]
fn the_nearest_float_at_every_length() {
    for rows in [1, 63, 64] {
        let array = Decimal128Array::from(vec![625 * 10_i128.pow(19); rows]);
        let array = array.with_precision_and_scale(38, 20).unwrap();
        let floats = pagesum_arrow::cast(&array, &DataType::Float64).unwrap();
        assert_eq!(&*floats, &Float64Array::from(vec![62.5; rows]));
    }
}

#[test]
fn a_sum_beyond_its_precision_does_not_wrap_around() {
    let (nines, to_type) = (10_i64.pow(18) - 1, DataType::Decimal128(38, 20));
    for rows in [1, 64, 256] {
        let array =
            Decimal64Array::from(vec![nines; rows]).with_precision_and_scale(18, 0).unwrap();
        let sums = pagesum_arrow::add(&array, &array).unwrap();
        assert_eq!(pagesum_arrow::cast(&sums, &to_type).unwrap().null_count(), rows);
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let error = pagesum_arrow::cast_with_options(&sums, &to_type, &strict).unwrap_err();
        assert!(error.to_string().contains("row 0: the value is out of range"), "{error}");
        // Where the integers hold it, the value is kept, as in Arrow.
        assert_casts(&sums, &DataType::Decimal128(20, 2));
    }
}

fn text(rng: &mut Rng, odd: bool) -> String {
    const ODD: &str = "|.|-|+.5|5.| 1 |\t2\n|\x0B3|\x0C4|1_000|0x1F|0o7|0b1|NaN|inf|1e3|-1.5E-2|1e|\
        0e9999999999|1e-99999|1e400|1,5|--1|1.2.3|\u{661}|1 2|000000000000000000000000000000000000001";
    if odd && rng.u8(..20) == 0 {
        return rng.choice(ODD.split('|').collect::<Vec<_>>()).unwrap().to_owned();
    }
    if rng.u8(..4) == 0 {
        use Style::*;
        let style = rng.choice([Blanks, CarriageReturn, Plus, Exponent, ExtraPlaces]).unwrap();
        let (digits, scale) = (rng.u32(2..=if odd { 76 } else { 6 }), rng.i32(-2..=8));
        return grid::text(rng, digits, scale, style);
    }
    let digits = if odd { *rng.choice(&[6, 16, 40, 76]).unwrap() } else { 6 };
    let mut text = number(rng, digits).to_string();
    if rng.u8(..4) > 0 {
        text.insert(rng.usize(1..=text.len()), '.');
    }
    text
}

#[test]
fn casts_from_strings() {
    let mut rng = seeded();
    for (rows, width) in lengths().flat_map(|rows| WIDTHS.map(|width| (rows, width))) {
        let odd = rng.bool();
        let texts = StringArray::from_iter_values((0..rows + 3).map(|_| text(&mut rng, odd)));
        let (offsets, bytes, _) = texts.into_parts();
        let texts = StringArray::new(offsets, bytes, nulls(&mut rng, rows + 3)).slice(2, rows);
        let from = rng.choice([DataType::Utf8, DataType::LargeUtf8, DataType::Utf8View]).unwrap();
        assert_casts(&arrow_cast::cast(&texts, &from).unwrap(), &decimal_type(&mut rng, width));
    }
}

#[test]
fn casts_from_floats_and_integers() {
    let mut rng = seeded();
    for (rows, width) in lengths().step_by(3).flat_map(|rows| WIDTHS.map(|width| (rows, width))) {
        let (to_type, bits, is_odd) = (decimal_type(&mut rng, width), rng.u32(..64), rng.bool());
        let integers = Vec::from_iter((0..rows).map(|_| rng.i64(..) >> bits.max(rng.u32(..64))));
        let floats = Vec::from_iter(integers.iter().map(|&integer| {
            match rng.u8(..40) {
                0 if is_odd => rng
                    .choice([f64::NAN, f64::INFINITY, -0.0, 5e-324, 0.499_999_999_999_999_94])
                    .unwrap(),
                1 if is_odd => integer as f64 * 10_f64.powi(rng.i32(0..70)),
                2..20 => integer as f64 / 8.0,
                _ => integer as f64 / 10_f64.powi(rng.i32(0..8)),
            }
        }));
        assert_casts(&Float64Array::new(floats.into(), nulls(&mut rng, rows)), &to_type);
        let narrow = integers.iter().map(|&integer| integer as i32).collect();
        assert_casts(&Int32Array::new(narrow, nulls(&mut rng, rows)), &to_type);
        assert_casts(&Int64Array::new(integers.into(), nulls(&mut rng, rows)), &to_type);
    }
}

#[test]
fn other_types_and_bad_arguments_go_to_arrow() {
    let mut rng = seeded();
    let mut array =
        |data_type, rows| with_zeroed_nulls(&decimals(&mut rng, &data_type, rows, false));
    let integers = Int32Array::from_iter_values(1..=200);
    let arrays: [&dyn Datum; 5] = [
        &integers,
        &Float64Array::from(vec![1.005; 200]),
        &array(DataType::Decimal128(9, 2), 200),
        &array(DataType::Decimal128(9, 2), 201),
        &array(DataType::Decimal64(9, 2), 200),
    ];
    for (a, b) in arrays.iter().flat_map(|a| arrays.map(|b| (*a, b))) {
        for (name, ours, theirs) in OPERATORS {
            assert_same(ours(a, b), theirs(a, b), || name.to_owned());
        }
        assert_casts(a.get().0, b.get().0.data_type());
    }
}
