//! The stream's methods and placements, on cached and on cold data. Arguments pick the parts.

mod cached;
mod cold;
mod lookups;
mod processes;
mod pushed;
mod scenarios;

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use libc::O_DIRECT;
use pagesum::stream::{EngineOptions, Method, Placement};
use pagesum_bench_figures::{PAGE, Pages, run_parts};
use pagesum_testkit::quick;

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

/// The size of the files for single reads.
fn file_pages() -> usize {
    if quick() { 2048 } else { 32768 }
}

fn shuffled(pages: usize) -> Vec<u32> {
    let mut blocks: Vec<_> = (0..pages as u32).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut blocks);
    blocks
}

fn evict(path: &Path) {
    let file = File::open(path).unwrap();
    // SAFETY: the call takes only integers.
    let result = unsafe { libc::posix_fadvise(file.as_raw_fd(), 0, 0, libc::POSIX_FADV_DONTNEED) };
    assert_eq!(result, 0);
}

/// The seven fixed cells, the same strictly, then `auto`.
fn cells() -> Vec<(String, EngineOptions)> {
    let mut cells = Vec::new();
    for &method in &Method::ALL[1..] {
        for &placement in Placement::ALL[1..].iter().filter(|placement| method.allows(**placement))
        {
            let options = EngineOptions::default().method(method).placement(placement);
            cells.push((format!("{method} / {placement}"), options));
        }
    }
    let strict = |(name, options): &(String, EngineOptions)| {
        (format!("{name}, strict"), options.clone().strict(true))
    };
    cells.extend(cells.iter().map(strict).collect::<Vec<_>>());
    cells.push(("auto".into(), EngineOptions::default()));
    cells
}

const AUTO: usize = 14;

fn best_fixed(rates: &[f64]) -> f64 {
    rates[..AUTO].iter().copied().fold(0.0, f64::max)
}

/// A table's row, with one cell per column of measurements.
fn row(name: &str, columns: &[Vec<f64>], cell: impl Fn(&[f64]) -> String) -> Vec<String> {
    [name.to_owned()].into_iter().chain(columns.iter().map(|column| cell(column))).collect()
}

fn main() {
    if std::env::args().nth(1).as_deref() == Some(processes::CHILD) {
        return processes::child();
    }
    run_parts(&[
        ("cached", cached::matrix),
        ("frames", cached::into_frames),
        ("processes", processes::auto_beside_sync),
        ("cold", cold::matrix),
        ("pushed", pushed::beside_fio),
        ("scenarios", scenarios::auto_beside_best),
        ("lookups", lookups::one_thread),
        ("async", lookups::tasks),
    ]);
}
