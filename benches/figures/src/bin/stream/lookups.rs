//! Single pages, asked for one by one: by one thread, and by async tasks.

use std::fs::File;
use std::hint::black_box;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

use pagesum::checksum::{self, PageSize, Verdict};
use pagesum::stream::{
    Engine, EngineOptions, Order, PageBuffer, Source, SourceOptions, StreamOptions,
};
use pagesum_bench_figures::PAGE;
use pagesum_testkit::{Contender, ROUNDS, interleave, median, medians, print_table, time};
use tokio::runtime::Runtime;

use crate::{data_file, evict, file_pages, shuffled};

const TASKS: usize = 64;

fn read_and_verify(file: &File, block: u32, frame: &mut [u8]) {
    file.read_exact_at(frame, u64::from(block) * PAGE as u64).unwrap();
    assert_eq!(checksum::verify(frame, block), Ok(Verdict::Valid));
}

/// Nanoseconds for each: bare, lent, and into a frame.
fn by_one_thread(path: &Path, blocks: &[u32]) -> Vec<f64> {
    let per_lookup = |mut look_up: Box<dyn FnMut(u32)>| -> Contender<'_> {
        Box::new(move || {
            time(|| blocks.iter().for_each(|block| look_up(*block))) * 1e9 / blocks.len() as f64
        })
    };
    let (engine, options) =
        (Engine::new(&EngineOptions::default()).unwrap(), StreamOptions::default());
    let source = || Source::file(path, &SourceOptions::default()).unwrap();
    let (file, mut buffer) = (File::open(path).unwrap(), PageBuffer::new(PageSize::DEFAULT));
    let (mut lending, lent) = (engine.queue(Order::Completed, &options).unwrap(), source());
    let (mut framed, read) = (engine.frame_queue(Order::Completed, &options).unwrap(), source());
    let mut frame = Some(PageBuffer::new(PageSize::DEFAULT));
    let mut contenders = [
        per_lookup(Box::new(move |block| read_and_verify(&file, block, &mut buffer))),
        per_lookup(Box::new(move |block| {
            lending.submit(&lent, block, ());
            black_box(lending.wait().unwrap().1.unwrap());
        })),
        per_lookup(Box::new(move |block| {
            framed.submit(&read, block, frame.take().unwrap(), ());
            frame = Some(framed.wait().unwrap().1.unwrap().into_frame());
        })),
    ];
    medians(31, &mut contenders)
}

pub fn one_thread() {
    let path = data_file("lookups", file_pages());
    let all = shuffled(file_pages());
    let few: Vec<_> = all.iter().map(|block| block % 32).collect();
    let rows =
        [("256 MiB", all), ("32 pages, in the processor's cache", few)].map(|(name, blocks)| {
            let times = by_one_thread(&path, &blocks);
            let ratios = times[1..].iter().map(|time| format!("{:.2}", time / times[0]));
            [name.into(), format!("{:.0}", times[0])].into_iter().chain(ratios).collect()
        });
    let header = [
        "One cached lookup among",
        "`pread` and `verify`, ns",
        "`Queue` ÷ that",
        "`FrameQueue` ÷ that",
    ];
    print_table("stream-lookup", &header, &rows);
}

fn cpu_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call fills the struct.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &raw mut time) }, 0);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// Thousands of lookups a second, and the microseconds of CPU time for each.
fn on_tasks<L, F>(runtime: &Runtime, blocks: &[u32], look_up: L) -> [f64; 2]
where
    L: Fn(u32, PageBuffer) -> F + Clone + Send + 'static,
    F: Future<Output = PageBuffer> + Send,
{
    let spawn = |blocks: &[u32]| {
        let (blocks, look_up) = (blocks.to_vec(), look_up.clone());
        runtime.spawn(async move {
            let mut frame = PageBuffer::new(PageSize::DEFAULT);
            for block in blocks {
                frame = look_up(block, frame).await;
            }
        })
    };
    let before = cpu_seconds();
    let seconds = time(|| {
        let tasks: Vec<_> = blocks.chunks(blocks.len() / TASKS).map(spawn).collect();
        tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
    });
    let (cpu, lookups) = (cpu_seconds() - before, blocks.len() as f64);
    [lookups / seconds / 1e3, cpu * 1e6 / lookups]
}

fn async_row(name: &str, cold: bool, direct: bool) -> Vec<String> {
    let (path, runtime) = (data_file("lookups", file_pages()), Runtime::new().unwrap());
    let blocks = &shuffled(file_pages())[..file_pages() / if cold { 4 } else { 1 }];
    let flags = if direct { crate::O_DIRECT } else { 0 };
    let file = Arc::new(File::options().read(true).custom_flags(flags).open(&path).unwrap());
    let source = Source::file(&path, &SourceOptions::default().direct(direct)).unwrap();
    let engine = Engine::new(&EngineOptions::default()).unwrap();

    let ours = move |block, frame| {
        let read = engine.read_into(&source, block, frame, &StreamOptions::default());
        async { read.await.unwrap().into_frame() }
    };
    let blocking = move |block, mut frame: PageBuffer| {
        let file = file.clone();
        let read = tokio::task::spawn_blocking(move || {
            read_and_verify(&file, block, &mut frame);
            frame
        });
        async { read.await.unwrap() }
    };
    let prepare = || {
        if cold {
            evict(&path)
        }
    };
    let mut contenders: [Contender<'_, _>; 2] = [
        Box::new(|| (prepare(), on_tasks(&runtime, blocks, ours.clone())).1),
        Box::new(|| (prepare(), on_tasks(&runtime, blocks, blocking.clone())).1),
    ];
    let samples = interleave(ROUNDS, &mut contenders);
    let cells = |measure: usize| {
        let [ours, peer] = [0, 1].map(|side| median(samples[side].iter().map(|it| it[measure])));
        [format!("{ours:.1}"), format!("{:.2}", ours / peer)]
    };
    [name.to_owned()].into_iter().chain(cells(0)).chain(cells(1)).collect()
}

pub fn tasks() {
    let rows = [
        async_row("Cached", false, false),
        async_row("Cold, buffered", true, false),
        async_row("Cold, direct", true, true),
    ];
    let header = [
        "64 tasks on tokio",
        "Thousand pages/s",
        "÷ `spawn_blocking`",
        "CPU µs a page",
        "÷ `spawn_blocking`",
    ];
    print_table("stream-async", &header, &rows);
}
