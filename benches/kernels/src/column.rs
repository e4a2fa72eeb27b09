//! Each column kernel, on 128-bit values of up to 14 digits, of which a tenth are null.

use pagesum::column::{Bitmap, Column, Comparison, Error, Fields, Output};
use pagesum::numeric::{Accumulator, Numeric, Typmod};

use crate::workloads::{Choice, Prepared, Reach, Workload, noise};

/// Few enough to follow instruction by instruction.
pub const ROWS: usize = 512;

pub const WORKLOADS: &[Workload] = &[
    traced("column-add", |on| fill(on, 2, |out, x| out.add(x.a(), x.b()), |a, b| a + b)),
    traced("column-mul", |on| fill(on, 4, |out, x| out.mul(x.a(), x.b()), |a, b| a * b)),
    traced("column-div", |on| {
        fill(on, 4, |out, x| out.div(x.a(), x.b()), |a, b| rounded(a * 10_000, b))
    }),
    traced("column-round", |on| fill(on, 0, |out, x| out.rescale(x.a()), |a, _| rounded(a, 100))),
    traced("column-parse", |on| fill(on, 2, |out, x| out.parse(x.fields(&x.text)), |a, _| a)),
    traced("column-from-wire", |on| {
        fill(on, 2, |out, x| out.from_wire(x.fields(&x.wire)), |a, _| a)
    }),
    traced("column-from-f64", |on| {
        fill(on, 2, |out, x| out.from_f64(&x.floats, Some(x.validity())), |a, _| a)
    }),
    traced("column-print", |on| encode(on, |a, to| a.print(&mut to.0, &mut to.1), |x| &x.text)),
    traced("column-to-wire", |on| encode(on, |a, to| a.to_wire(&mut to.0, &mut to.1), |x| &x.wire)),
    traced("column-to-f64", to_f64),
    traced("column-compare", compare),
    traced("column-sum", sum),
    traced("column-min", min),
];

pub const fn traced(name: &'static str, prepare: fn(Choice) -> Prepared) -> Workload {
    let reach = Reach::CAndPlainLoops;
    Workload { name, traced_as: Some("column"), units: ROWS, unit_bytes: None, reach, prepare }
}

/// Offsets and bytes.
type Encoded = (Vec<i32>, Vec<u8>);

/// Two columns of scale 2, and the first in other forms. A null of the first has the value 0.
struct Inputs {
    choice: Choice,
    values: [Vec<i128>; 2],
    validity: [u8; ROWS / 8],
    text: Encoded,
    wire: Encoded,
    floats: Vec<f64>,
}

fn typmod(scale: i32) -> Typmod {
    Typmod::new(38, scale).unwrap()
}

fn number(coefficient: i128) -> Numeric {
    Numeric::from_scaled_i128(coefficient, 2).unwrap()
}

/// Half away from zero.
pub fn rounded(dividend: i128, divisor: i128) -> i128 {
    (2 * dividend.abs() + divisor.abs()) / (2 * divisor.abs()) * (dividend * divisor).signum()
}

impl Inputs {
    fn new(choice: Choice) -> Self {
        let value = |word: u64| {
            let magnitude = (word >> 8) % 10_u64.pow(1 + word as u32 / 2 % 14) + 1;
            i128::from(magnitude) * if word & 1 == 1 { -1 } else { 1 }
        };
        let mut values = [5, 6].map(|seed| noise(seed).map(value).take(ROWS).collect::<Vec<_>>());
        let mut validity = [0; _];
        for ((row, value), word) in values[0].iter_mut().enumerate().zip(noise(7)) {
            *value *= i128::from(word % 10 > 0);
            validity[row / 8] |= u8::from(*value != 0) << (row % 8);
        }
        let encoded = |encode: fn(&Numeric) -> Vec<u8>| {
            let (mut offsets, mut bytes) = (vec![0], Vec::new());
            for &value in &values[0] {
                bytes.extend(if value == 0 { Vec::new() } else { encode(&number(value)) });
                offsets.push(bytes.len() as i32);
            }
            (offsets, bytes)
        };
        let (text, wire) = (encoded(|value| value.to_string().into()), encoded(Numeric::to_wire));
        let floats = values[0].iter().map(|&value| value as f64 / 100.0).collect();
        Self { choice, values, validity, text, wire, floats }
    }

