//! Text, the binary formats and floats.

use fastrand::Rng;
use pagesum::column::{Error, Fields, Output};
use pagesum::numeric::{self, Numeric, Rounding, Typmod};
use pagesum_testkit::grid::{self, Style};

use super::samples::{Sample, Target, Validity, integer, kernels, lengths, power_of_ten};
use crate::seeded;

/// Mostly near the scale, and short enough for the kernels.
fn value(rng: &mut Rng, scale: i32) -> Numeric {
    let digits = rng.choice([4, 9, 14, 14, 17, 31, 34, 80]).unwrap();
    let places = if rng.bool() { scale } else { scale + rng.i32(-9..=18) };
    match rng.u8(..60) {
        0 => rng.choice([Numeric::NAN, Numeric::INFINITY, Numeric::NEG_INFINITY]).unwrap(),
        _ => integer(rng, digits) * power_of_ten(-places),
    }
}

fn text(rng: &mut Rng, scale: i32) -> Vec<u8> {
    const ODD: &str = "|.|-|+|-.|+.5|5.| 1 |\t2\n|1_000|_1|0x1F|0b1|1e3|-1.5E-2|1e|1e-200|1e200|\
        0e999|1e9999999999|--1|1-|1.2.3|1 2|-0|-0.000|00000000000000000000000000000001";
    let text = value(rng, scale).to_string();
    match rng.u8(..12) {
        3 | 4 => {
            use Style::*;
            let style = rng.choice([Blanks, CarriageReturn, Exponent, ExtraPlaces]).unwrap();
            let digits = rng.choice([2, 9, 18, 30, 76]).unwrap();
            grid::text(rng, digits, scale, style).into()
        }
        0 => rng.choice(ODD.split('|').collect::<Vec<_>>()).unwrap().into(),
        1 => format!("+{text}").into(),
        2 => text.replacen("0.", ".", 1).into(),
        _ => text.into(),
    }
}

fn spoil(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let at = rng.usize(..=bytes.len());
    match (rng.u8(..4), bytes.get_mut(at)) {
        (0, _) => bytes.truncate(at),
        (1, Some(byte)) => *byte = rng.choice([0, 1, b'.', b'-', b'/', b':', 0x27, 0xFF]).unwrap(),
        (_, Some(byte)) => *byte ^= 1 << rng.u8(..8),
        (_, None) => bytes.extend([0, 0]),
    }
}

fn assert_decoder(
    make: fn(&mut Rng, i32) -> Vec<u8>,
    read: fn(&[u8]) -> Result<Numeric, numeric::Error>,
    decode: fn(Output<'_>, Fields<'_>) -> Result<usize, Error>,
) {
    let mut rng = seeded();
    for rows in lengths().flat_map(|rows| [rows; 3]) {
        let (target, validity) = (Target::random(&mut rng, 5), Validity::random(&mut rng, rows));
        let (mut bytes, mut offsets, spoiled) = (Vec::new(), vec![0], rng.choice([0, 64]).unwrap());
        for _ in 0..rows {
            let mut field = make(&mut rng, target.typmod.scale());
            if rng.u8(..) < spoiled {
                spoil(&mut rng, &mut field);
            }
            bytes.extend(field);
            offsets.push(bytes.len() as i32);
        }
        let field = |row: usize| &bytes[offsets[row] as usize..offsets[row + 1] as usize];
        let exact: Vec<_> =
            (0..rows).map(|row| validity.holds(row).then(|| read(field(row)))).collect();
        // The offsets of a null may be anything.
        let [starts, ends] = [0, 1].map(|next| {
            let offset =
                |row| if validity.holds(row) { offsets[row + next].into() } else { rng.i64(..) };
            (0..rows).map(offset).collect::<Vec<_>>()
        });
        let fields = match rng.bool() {
            true => Fields::new(&offsets, &bytes),
            false => Fields::between(&starts, &ends, &bytes).unwrap(),
        };
        let fields = validity.bitmap().map_or(fields, |bits| fields.with_validity(bits).unwrap());
        target.assert_gives(
            &exact,
            |out| decode(out, fields),
            |row| field(row).escape_ascii().to_string(),
        );
    }
}

#[test]
fn parse() {
    let read = |text: &[u8]| str::from_utf8(text).or(Err(numeric::Error::InvalidText))?.parse();
    assert_decoder(text, read, |out, fields| out.parse(fields));
}

#[test]
fn an_empty_field_can_be_null_while_bad_text_stays_an_error() {
    let rows = ["1", "", " \r", "2.5 ", "-"];
    let (mut offsets, mut bytes) = (vec![0], Vec::new());
    for text in rows[..4].iter().cycle().take(1100).chain(&rows[4..]) {
        bytes.extend(text.bytes());
        offsets.push(bytes.len() as i32);
    }
    let invalid = |row| Err(Error::Row { row, cause: numeric::Error::InvalidText });
    for kernel in kernels() {
        let (mut values, mut validity) = ([7_i64; 1101], [0; 138]);
        let mut parse = |fields: Fields<'_>| {
            let output = Output::integers(&mut values[..fields.len()]).with_kernel(kernel);
            output.with_validity(&mut validity).parse(fields)
        };
        assert_eq!(parse(Fields::new(&offsets, &bytes)), invalid(1));
        assert_eq!(parse(Fields::new(&offsets, &bytes).empty_as_null()), invalid(1100));
        assert_eq!(parse(Fields::new(&offsets[..1101], &bytes).empty_as_null()), Ok(550));
        assert!(values[..1100].chunks(4).all(|four| four == [1, 0, 0, 3]));
        assert_eq!(validity[..137], [0b1001_1001; 137]);
    }
}

