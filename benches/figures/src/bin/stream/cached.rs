//! Backends that each scan their own file from the operating system's cache.

use std::fs::File;
use std::hint::black_box;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use pagesum::checksum::PageSize;
use pagesum::stream::{
    Engine, EngineOptions, Method, Order, PageBuffer, Placement, Source, SourceOptions,
    StreamOptions,
};
use pagesum_bench_figures::{PAGE, Pages};
use pagesum_testkit::{Contender, medians, print_table, quick, time};

use crate::{AUTO, best_fixed, cells, data_file, row};

/// The stream's default size of a combined read.
const READ_PAGES: usize = 32;
pub const TOTAL_PAGES: usize = 131_072;

/// 1 GiB in all, however many backends share it.
struct Workload {
    files: Vec<PathBuf>,
    pages: usize,
    work: fn(&[u8]),
}

/// About what looking at each tuple's header costs: a chain through 256 words of the page.
pub fn real_work(page: &[u8]) {
    let words = page.as_chunks().0.iter().step_by(4).map(|word| u64::from_ne_bytes(*word));
    black_box(
        words.fold(0u64, |hash, word| {
            (hash ^ hash >> 29 ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15)
        }),
    );
}

pub fn scan(engine: &Engine, path: &Path, work: fn(&[u8])) {
    let source = Source::file(path, &SourceOptions::default()).unwrap();
    let mut stream = engine.stream(&source, 0..source.pages(), &StreamOptions::default()).unwrap();
    let mut pages = 0;
    while let Some(run) = stream.next_run().unwrap() {
        pages += run.verdicts().unwrap().len();
        run.bytes().chunks(PAGE).for_each(work);
    }
    assert_eq!(pages, source.pages() as usize);
}

impl Workload {
    fn new(backends: usize, work: fn(&[u8])) -> Self {
        let pages = if quick() { 4096 } else { TOTAL_PAGES } / backends;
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
        self.contender(move |path| scan(&engine, path, self.work))
    }

    /// With as many frames as the stream would use of its own memory.
    fn on_frames(&self, options: &EngineOptions, reads_ahead: usize) -> Contender<'_> {
        let engine = Engine::new(options).unwrap();
        let frames = (0..reads_ahead * READ_PAGES).map(|_| PageBuffer::new(PageSize::DEFAULT));
        let frames = std::sync::Mutex::new(frames.collect::<Vec<_>>());
        self.contender(move |path| {
            let source = Source::file(path, &SourceOptions::default()).unwrap();
            let mut queue =
                engine.frame_queue(Order::Submitted, &StreamOptions::default()).unwrap();
            let (mut frames, mut blocks) = (frames.lock().unwrap(), 0..source.pages());
            frames
                .drain(..)
                .zip(&mut blocks)
                .for_each(|(frame, block)| queue.submit(&source, block, frame, ()));
            while let Some(((), page)) = queue.wait() {
                let page = page.unwrap();
                (self.work)(page.bytes());
                match blocks.next() {
                    Some(block) => queue.submit(&source, block, page.into_frame(), ()),
                    None => frames.push(page.into_frame()),
                }
            }
            assert_eq!(queue.stats().pages_delivered, self.pages as u64);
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

pub fn matrix() {
    let mut engines = cells();
    engines.extend(
        [3, 16].map(|count| (format!("worker / worker, {count} workers"), fixed_workers(count))),
    );
    engines.extend([3, 16].map(|count| {
        (format!("worker / worker, {count} workers, strict"), fixed_workers(count).strict(true))
    }));
    let bare = engines.len();
    let workloads = [(1, (|_| ()) as fn(&[u8])), (1, real_work), (8, |_| ()), (32, |_| ())];
    let columns = workloads.map(|(backends, work)| {
        let workload = Workload::new(backends, work);
        let mut contenders: Vec<_> =
            engines.iter().map(|(_, options)| workload.on_engine(options)).collect();
        contenders.push(workload.on_bare_pread());
        medians(15, &mut contenders)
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
        ratio("3 workers, strict ÷ sync", &|rates| rates[AUTO + 3] / rates[0]),
        ratio("16 workers, strict ÷ sync", &|rates| rates[AUTO + 4] / rates[0]),
        ratio("auto ÷ sync", &|rates| rates[AUTO] / rates[0]),
        ratio("auto ÷ best fixed cell", &|rates| rates[AUTO] / best_fixed(rates)),
    ];
    print_table("stream-cached-ratios", &[&["Ratio"][..], &works].concat(), &rows);
}

pub fn into_frames() {
    let rows = [(Method::Auto, 9), (Method::Sync, 1)].map(|(method, reads_ahead)| {
        let options = EngineOptions::default().method(method);
        let ratios = [(|_| ()) as fn(&[u8]), real_work].map(|work| {
            let workload = Workload::new(1, work);
            let mut contenders =
                [workload.on_frames(&options, reads_ahead), workload.on_engine(&options)];
            let rates = medians(31, &mut contenders);
            format!("{:.2}", rates[0] / rates[1])
        });
        [method.to_string()].into_iter().chain(ratios).collect()
    });
    print_table(
        "stream-frames",
        &["Into the caller's frames ÷ into ours", "One scan", "With work per page"],
        &rows,
    );
}
