//! Pages that fail verification and are read again. `faults` mixes them with all other faults.

use std::sync::{Mutex, OnceLock};
use std::thread::{self, ThreadId};

use super::*;

/// Nothing in these tests waits that long, as the pages become sound first.
const HOUR: Duration = Duration::from_secs(3600);

/// Sound pages, which `spoil` may change after each read. It is told the earlier reads of the page.
struct Scripted<F> {
    bytes: Vec<u8>,
    spoil: F,
    /// For each page, the threads that have read it.
    readers: Mutex<Vec<Vec<ThreadId>>>,
}

impl<F: Fn(usize, &mut [u8]) + Send + Sync + 'static> Scripted<F> {
    fn source(pages: u32, spoil: F) -> (Arc<Self>, Source) {
        let readers = vec![Vec::new(); pages as usize].into();
        let it = Arc::new(Self { bytes: sound_pages(pages), spoil, readers });
        (it.clone(), Source::reader(it, u64::from(pages) * PAGE as u64, &small_pages()).unwrap())
    }

    fn reads(&self) -> usize {
        self.readers.lock().unwrap().iter().map(Vec::len).sum()
    }
}

impl<F: Fn(usize, &mut [u8]) + Send + Sync + 'static> ReadAt for Scripted<F> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> std::io::Result<usize> {
        let count = self.bytes.read_at(buffer, offset)?;
        let readers = &mut self.readers.lock().unwrap()[offset as usize / PAGE..];
        for (page, readers) in buffer[..count].chunks_mut(PAGE).zip(readers) {
            (self.spoil)(readers.len(), page);
            readers.push(thread::current().id());
        }
        Ok(count)
    }

    fn read_cached_at(&self, buffer: &mut [u8], offset: u64) -> std::io::Result<usize> {
        self.read_at(buffer, offset)
    }
}

/// A writer that is descheduled leaves the same tear for more reads than are made without a pause.
fn stalled(earlier_reads: usize, page: &mut [u8]) {
    page[700] ^= u8::from(earlier_reads < 8);
}

fn read_one(source: &Source, block: u32, options: StreamOptions) -> Result<OwnedPage, Error> {
    let engine = Engine::new(&EngineOptions::default()).unwrap();
    let mut stream = engine.stream(source, [block], &options).unwrap();
    stream.next_page().map(|page| page.unwrap().to_owned_page())
}

#[test]
fn a_stalled_writer_is_waited_for_but_not_by_a_caller_that_polls() {
    let options = StreamOptions::default().on_bad_page(BadPage::Zero).recheck_time(HOUR);
    for (method, placement) in cells().filter(|(method, _)| *method != Method::IoUring) {
        let engine = Engine::new(&cell(method, placement)).unwrap();
        let (device, source) = Scripted::source(4, stalled);
        let mut stream = engine.stream(&source, [0, 1], &options).unwrap();
        (0..2).for_each(|block| expect_valid(&mut stream, block));

        let mut queue = engine.frame_queue(Order::Completed, &options).unwrap();
        (2..4).for_each(|block| queue.submit(&source, block, frame(), block as usize));
        while !queue.is_empty() {
            assert!(sys::wait_readable([queue.descriptor().ok()], Some(LONG)).unwrap()[0]);
            if let Some((block, page)) = queue.poll() {
                assert!(page.unwrap().bytes() == &device.bytes[block * PAGE..][..PAGE]);
                assert!(
                    !device.readers.lock().unwrap()[block][1..].contains(&thread::current().id())
                );
            }
        }
    }
}

#[test]
fn a_torn_page_in_a_long_row_of_lookups_is_read_again() {
    let (_, source) = Scripted::source(400, |earlier, page| page[700] ^= u8::from(earlier < 2));
    let engine = Engine::new(&EngineOptions::default()).unwrap();
    let mut queue = engine.queue(Order::Submitted, &StreamOptions::default()).unwrap();
    for block in 0..400 {
        queue.submit(&source, block, ());
        assert_eq!(queue.wait().unwrap().1.unwrap().verdict(), Some(Verdict::Valid));
    }
}

