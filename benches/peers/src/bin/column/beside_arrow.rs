//! The same calls to arrow-rs and to pagesum-arrow. Each makes and drops its result.

use arrow_array::{Array, ArrayRef, Datum};
use arrow_schema::{ArrowError, DataType};
use pagesum_testkit::{Contender, ROUNDS, factor, figure, medians, over, print_table};

use crate::batch::{ROWS, SHAPES, Shape};

pub const WORKS: [&str; 9] =
    ["parse", "print", "rescale down", "rescale up", "to f64", "add", "mul", "div", "rem"];

type Cast = fn(&dyn Array, &DataType) -> Result<ArrayRef, ArrowError>;
type Operator = fn(&dyn Datum, &dyn Datum) -> Result<ArrayRef, ArrowError>;
type Call = Box<dyn Fn() -> ArrayRef>;

/// Arrow's call, then ours.
fn calls(work: &str, shape: Shape) -> [Call; 2] {
    use arrow_arith::numeric as arrow;
    let cast = |array: ArrayRef, to: DataType| {
        [arrow_cast::cast as Cast, pagesum_arrow::cast].map(|cast| {
            let (array, to) = (array.clone(), to.clone());
            Box::new(move || cast(&array, &to).unwrap()) as Call
        })
    };
    let a = shape.array(1, 2);
    let operate = |operators: [Operator; 2], b: Shape| {
        operators.map(|operator| {
            let (a, b) = (a.clone(), b.array(2, 2));
            Box::new(move || operator(&a, &b).unwrap()) as Call
        })
    };
    let divisors = Shape { digits: (1, shape.digits.1), ..shape };
    match work {
        "parse" => cast(arrow_cast::cast(&a, &DataType::Utf8).unwrap(), shape.data_type(2)),
        "print" => cast(a, DataType::Utf8),
        "rescale down" => cast(shape.array(1, 6), shape.data_type(2)),
        "rescale up" => cast(a, shape.data_type(6)),
        "to f64" => cast(a, DataType::Float64),
        "add" => operate([arrow::add, pagesum_arrow::add], shape),
        "mul" => operate([arrow::mul, pagesum_arrow::mul], shape.factors()),
        "div" => operate([arrow::div, pagesum_arrow::div], divisors),
        "rem" => operate([arrow::rem, pagesum_arrow::rem], divisors),
        _ => unreachable!("no work is called {work}"),
    }
}

/// They give nanoseconds for a batch, once their results are seen to be the same.
pub fn contenders(work: &str, shape: Shape) -> [Contender<'static>; 2] {
    let calls = calls(work, shape);
    assert!(calls[0]() == calls[1](), "{work}, {}: the results differ", shape.name);
    calls.map(|call| over(vec![call], |call| call()))
}

pub fn measure(name: &str, is_wanted: &dyn Fn(&str) -> bool) {
    let row = |work: &str| {
        let times = SHAPES.map(|shape| medians(ROUNDS, &mut contenders(work, shape)));
        let per_row = times[0].iter().map(|time| figure(time / ROWS as f64));
        let ratios = times.iter().map(|pair| factor(pair[0] / pair[1]));
        [work.to_owned()].into_iter().chain(per_row).chain(ratios).collect()
    };
    let rows: Vec<_> = WORKS.into_iter().filter(|work| is_wanted(work)).map(row).collect();
    let header = [&["Work", "arrow-rs, ns", "pagesum, ns"][..], &SHAPES.map(|shape| shape.name)];
    print_table(name, &header.concat(), &rows);
}
