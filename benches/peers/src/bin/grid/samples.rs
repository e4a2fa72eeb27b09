//! Everyday cells that are measured on every seed.

use arrow_schema::DataType;
use fastrand::Rng;
use pagesum_testkit::grid::{Operands, Shape, Style};

use crate::cell::Grid;
use crate::column::{self, Interface};
use crate::groups::{self, Aggregate};
use crate::work::{Task, Work};
use crate::{arrow, single};

pub fn measure(grid: &mut Grid) {
    let (money, rng) = (Shape::MONEY, &mut Rng::with_seed(0));
    let (narrow, medium) =
        (Shape { bits: 32, digits: [4, 4], ..money }, Shape { bits: 64, digits: [8, 8], ..money });
    let mut tasks = vec![
        (Work::Add, Shape { scales: [2, 6], ..money }),
        (Work::Div, Shape { operands: Operands::ConstantRight, digits: [12, 3], ..money }),
        (Work::Parse, Shape { style: Style::Blanks, ..money }),
        (Work::Parse, Shape { style: Style::Exponent, ..money }),
        (Work::FromFloat, money),
        (Work::FromInteger, money),
    ];
    for work in [Work::Add, Work::Mul] {
        let most_rows = if pagesum_testkit::quick() { 4000 } else { 4_000_000 };
        tasks.extend(
            [narrow, medium, Shape { rows: 100, ..money }, Shape { rows: most_rows, ..money }]
                .map(|shape| (work, shape)),
        );
    }
    for (work, shape) in tasks.into_iter().chain([(Work::Div, narrow), (Work::Div, medium)]) {
        let mut task = Task::new(work, shape, rng);
        task.other_type = if work == Work::Parse { DataType::Utf8 } else { task.other_type };
        arrow::measure(grid, rng, &task);
    }
    column::compare(
        grid,
        rng,
        Shape { operands: Operands::ConstantRight, ..medium },
        Interface::Rust,
    );
    for (groups, aggregate) in
        [4, 500_000].into_iter().flat_map(|it| [(it, Aggregate::Sum), (it, Aggregate::Min)])
    {
        [true, false].into_iter().for_each(|is_compact| {
            groups::measure(grid, rng, Shape { groups, ..money }, aggregate, is_compact)
        });
    }
    let singles = [
        (single::Work::Add, [12, 12], true),
        (single::Work::ToFloat, [12, 12], false),
        (single::Work::ToFloat, [23, 23], false),
        (single::Work::Parse, [23, 23], false),
        (single::Work::Hash, [23, 23], false),
        (single::Work::Add, [45, 45], false),
        (single::Work::Mul, [45, 5], false),
    ];
    for (work, digits, is_mixed) in singles {
        single::measure(grid, rng, Shape { digits, scales: [4, 4], ..money }, work, is_mixed);
    }
}
