//! Decimals beside their peers, on cells that are drawn from a grid.
//!
//! Each cell checks its result against the peer's. The worst cells are printed first, and then a
//! summary. `PAGESUM_SEED` draws other cells, and `PAGESUM_CELLS` sets their number for each
//! interface. An argument keeps only the cells whose description contains it.

mod arrays;
mod arrow;
mod c;
mod cell;
mod column;
#[path = "../numeric/gmp.rs"]
mod gmp;
mod groups;
mod long;
mod report;
mod samples;
mod single;
mod work;

use fastrand::Rng;
use pagesum_testkit::grid::Shape;
use pagesum_testkit::quick;

use cell::Grid;

/// The seed of the published figures. No code was tuned to it.
const SEED: u64 = 1;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("it is a number"))
}

fn main() {
    let (seed, count) =
        (setting("PAGESUM_SEED", SEED), setting("PAGESUM_CELLS", if quick() { 40 } else { 500 }));
    eprintln!("seed {seed}, on {}", pagesum::cpu::Kernel::best());
    let mut grid = Grid::new(std::env::args().skip(1).collect());
    let has_c = cfg!(feature = "c-kernels");
    let mut parts: Vec<fn(&mut Grid, &mut Rng, Shape)> = vec![arrow::draw, column::draw];
    if has_c {
        samples::measure(&mut grid);
        long::measure(&mut grid, &mut Rng::with_seed(seed));
        parts.extend([groups::draw, single::draw] as [fn(&mut Grid, &mut Rng, Shape); 2]);
    }
    for (part, draw) in (0..).zip(parts) {
        for index in 0..count {
            // Each cell has its own generator, so that leaving some out does not change the others.
            let mut rng =
                Rng::with_seed(Rng::with_seed(seed).u64(..) ^ (part << 32 | index)).fork();
            let shape = Shape::draw(&mut rng, if quick() { 3000 } else { 4_000_000 });
            draw(&mut grid, &mut rng, shape);
        }
    }
    report::print(grid.into_cells(), has_c);
}
