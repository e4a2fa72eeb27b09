//! Backends that each scan their own file from the operating system's cache.

use std::fs::File;
use std::hint::black_box;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use pagesum::stream::{
    Engine, EngineOptions, Method, Placement, Source, SourceOptions, StreamOptions,
};
use pagesum_bench_figures::{PAGE, Pages, quick};
use pagesum_testkit::{Contender, interleave, print_table, time};

use crate::rigid_pool::RigidPool;
use crate::{AUTO, best_fixed, cells, data_file, row};

/// The stream's default size of a combined read.
pub const READ_PAGES: usize = 32;

/// 1 GiB in all, however many backends share it.
struct Workload {
    files: Vec<PathBuf>,
    pages: usize,
    work: fn(&[u8]),
}

/// About what looking at each tuple's header costs: a chain through 256 words of the page.
fn real_work(page: &[u8]) {
    let words = page.as_chunks().0.iter().step_by(4).map(|word| u64::from_ne_bytes(*word));
    black_box(
        words.fold(0u64, |hash, word| {
            (hash ^ hash >> 29 ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15)
        }),
    );
}

impl Workload {
    fn new(backends: usize, work: fn(&[u8])) -> Self {
        let pages = if quick() { 4096 } else { 131_072 } / backends;
        Self {
            files: (0..backends).map(|index| data_file(&index.to_string(), pages)).collect(),
            pages,
            work,
        }
    }

    /// GB/s with `scan` on a thread per file.
    fn contender<'a>(&'a self, scan: impl Fn(&Path) + Sync + 'a) -> Contender<'a> {
        Box::new(move || {
            let seconds = time(|| {
                std::thread::scope(|scope| {
                    self.files.iter().for_each(|file| _ = scope.spawn(|| scan(file)))
                });
            });
            (self.files.len() * self.pages * PAGE) as f64 / seconds / 1e9
        })
    }

    fn on_engine(&self, options: &EngineOptions) -> Contender<'_> {
        let engine = Engine::new(options).unwrap();
        self.contender(move |path| {
            let source = Source::file(path, &SourceOptions::default()).unwrap();
            let mut stream =
                engine.stream(&source, 0..source.pages(), &StreamOptions::default()).unwrap();
            let mut pages = 0;
            while let Some(run) = stream.next_run().unwrap() {
                pages += run.verdicts().unwrap().len();
                run.bytes().chunks(PAGE).for_each(self.work);
            }
            assert_eq!(pages, self.pages);
        })
    }

    fn on_bare_pread(&self) -> Contender<'_> {
        let buffers = std::sync::Mutex::new(Vec::new());
        self.contender(move |path| {
            let spare = buffers.lock().unwrap().pop();
            let (file, mut buffer) =
                (File::open(path).unwrap(), spare.unwrap_or_else(|| Pages::new(READ_PAGES)));
            for block in (0..self.pages).step_by(READ_PAGES) {
                file.read_exact_at(&mut buffer, (block * PAGE) as u64).unwrap();
                buffer.chunks(PAGE).for_each(self.work);
            }
            buffers.lock().unwrap().push(buffer);
        })
    }
}

fn fixed_workers(count: usize) -> EngineOptions {
    EngineOptions::default()
        .method(Method::Worker)
        .placement(Placement::Worker)
        .workers(count, count)
}

fn rounds() -> usize {
    if quick() { 1 } else { 15 }
}

pub fn matrix() {
    let mut engines = cells();
    engines.extend(
        [3, 16].map(|count| (format!("worker / worker, {count} workers"), fixed_workers(count))),
    );
    let bare = engines.len();
    let workloads = [(1, (|_| ()) as fn(&[u8])), (1, real_work), (8, |_| ()), (32, |_| ())];
    let columns = workloads.map(|(backends, work)| {
        let workload = Workload::new(backends, work);
        let mut contenders: Vec<_> =
            engines.iter().map(|(_, options)| workload.on_engine(options)).collect();
        contenders.push(workload.on_bare_pread());
        interleave(rounds(), &mut contenders)
    });

    let works = ["One scan", "One scan with work per page", "8 backends", "32 backends"];
    let names = engines.iter().map(|(name, _)| name.as_str()).chain(["Bare pread, unverified"]);
    let rows: Vec<_> = names
        .enumerate()
        .map(|(index, name)| row(name, &columns, |rates| format!("{:.1}", rates[index])))
        .collect();
    print_table("stream-cached", &[&["GB/s"][..], &works].concat(), &rows);

    let ratio = |name, ratio: &dyn Fn(&[f64]) -> f64| {
        row(name, &columns, |rates| format!("{:.2}", ratio(rates)))
    };
    let rows = [
        ratio("sync ÷ bare pread", &|rates| rates[0] / rates[bare]),
        ratio("3 workers ÷ sync", &|rates| rates[AUTO + 1] / rates[0]),
        ratio("16 workers ÷ sync", &|rates| rates[AUTO + 2] / rates[0]),
        ratio("auto ÷ sync", &|rates| rates[AUTO] / rates[0]),
        ratio("auto ÷ best fixed cell", &|rates| rates[AUTO] / best_fixed(rates)),
    ];
    print_table("stream-cached-ratios", &[&["Ratio"][..], &works].concat(), &rows);
}

/// The same scans through a pool that never gives work back.
pub fn collapse() {
    let workload = Workload::new(32, |_| ());
    let mut rows = Vec::new();
    for workers in [3, 16] {
        let mut contenders = vec![workload.on_engine(&cells()[0].1)];
        for queue_size in [16, 64, 512] {
            let pool = RigidPool::new(workers, queue_size);
            contenders.push(workload.contender(move |path| pool.scan(path, workload.pages)));
            contenders.push(workload.on_engine(&fixed_workers(workers).queue_size(queue_size)));
        }
        let rates = interleave(rounds(), &mut contenders);
        for (name, first) in [("Rigid pool", 1), ("pagesum", 2)] {
            let ratios =
                rates[first..].iter().step_by(2).map(|rate| format!("{:.2}", rate / rates[0]));
            rows.push([format!("{name}, {workers} workers")].into_iter().chain(ratios).collect());
        }
    }
    print_table(
        "stream-collapse",
        &["32 backends, ÷ sync", "Queue of 16", "Queue of 64", "Queue of 512"],
        &rows,
    );
}
