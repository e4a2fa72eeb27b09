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
    for _ in 0..30 {
        let samples = [(); 2].map(|()| Sample::random(&mut rng, ROWS));
        let [a, b] = samples.each_ref().map(Sample::column);
        let (mut offsets, mut bytes) =
            (Vec::<i32>::with_capacity(ROWS + 1), Vec::with_capacity(1 << 16));
        let mut everything = || {
            let (mut values, mut bits, mut floats) =
                ([I256::default(); ROWS], [0; ROWS], [0.0; ROWS]);
            let mut run = |operation: &dyn Fn(Output<'_>) -> Result<usize, Error>| {
                let output = Output::new(&mut values, Typmod::new(76, 10).unwrap()).unwrap();
                operation(output.null_on_error(&mut bits)).unwrap();
            };
            run(&|out| out.add(a, b));
            run(&|out| out.mul(a, b));
            run(&|out| out.div(a, b));
            run(&|out| out.rem(a, b));
            run(&|out| out.rescale(a));
            a.to_f64(&mut floats).unwrap();
            run(&|out| out.from_f64(&floats, None));
            a.print(&mut offsets, &mut bytes).unwrap();
            run(&|out| out.parse(Fields::new(&offsets, &bytes)));
            offsets.clear();
            a.to_wire(&mut offsets, &mut bytes).unwrap();
            run(&|out| out.from_wire(Fields::new(&offsets, &bytes)));
            offsets.clear();
            bytes.clear();
        };
        // The first use chooses the kernels.
        everything();
        assert_eq!(measured(everything).1, 0, "{a:?} {b:?}");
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
