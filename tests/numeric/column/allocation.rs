//! Nothing is allocated for a row, be it easy or hard.

use pagesum::column::{Column, Error, Fields, I256, Output};
use pagesum::numeric::{Accumulator, Typmod, VarianceAccumulator};

use super::samples::Sample;
use crate::allocation::measured;
use crate::seeded;

const ROWS: usize = 70;

#[test]
fn operations_allocate_nothing() {
    let mut rng = seeded();
    for _ in 0..50 {
        let samples = [(); 2].map(|()| Sample::random(&mut rng, ROWS));
        let [a, b] = samples.each_ref().map(Sample::column);
        let (mut text, mut wire) = ((Vec::<i32>::new(), vec![]), (Vec::<i32>::new(), vec![]));
        a.print(&mut text.0, &mut text.1).unwrap();
        a.to_wire(&mut wire.0, &mut wire.1).unwrap();
        let operations: [&dyn Fn(Output<'_>) -> Result<usize, Error>; 7] = [
            &|out| out.add(a, b),
            &|out| out.mul(a, b),
            &|out| out.div(a, b),
            &|out| out.rem(a, b),
            &|out| out.rescale(a),
            &|out| out.parse(Fields::new(&text.0, &text.1)),
            &|out| out.from_wire(Fields::new(&wire.0, &wire.1)),
        ];
        for (index, operation) in operations.into_iter().enumerate() {
            let (mut values, mut validity) = ([I256::default(); ROWS], [0; ROWS]);
            let out = Output::new(&mut values, Typmod::new(76, 3).unwrap()).unwrap();
            let (result, bytes) = measured(|| operation(out.null_on_error(&mut validity)));
            assert_eq!((result.err(), bytes), (None, 0), "operation {index} on {a:?} and {b:?}");
        }
    }
}

#[test]
fn accumulators_that_have_grown_allocate_nothing() {
    for (coefficient, scale) in [(150, 2), (9 * 10_i128.pow(18), -2), (9 * 10_i128.pow(37), -2)] {
        let values = [coefficient; ROWS];
        let column = Column::new(&values, Typmod::new(38, scale).unwrap()).unwrap();
        let (mut sums, mut variances) = ([Accumulator::new()], [VarianceAccumulator::new()]);
        let mut add = || {
            sums[0].add_column(column);
            variances[0].add_column(column);
            Accumulator::add_by_group(&mut sums, &[0_u8; ROWS], column).unwrap();
            VarianceAccumulator::add_by_group(&mut variances, &[0_u8; ROWS], column).unwrap();
        };
        add();
        assert_eq!(measured(add).1, 0, "{coefficient}");
    }
}
