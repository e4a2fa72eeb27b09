//! The same call to arrow-rs and to pagesum-arrow. Each makes and drops its result.

use fastrand::Rng;
use pagesum_testkit::grid::Shape;

use crate::cell::{Family, Grid};
use crate::work::{Inputs, Operator, Task, Work};

pub fn draw(grid: &mut Grid, rng: &mut Rng, shape: Shape) {
    let task = Task::draw(rng, shape);
    measure(grid, rng, &task);
}

pub fn measure(grid: &mut Grid, rng: &mut Rng, task: &Task) {
    let rows = task.shape.rows;
    let family =
        if (1000..=100_000).contains(&rows) { Family::Arrow } else { Family::ArrowOtherLengths };
    let Some(race) = grid.race(family, format!("Arrow: {task}")) else { return };
    let operator: Operator = match task.work {
        Work::Add => pagesum_arrow::add,
        Work::Sub => pagesum_arrow::sub,
        Work::Mul => pagesum_arrow::mul,
        Work::Div => pagesum_arrow::div,
        _ => pagesum_arrow::rem,
    };
    let inputs = task.inputs(rng);
    let ours = || {
        match &inputs {
            Inputs::Binary(_, [a, b]) => operator(a, b),
            Inputs::Cast(array, to) => pagesum_arrow::cast(array, to),
        }
        .unwrap()
    };
    race.check(ours() == inputs.by_arrow());
    race.run(rows, || inputs.by_arrow(), ours);
}
