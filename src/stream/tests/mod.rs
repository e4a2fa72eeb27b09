//! Every method and placement, over the fake device. `tests/stream` has the real one.

mod causes;
mod faults;
mod lifetime;
mod look_ahead;
mod placement;
mod policy;
mod queues;
mod rechecks;
mod trials;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::fake::{Disk, Faults};
use super::*;
use crate::checksum::{Checksummer, PageSize, Verdict};

const PAGE: usize = 1024;
/// A limit that only turns a hang into a failure.
const LONG: Duration = Duration::from_secs(60);

fn checksummer() -> Checksummer {
    Checksummer::new(PageSize::new(PAGE).unwrap())
}

fn small_pages() -> SourceOptions {
    SourceOptions::default().page_size(checksummer().page_size())
}

fn frame() -> PageBuffer {
    PageBuffer::new(checksummer().page_size())
}

fn sound_pages(count: u32) -> Vec<u8> {
    let mut bytes = vec![0; count as usize * PAGE];
    fastrand::Rng::with_seed(count.into()).fill(&mut bytes);
    for page in bytes.chunks_mut(PAGE) {
        page[10..18].copy_from_slice([0u16, 24, 512, 1024].map(u16::to_ne_bytes).as_flattened());
    }
    checksummer().stamp_batch(&mut bytes, 0).unwrap();
    bytes
}

fn slow(micros: u64) -> Faults {
    Faults { latency: Duration::from_micros(micros), ..Faults::default() }
}

/// The seven fixed cells, and every one with `Auto`.
fn cells() -> impl Iterator<Item = (Method, Placement)> {
    let all =
        Method::ALL.iter().flat_map(|method| Placement::ALL.iter().map(|place| (*method, *place)));
    all.filter(|(method, placement)| method.allows(*placement))
}

fn cell(method: Method, placement: Placement) -> EngineOptions {
    EngineOptions::default().method(method).placement(placement).cores(4)
}

struct Rig {
    disk: Arc<Disk>,
    engine: Engine,
    source: Source,
}

impl Rig {
    fn new(bytes: Vec<u8>, faults: Faults, options: EngineOptions) -> Self {
        let disk = Disk::new(bytes, faults);
        let engine = Engine::new(&disk.attach(options)).unwrap();
        let source = disk.source(small_pages());
        Self { disk, engine, source }
    }

    fn stream<I: Iterator<Item: Request>>(&self, requests: I, options: StreamOptions) -> Stream<I> {
        self.engine.stream(&self.source, requests, &options).unwrap()
    }

    /// Reads blocks that must all be valid.
    fn scan(&self, blocks: impl Iterator<Item = u32> + Clone, options: StreamOptions) -> Stats {
        let mut stream = self.stream(blocks.clone(), options);
        blocks.for_each(|block| expect_valid(&mut stream, block));
        assert!(stream.next_page().unwrap().is_none());
        stream.stats()
    }
}

fn expect_valid<I: Iterator<Item: Request>>(stream: &mut Stream<I>, block: u32) {
    let page = stream.next_page().unwrap().unwrap();
    assert_eq!((page.block(), page.verdict()), (block, Some(Verdict::Valid)));
}

/// Watches for what another thread is bound to do. `condition` must only look, and try nothing.
fn wait_until(what: &str, condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < LONG, "never: {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}
