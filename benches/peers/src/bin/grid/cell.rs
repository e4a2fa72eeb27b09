//! How a cell is timed, and the groups of cells that share a target.

use std::hint::black_box;

use pagesum_testkit::{Contender, interleave, median, median_ratio, quick, time};

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Arrow,
    ArrowOtherLengths,
    Reductions,
    Columns,
    GroupStates,
    GroupAccumulators,
    Singles,
    Long,
}

impl Family {
    pub const ALL: [Self; 8] = [
        Self::Arrow,
        Self::ArrowOtherLengths,
        Self::Reductions,
        Self::Columns,
        Self::GroupStates,
        Self::GroupAccumulators,
        Self::Singles,
        Self::Long,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Arrow => "`pagesum-arrow`, 1,000 to 100,000 rows",
            Self::ArrowOtherLengths => "`pagesum-arrow`, fewer or more rows",
            Self::Reductions => "Comparison, sum, min and max of a column",
            Self::Columns => "Other work on columns, from Rust and C",
            Self::GroupStates => "By group, in the compact states",
            Self::GroupAccumulators => "By group, in accumulators",
            Self::Singles => "Single values of up to 76 digits",
            Self::Long => "Single values of 100 digits",
        }
    }

    /// The least ratio that a cell should reach.
    pub fn target(self) -> f64 {
        match self {
            Self::GroupAccumulators => 0.6,
            Self::GroupStates | Self::Singles => 0.9,
            Self::Long => 0.4,
            _ if cfg!(feature = "c-kernels") => 0.95,
            _ => 0.9,
        }
    }
}

pub struct Cell {
    pub family: Family,
    pub label: String,
    pub target: f64,
    /// The peer's time divided by ours.
    pub ratio: f64,
    /// The peer's nanoseconds for a row, and ours.
    pub times: [f64; 2],
}

pub struct Grid {
    wanted: Vec<String>,
    cells: Vec<Cell>,
}

/// A cell that has been described, and is still to be timed.
pub struct Race<'a> {
    grid: &'a mut Grid,
    family: Family,
    label: String,
    pub target: f64,
}

impl Grid {
    pub fn new(wanted: Vec<String>) -> Self {
        Self { wanted, cells: Vec::new() }
    }

    /// `None` if the arguments leave this cell out.
    pub fn race(&mut self, family: Family, label: String) -> Option<Race<'_>> {
        let is_wanted = self.wanted.iter().all(|part| label.contains(part));
        is_wanted.then(|| Race { grid: self, family, label, target: family.target() })
    }

    pub fn into_cells(self) -> Vec<Cell> {
        self.cells
    }
}

impl Race<'_> {
    pub fn check(&self, agrees: bool) {
        assert!(agrees, "{}: the result differs from the peer's", self.label);
    }

    /// Times two calls that each process `rows` rows. A cell near its target is timed again with
    /// more rounds, and then only the second measurement counts.
    pub fn run<P, O>(self, rows: usize, mut peer: impl FnMut() -> P, mut ours: impl FnMut() -> O) {
        let peer = &mut |passes| (0..passes).for_each(|_| drop(black_box(peer())));
        self.run_passes(
            rows,
            [peer, &mut |passes| (0..passes).for_each(|_| drop(black_box(ours())))],
        );
    }

    fn run_passes(self, rows: usize, calls: [&mut dyn FnMut(usize); 2]) {
        let mut contenders = calls.map(|call| -> Contender<'_> {
            let mut passes = 1;
            while time(|| call(passes)) < if quick() { 1e-5 } else { 5e-4 } {
                passes *= 2;
            }
            Box::new(move || time(|| call(passes)) * 1e9 / (passes * rows) as f64)
        });
        let mut samples = interleave(5, &mut contenders);
        if median_ratio(&samples[0], &samples[1]) < 1.1 * self.target {
            samples = interleave(21, &mut contenders);
        }
        let Self { grid, family, label, target } = self;
        let (ratio, times) = (
            median_ratio(&samples[0], &samples[1]),
            [0, 1].map(|side| median(samples[side].clone())),
        );
        grid.cells.push(Cell { family, label, target, ratio, times });
    }
}
