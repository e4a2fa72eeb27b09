//! The stream's methods and placements, on cached and on cold data. An argument picks one part.

mod cached;
mod cold;
mod rigid_pool;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use pagesum::stream::{EngineOptions, Method, Placement};
use pagesum_bench_figures::{PAGE, Pages};

/// A file of sound pages, kept between runs.
fn data_file(name: &str, pages: usize) -> PathBuf {
    let folder = std::env::temp_dir().join("pagesum-bench-stream");
    std::fs::create_dir_all(&folder).unwrap();
    let path = folder.join(format!("{name}-{pages}"));
    if !path.metadata().is_ok_and(|metadata| metadata.len() == (pages * PAGE) as u64) {
        let mut file = File::create(&path).unwrap();
        file.write_all(&Pages::new(pages)).unwrap();
        file.sync_all().unwrap();
    }
    path
}

/// The seven fixed cells, then `auto`.
fn cells() -> Vec<(String, EngineOptions)> {
    let mut cells = Vec::new();
    for &method in &Method::ALL[1..] {
        for &placement in Placement::ALL[1..].iter().filter(|placement| method.allows(**placement))
        {
            let options = EngineOptions::default().method(method).placement(placement);
            cells.push((format!("{method} / {placement}"), options));
        }
    }
    cells.push(("auto".into(), EngineOptions::default()));
    cells
}

const AUTO: usize = 7;

fn best_fixed(rates: &[f64]) -> f64 {
    rates[..AUTO].iter().copied().fold(0.0, f64::max)
}

/// A table's row, with one cell per column of measurements.
fn row(name: &str, columns: &[Vec<f64>], cell: impl Fn(&[f64]) -> String) -> Vec<String> {
    [name.to_owned()].into_iter().chain(columns.iter().map(|column| cell(column))).collect()
}

fn main() {
    let parts: [(&str, fn()); 3] =
        [("cached", cached::matrix), ("collapse", cached::collapse), ("cold", cold::matrix)];
    let wanted = std::env::args().nth(1);
    parts
        .iter()
        .filter(|(name, _)| wanted.as_deref().is_none_or(|wanted| wanted == *name))
        .for_each(|(_, run)| run());
}