#[test]
fn from_wire() {
    let make = |rng: &mut Rng, scale| value(rng, scale).to_wire();
    assert_decoder(make, Numeric::from_wire, |out, fields| out.from_wire(fields));
}

#[test]
fn from_disk() {
    let make = |rng: &mut Rng, scale| value(rng, scale).to_disk();
    assert_decoder(make, Numeric::from_disk, |out, fields| out.from_disk(fields));
}

#[test]
fn print_and_to_wire() {
    let mut rng = seeded();
    for rows in lengths().flat_map(|rows| [rows; 3]) {
        let sample = Sample::random(&mut rng, rows);
        let expected = |encode: fn(&Numeric) -> Vec<u8>| {
            let (mut offsets, mut bytes) = (vec![3], b"old".to_vec());
            for value in &sample.values {
                bytes.extend(value.iter().flat_map(encode));
                offsets.push(bytes.len() as i64);
            }
            (offsets, bytes.escape_ascii().to_string())
        };
        let (text, wire) = (expected(|it| it.to_string().into()), expected(Numeric::to_wire));
        for kernel in kernels() {
            let (mut narrow, mut wide) = (Vec::<i32>::new(), Vec::<i64>::new());
            let (column, mut bytes) = (sample.column().with_kernel(kernel), b"old".to_vec());
            column.slice(0..rows / 3).print(&mut narrow, &mut bytes).unwrap();
            column.slice(rows / 3..rows).print(&mut narrow, &mut bytes).unwrap();
            let narrow = narrow.into_iter().map(i64::from).collect();
            assert_eq!((narrow, bytes.escape_ascii().to_string()), text, "{kernel}");
            bytes.truncate(3);
            column.to_wire(&mut wide, &mut bytes).unwrap();
            assert_eq!((wide, bytes.escape_ascii().to_string()), wire, "{kernel}, {column:?}");
        }
    }
}

#[test]
fn to_f64() {
    let mut rng = seeded();
    for rows in lengths().flat_map(|rows| [rows; 3]) {
        let sample = Sample::random(&mut rng, rows);
        let float = |value: &Option<Numeric>| value.as_ref().map_or(0.0, |it| it.to_f64().unwrap());
        let expected: Vec<_> = sample.values.iter().map(float).map(f64::to_bits).collect();
        for kernel in kernels() {
            let mut floats = vec![f64::NAN; rows];
            sample.column().with_kernel(kernel).to_f64(&mut floats).unwrap();
            for ((found, expected), value) in floats.iter().zip(&expected).zip(&sample.values) {
                assert_eq!(found.to_bits(), *expected, "{kernel}: {value:?} gave {found}");
            }
        }
    }
}

#[test]
fn from_f64() {
    let mut rng = seeded();
    for rows in lengths().flat_map(|rows| [rows; 3]) {
        let (target, validity) = (Target::random(&mut rng, 5), Validity::random(&mut rng, rows));
        let mut float = || {
            let places = target.typmod.scale() + rng.i32(0..=2);
            let near = (integer(&mut rng, 17) * power_of_ten(-places)).to_f64().unwrap();
            match rng.u8(..16) {
                0 => f64::from_bits(rng.u64(..)),
                1 => rng.choice([f64::NAN, f64::NEG_INFINITY, -0.0, 5e-324, f64::MAX]).unwrap(),
                // A few steps from a tie, where the fifteenth digit decides.
                2..8 => f64::from_bits(
                    near.to_bits().wrapping_add_signed(rng.i64(-60..=60) >> rng.u8(..5)),
                ),
                _ => near,
            }
        };
        let floats: Vec<_> = (0..rows).map(|_| float()).collect();
        let cast = |float: f64| {
            let value = Numeric::from_f64(float);
            let loses_digits = float.is_finite() && value.to_f64() != Ok(float);
            if loses_digits && target.rounding == Rounding::Exact {
                Err(numeric::Error::Inexact)
            } else {
                Ok(value)
            }
        };
        let exact = (0..rows).map(|row| validity.holds(row).then(|| cast(floats[row])));
        target.assert_gives(
            &exact.collect::<Vec<_>>(),
            |out| out.from_f64(&floats, validity.bitmap()),
            |row| format!("{:e}", floats[row]),
        );

        // The standard library prints every digit of a float, if it is asked for enough.
        let all_digits = |float: f64| {
            let value: Numeric = format!("{float:.1074}").parse().unwrap();
            assert_eq!(Numeric::from_f64_exact(float).to_string(), value.trim_scale().to_string());
            Ok(value)
        };
        let exact =
            (0..rows.min(8)).map(|row| validity.holds(row).then(|| all_digits(floats[row])));
        target.assert_gives(
            &exact.collect::<Vec<_>>(),
            |out| out.from_f64_exact(&floats[..rows.min(8)], validity.bitmap()),
            |row| format!("{:e}", floats[row]),
        );
    }
}

#[test]
fn exact_rounding_refuses_a_float_of_more_than_15_digits() {
    let floats = [0.3, 0.1 + 0.2, 9_007_199_254_740_991.0, 19.9_f64.next_up(), -19.9, 1e15];
    for kernel in kernels() {
        let (mut values, mut validity) = ([0_i64; 6], [0]);
        let output = Output::new(&mut values, Typmod::new(18, 1).unwrap()).unwrap();
        let output = output.with_kernel(kernel).rounding(Rounding::Exact);
        assert_eq!(output.null_on_error(&mut validity).from_f64(&floats, None), Ok(3));
        assert_eq!(values, [3, 0, 0, 0, -199, 10_000_000_000_000_000]);
    }
}