#[test]
fn a_page_that_changes_and_never_stays_sound_is_neither_damaged_nor_sound() {
    let scripts: [fn(usize, &mut [u8]); 3] = [
        |earlier, page| page[700 + earlier / 2 % 2] ^= 1,
        |earlier, page| page[700 + earlier.min(1)] ^= 1,
        |earlier, page| page[700] ^= u8::from(earlier != 2),
    ];
    for policy in [BadPage::Fail, BadPage::Report, BadPage::Zero] {
        for script in scripts {
            let (device, source) = Scripted::source(1, script);
            let options = StreamOptions::default().recheck_time(Duration::from_millis(2));
            let answer = read_one(&source, 0, options.on_bad_page(policy));
            assert!(matches!(answer, Err(Error::Changing { block: 0 })), "{answer:?}");
            assert!((9..20).contains(&device.reads()));
        }
    }
}

/// The shorter time cuts each survey short, as a slow device does.
#[test]
fn thousands_of_damaged_pages_are_not_waited_for_one_by_one() {
    [200, 5].map(Duration::from_millis).into_iter().for_each(read_thousands_of_damaged_pages);
}

fn read_thousands_of_damaged_pages(recheck_time: Duration) {
    let mut blocks: Vec<u32> = (0..3000).collect();
    fastrand::Rng::with_seed(4).shuffle(&mut blocks);
    let (device, source) = Scripted::source(3000, |_, page| page[700] ^= 1);
    let engine = Engine::new(&EngineOptions::default()).unwrap();
    let options = StreamOptions::default().recheck_time(recheck_time);
    let mut stream = engine.stream(&source, &blocks, &options).unwrap();
    (0..3000).for_each(|_| assert!(matches!(stream.next_page(), Err(Error::BadPage { .. }))));
    // A page is read three times in a survey, and twice for its request. A wait takes more reads.
    assert!((5 * 3000..6 * 3000).contains(&device.reads()), "{}", device.reads());
}

/// The tear lasts for half of the recheck time from its first read, which may be a survey's. A slow
/// machine can only make it look shorter.
#[test]
fn a_stalled_writer_is_waited_for_among_damaged_pages() {
    const TIME: Duration = Duration::from_millis(20);
    let torn_since = [const { OnceLock::new() }; 12];
    let (_, source) = Scripted::source(12 * 16, move |_, page| {
        // `sound_pages` leaves the block's number nowhere but in the checksum.
        let is_block =
            |&it: &usize| checksummer().verify(page, it as u32 * 16 + 9).unwrap().is_sound();
        let since = (0..12).find(is_block).map(|it| torn_since[it].get_or_init(Instant::now));
        page[700] ^= u8::from(since.is_none_or(|since| since.elapsed() < TIME / 2));
    });
    let engine = Engine::new(&EngineOptions::default()).unwrap();
    let options = StreamOptions::default().on_bad_page(BadPage::Zero).recheck_time(TIME);
    let mut queue = engine.queue(Order::Submitted, &options).unwrap();
    for block in 0..12 * 16 {
        queue.submit(&source, block, ());
        let verdict = queue.wait().unwrap().1.unwrap().verdict().unwrap();
        assert_eq!(verdict.is_sound(), block % 16 == 9, "block {block}");
    }
}

#[test]
fn known_damage_is_not_waited_for_again_and_no_recheck_time_means_one_read() {
    let (device, source) = Scripted::source(1, |_, page| page[700] ^= 1);
    let reads_with = |recheck_time| {
        let before = device.reads();
        let answer = read_one(&source, 0, StreamOptions::default().recheck_time(recheck_time));
        assert!(matches!(answer, Err(Error::BadPage { .. })));
        device.reads() - before
    };
    assert_eq!(reads_with(Duration::ZERO), 1);
    assert!(reads_with(Duration::from_millis(5)) >= 5);
    assert_eq!(reads_with(Duration::from_millis(5)), 2);
    assert!(reads_with(Duration::from_millis(6)) >= 5, "a shorter wait is no proof");
}
