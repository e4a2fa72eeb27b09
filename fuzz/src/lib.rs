//! What the targets hold against the parsers of NUMERIC and of columns.

use pagesum::column::{self, Column, Fields, I256, Output};
use pagesum::cpu::Kernel;
use pagesum::numeric::{Error, Numeric, Rounding, Typmod};

/// It survives each format with its digits and its scale.
pub fn assert_round_trips(value: &Numeric) {
    let (text, wire) = (value.to_string(), value.to_wire());
    for again in [text.parse(), Numeric::from_wire(&wire), Numeric::from_disk(&value.to_disk())] {
        let again = again.expect("we read what we write");
        assert!(again == *value && again.scale() == value.scale() && again.to_wire() == wire);
    }
}

/// Every kernel reads a column as `Numeric` reads each row.
///
/// Three bytes give the scale, the rounding and the precision. Commas part the rest into fields,
/// each of which is repeated to fill a vector.
pub fn assert_column_agrees(
    input: &[u8],
    together: fn(Output<'_>, Fields<'_>) -> Result<usize, column::Error>,
    singly: fn(&[u8]) -> Result<Numeric, Error>,
) {
    use Rounding::{AwayFromZero, Ceiling, Exact, Floor, HalfAwayFromZero, HalfEven, TowardZero};
    const COPIES: usize = 9;
    let [scale, rounding, precision, body @ ..] = input else { return };
    let typmod = Typmod::new(76 - i32::from(precision % 76), (*scale as i8).into()).unwrap();
    let rounding = [HalfAwayFromZero, HalfEven, TowardZero, AwayFromZero, Floor, Ceiling, Exact]
        [usize::from(rounding % 7)];

    let (mut starts, mut ends, mut expected, mut start) = (vec![], vec![], vec![], 0);
    for field in body.split(|&byte| byte == b',').take(8) {
        let value = singly(field)
            .and_then(|value| value.round_with(typmod.scale(), rounding)?.apply_typmod(typmod));
        starts.extend([start; COPIES]);
        ends.extend([start + field.len() as i32; COPIES]);
        expected.extend(vec![value.ok().filter(Numeric::is_finite); COPIES]);
        start += field.len() as i32 + 1;
    }
    // The kernels leave the fields near the end alone.
    let bytes = [body, &[b'7'; 32]].concat();
    for kernel in Kernel::available() {
        let (mut values, mut validity) = (vec![I256::default(); starts.len()], [0; COPIES]);
        let output = Output::new(&mut values, typmod).unwrap().null_on_error(&mut validity);
        let fields = Fields::between(&starts, &ends, &bytes).unwrap();
        together(output.rounding(rounding).with_kernel(kernel), fields).unwrap();
        let column = Column::new(&values, typmod).unwrap();
        let column = column.with_validity(column::Bitmap::new(&validity, 0)).unwrap();
        for (row, expected) in expected.iter().enumerate() {
            assert_eq!(column.get(row), *expected, "{kernel}, row {row}");
        }
    }
}
