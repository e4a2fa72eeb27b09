//! Prints the cells, with the worst first, and then the table for the manual.

use pagesum_testkit::{factor, figure, print_table};

use crate::cell::{Cell, Family};

pub fn print(mut cells: Vec<Cell>, has_c: bool) {
    cells.sort_by(|a, b| (a.ratio / a.target).total_cmp(&(b.ratio / b.target)));
    println!("  ratio target  peer ns  ours ns  (for a row)");
    for Cell { label, target, ratio, times: [peer, ours], .. } in &cells {
        println!("{ratio:7.2} {target:6.2} {:>8} {:>8}  {label}", figure(*peer), figure(*ours));
    }
    let row = |name: &str, is_in: &dyn Fn(Family) -> bool| {
        let cells: Vec<_> = cells.iter().filter(|cell| is_in(cell.family)).collect();
        let worst = cells.iter().map(|cell| cell.ratio).reduce(f64::min)?;
        let mean =
            (cells.iter().map(|cell| cell.ratio.ln()).sum::<f64>() / cells.len() as f64).exp();
        let slower = cells.iter().filter(|cell| cell.ratio < 0.9).count();
        Some(vec![
            name.to_owned(),
            cells.len().to_string(),
            factor(mean),
            factor(worst),
            slower.to_string(),
        ])
    };
    let families = Family::ALL.map(|family| row(family.name(), &|other| other == family));
    let rows: Vec<_> = families.into_iter().chain([row("All", &|_| true)]).flatten().collect();
    let header = ["Work", "Cells", "Geometric mean", "Worst cell", "Cells under 0.9×"];
    print_table(if has_c { "grid" } else { "grid-without-c" }, &header, &rows);
}