    fn validity(&self) -> Bitmap<'_> {
        Bitmap::new(&self.validity, 0)
    }

    fn a(&self) -> Column<'_> {
        let column = Column::new(&self.values[0], typmod(2)).unwrap();
        self.choice
            .0
            .into_iter()
            .fold(column, Column::with_kernel)
            .with_validity(self.validity())
            .unwrap()
    }

    fn b(&self) -> Column<'_> {
        Column::new(&self.values[1], typmod(2)).unwrap()
    }

    fn fields<'a>(&'a self, (offsets, bytes): &'a Encoded) -> Fields<'a> {
        Fields::new(offsets, bytes).with_validity(self.validity()).unwrap()
    }

    /// `None` for a null.
    fn rows(&self) -> impl Iterator<Item = Option<(i128, i128)>> {
        self.values[0].iter().zip(&self.values[1]).map(|(&a, &b)| (a != 0).then_some((a, b)))
    }
}

fn fill(
    choice: Choice,
    scale: i32,
    operation: fn(Output<'_>, &Inputs) -> Result<usize, Error>,
    expected: fn(i128, i128) -> i128,
) -> Prepared {
    Prepared::new(
        (Inputs::new(choice), vec![1; ROWS], [0; ROWS / 8]),
        move |(inputs, results, validity)| {
            let output = Output::new(results, typmod(scale)).unwrap().with_validity(validity);
            operation(choice.0.into_iter().fold(output, Output::with_kernel), inputs).unwrap()
        },
        move |(inputs, results, validity), _| {
            let expected = inputs.rows().map(|row| row.map_or(0, |(a, b)| expected(a, b)));
            *validity == inputs.validity && expected.eq(results.iter().copied())
        },
    )
}

fn encode(
    choice: Choice,
    append: fn(Column<'_>, &mut Encoded) -> Result<(), Error>,
    expected: fn(&Inputs) -> &Encoded,
) -> Prepared {
    Prepared::new(
        (Inputs::new(choice), Encoded::default()),
        move |(inputs, encoded)| {
            encoded.0.clear();
            encoded.1.clear();
            append(inputs.a(), encoded).unwrap();
        },
        move |(inputs, encoded), ()| encoded == expected(inputs),
    )
}

fn to_f64(choice: Choice) -> Prepared {
    Prepared::new(
        (Inputs::new(choice), vec![1.0; ROWS]),
        |(inputs, floats)| inputs.a().to_f64(floats).unwrap(),
        |(inputs, floats), ()| *floats == inputs.floats,
    )
}

fn compare(choice: Choice) -> Prepared {
    Prepared::new(
        (Inputs::new(choice), [0; ROWS / 8]),
        |(inputs, matches)| inputs.a().compare(Comparison::Less, inputs.b(), matches).unwrap(),
        |(inputs, _), count| count == inputs.rows().flatten().filter(|(a, b)| a < b).count(),
    )
}

fn sum(choice: Choice) -> Prepared {
    Prepared::new(
        (Inputs::new(choice), Accumulator::new(), 0),
        |(inputs, total, calls)| {
            total.add_column(inputs.a());
            *calls += 1;
        },
        |(inputs, total, calls), ()| {
            total.sum() == Ok(Some(number(inputs.values[0].iter().sum::<i128>() * calls)))
        },
    )
}

fn min(choice: Choice) -> Prepared {
    Prepared::new(
        Inputs::new(choice),
        |inputs| inputs.a().min(),
        |inputs, least| least == inputs.rows().flatten().map(|(a, _)| number(a)).min(),
    )
}
