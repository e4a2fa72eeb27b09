//! The push interface. `faults` runs it through every fault too.

use std::collections::HashSet;
use std::sync::{Condvar, Mutex};

use super::*;

/// Sound pages, of which none can be read until it is let through.
#[derive(Default)]
struct Gated {
    bytes: Vec<u8>,
    open: Mutex<HashSet<u64>>,
    opened: Condvar,
    waiting: AtomicUsize,
}

impl Gated {
    fn source() -> (Arc<Self>, Source) {
        let gated = Arc::new(Self { bytes: sound_pages(64), ..Self::default() });
        (gated.clone(), Source::reader(gated, 0, &small_pages().direct(true)).unwrap())
    }

    fn let_through(&self, block: u64) {
        self.open.lock().unwrap().insert(block);
        self.opened.notify_all();
    }
}

impl ReadAt for Gated {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> std::io::Result<usize> {
        self.waiting.fetch_add(1, SeqCst);
        let is_shut = |open: &mut HashSet<u64>| !open.contains(&(offset / PAGE as u64));
        assert!(
            !self
                .opened
                .wait_timeout_while(self.open.lock().unwrap(), LONG, is_shut)
                .unwrap()
                .1
                .timed_out()
        );
        self.bytes.read_at(buffer, offset)
    }
}

fn engine() -> Engine {
    Engine::new(&EngineOptions::default()).unwrap()
}

fn is_readable<T>(queue: &mut Queue<T>, timeout: Duration) -> bool {
    sys::wait_readable([queue.descriptor().ok()], Some(timeout)).unwrap()[0]
}

#[test]
fn an_answer_waits_for_no_later_request() {
    for (method, placement) in cells() {
        for (order, faults) in [(Order::Submitted, slow(50)), (Order::Completed, Faults::default())]
        {
            let rig = Rig::new(sound_pages(8), faults, cell(method, placement));
            let mut queue = rig.engine.queue(order, &StreamOptions::default()).unwrap();
            for block in 0..8 {
                queue.submit(&rig.source, block, block);
                let (value, page) = queue.wait().unwrap();
                assert_eq!((value, page.unwrap().block()), (block, block));
                assert!(queue.is_empty() && queue.wait().is_none());
            }
        }
    }
}

#[test]
fn a_long_row_of_lookups_gives_each_its_own_verdict() {
    let mut bytes = sound_pages(8);
    bytes[3 * PAGE + 99] ^= 1;
    let rig = Rig::new(bytes.clone(), Faults::default(), cell(Method::Auto, Placement::Auto));
    let mut queue = rig.engine.frame_queue(Order::Completed, &StreamOptions::default()).unwrap();
    let mut spare = Some(frame());
    for block in (0..9).cycle().take(450) {
        queue.submit(&rig.source, block, spare.take().unwrap(), ());
        spare = match (block, queue.wait().unwrap().1) {
            (3, Err(FrameError { error: Error::BadPage { .. }, frame })) => frame,
            (8, Err(FrameError { error: Error::PastEnd { .. }, frame })) => frame,
            (0..3 | 4..8, Ok(page))
                if Some(page.bytes()) == bytes.chunks(PAGE).nth(block as usize) =>
            {
                Some(page.into_frame())
            }
            (_, answer) => panic!("block {block}: {answer:?}"),
        };
    }
    assert_eq!(queue.stats().verified_in_backend.pages, 400);
}

#[test]
fn answers_come_as_they_complete_or_in_order_and_polling_never_blocks() {
    for order in [Order::Completed, Order::Submitted] {
        let (gated, source) = Gated::source();
        let mut queue = engine().queue(order, &StreamOptions::default()).unwrap();
        [10, 20, 30].into_iter().for_each(|block| queue.submit(&source, block, block));
        assert!(queue.poll().is_none() && queue.wait_timeout(Duration::from_millis(5)).is_none());
        // A caller that waits without a limit makes a read itself that no worker has begun.
        while gated.waiting.load(SeqCst) < 3 {
            assert!(queue.wait_timeout(Duration::from_millis(5)).is_none());
        }
        gated.let_through(30);
        if order == Order::Completed {
            assert_eq!(queue.wait().unwrap().0, 30);
        }
        assert!(queue.wait_timeout(Duration::from_millis(5)).is_none());
        gated.let_through(10);
        assert_eq!(queue.wait_timeout(Duration::MAX).unwrap().0, 10);
        gated.let_through(20);
        assert_eq!(queue.wait().unwrap().0, 20);
        assert_eq!(queue.len(), usize::from(order == Order::Submitted));
    }
}

#[test]
fn out_of_order_a_slow_read_holds_up_no_other_though_its_source_cannot_say_so() {
    let (gated, _) = Gated::source();
    let source = Source::reader(gated.clone(), 0, &small_pages()).unwrap();
    let mut queue = engine().queue(Order::Completed, &StreamOptions::default()).unwrap();
    [10, 20].into_iter().for_each(|block| queue.submit(&source, block, block));
    gated.let_through(20);
    std::thread::scope(|scope| {
        // If no worker gets a core in time, the backend makes the slow read itself.
        let (answered, has_answer) = std::sync::mpsc::channel::<()>();
        scope.spawn(move || {
            (has_answer.recv_timeout(Duration::from_secs(2)), gated.let_through(10))
        });
        assert!(queue.wait().unwrap().0 == 20 || queue.stats().taken_back > 0);
        drop(answered);
    });
}

#[test]
fn a_frame_that_panics_as_it_is_dropped_ends_no_thread_of_the_engine() {
    struct Bomb(PageBuffer, #[expect(dead_code)] Arc<()>);
    impl AsMut<[u8]> for Bomb {
        fn as_mut(&mut self) -> &mut [u8] {
            &mut self.0
        }
    }
    impl Drop for Bomb {
        fn drop(&mut self) {
            if std::thread::current().name().is_some_and(|name| name.starts_with("pagesum-")) {
                std::panic::resume_unwind(Box::new(()));
            }
        }
    }
    for method in [Method::Auto, Method::Worker] {
        let faults = Faults { direct: true, ..slow(20_000) };
        let rig = Rig::new(sound_pages(4), faults, cell(method, Placement::Auto).workers(1, 1));
        // As an async queue, which waits for nothing when it is dropped.
        let (options, bombs) = (StreamOptions::default(), Arc::new(()));
        let mut dropped = push::Push::new(&rig.engine, Order::Completed, &options, true).unwrap();
        dropped.submit(&rig.source, 0, frame::InFrame(Bomb(frame(), bombs.clone())), ());
        dropped.start();
        wait_until("the read has begun", || rig.disk.max_in_flight.load(SeqCst) == 1);
        drop(dropped);
        wait_until("the frame is gone", || Arc::strong_count(&bombs) == 1);
        let mut queue = rig.engine.queue(Order::Completed, &options).unwrap();
        queue.submit(&rig.source, 1, ());
        queue.wait_timeout(LONG).unwrap().1.unwrap();
    }
}

#[test]
fn the_descriptor_is_readable_just_while_polling_has_work() {
    let (gated, source) = Gated::source();
    let mut queue = engine().queue(Order::Completed, &StreamOptions::default()).unwrap();
    assert!(!is_readable(&mut queue, Duration::ZERO));
    [4, 5].into_iter().for_each(|block| queue.submit(&source, block, block));
    assert!(is_readable(&mut queue, Duration::ZERO) && queue.poll().is_none());
    assert!(!is_readable(&mut queue, Duration::from_millis(5)));
    gated.let_through(4);
    for block in [4, 5] {
        assert!(is_readable(&mut queue, LONG));
        assert_eq!(queue.poll().unwrap().0, block);
    }
    assert!(queue.poll().is_none());
}

#[test]
fn start_begins_as_many_reads_as_the_depth_allows_over_many_sources() {
    let sources: Vec<_> = (0..20).map(|_| Gated::source()).collect();
    let begun = || sources.iter().map(|(gated, _)| gated.waiting.load(SeqCst)).sum::<usize>();
    let mut queue = engine().queue(Order::Submitted, &StreamOptions::default().depth(12)).unwrap();
    sources.iter().for_each(|(_, source)| queue.submit(source, 0, ()));
    assert_eq!(begun(), 0);
    queue.start();
    wait_until("twelve reads have begun", || begun() == 12);
    sources.iter().for_each(|(gated, _)| gated.let_through(0));
    (0..20).for_each(|_| _ = queue.wait().unwrap().1.unwrap());
    assert_eq!(queue.stats().max_depth, 12);
}

#[test]
fn adjacent_requests_become_one_read_into_frames_with_no_copy() {
    let rig = Rig::new(sound_pages(64), Faults::default(), cell(Method::Auto, Placement::Auto));
    let options = StreamOptions::default().combine_bytes(16 * PAGE);
    let mut queue = rig.engine.frame_queue(Order::Submitted, &options).unwrap();
    for (block, frame) in (0..64).map(|block| (block, frame())) {
        let address = frame.as_ptr().addr();
        queue.submit(&rig.source, block, frame, address);
    }
    let pages: Vec<_> = std::iter::from_fn(|| queue.wait()).collect();
    assert_eq!((pages.len(), queue.stats().reads), (64, 4));
    drop(queue);
    for ((address, page), expected) in pages.into_iter().zip(sound_pages(64).chunks(PAGE)) {
        let page = page.unwrap();
        assert_eq!((page.bytes().as_ptr().addr(), page.bytes()), (address, expected));
    }
}

#[test]
fn an_unfit_frame_comes_back_with_the_cause_and_costs_no_other_page() {
    struct Part(PageBuffer, Option<usize>);
    impl AsMut<[u8]> for Part {
        fn as_mut(&mut self) -> &mut [u8] {
            &mut self.0[self.1.unwrap_or_else(|| std::panic::resume_unwind(Box::new(())))..]
        }
    }
    let cases = [
        (Some(0), ""),
        (Some(8), "aligned to 512"),
        (Some(1024), ""),
        (Some(7680), "512 bytes, and a page"),
        (None, "panicked"),
        (Some(0), ""),
    ];
    for (method, placement) in cells() {
        let rig =
            Rig::new(sound_pages(8), Faults { direct: true, ..slow(10) }, cell(method, placement));
        let mut queue =
            rig.engine.frame_queue(Order::Submitted, &StreamOptions::default()).unwrap();
        for (block, (start, cause)) in (0..).zip(cases) {
            queue.submit(
                &rig.source,
                block,
                Part(PageBuffer::new(PageSize::DEFAULT), start),
                cause,
            );
        }
        for _ in cases {
            let (cause, page) = queue.wait_timeout(LONG).unwrap();
            match page {
                Ok(page) => assert_eq!((cause, page.verdict()), ("", Some(Verdict::Valid))),
                Err(failed) => {
                    assert!(!cause.is_empty() && failed.to_string().contains(cause), "{failed}");
                    assert!(failed.frame.is_some());
                }
            }
        }
    }
}

#[test]
fn dropping_a_frame_queue_drops_each_frame_but_none_under_its_read() {
    struct Counted(PageBuffer, #[expect(dead_code)] Arc<()>);
    impl AsMut<[u8]> for Counted {
        fn as_mut(&mut self) -> &mut [u8] {
            &mut self.0
        }
    }
    let ((gated, source), frames, engine) = (Gated::source(), Arc::new(()), engine());
    let mut queue =
        engine.frame_queue(Order::Completed, &StreamOptions::default().depth(1)).unwrap();
    (0..30)
        .for_each(|index| queue.submit(&source, 2 * index, Counted(frame(), frames.clone()), ()));
    queue.start();
    wait_until("a read has begun", || gated.waiting.load(SeqCst) == 1);
    std::thread::scope(|scope| {
        let dropping = scope.spawn(|| drop(queue));
        std::thread::sleep(Duration::from_millis(5));
        assert!(!dropping.is_finished() && Arc::strong_count(&frames) > 1);
        gated.let_through(0);
    });
    assert_eq!(Arc::strong_count(&frames), 1);
}

#[test]
fn a_ring_that_loses_its_reads_gives_errors_and_the_queue_goes_on() {
    for method in [Method::IoUring, Method::Auto] {
        let faults =
            Faults { ring_breaks_at: Some(1), ring_loses_reads: true, direct: true, ..slow(10) };
        let rig = Rig::new(sound_pages(8), faults, cell(method, Placement::Auto));
        let mut lending = rig
            .engine
            .queue(Order::Submitted, &StreamOptions::default().memory_bytes(PAGE))
            .unwrap();
        let mut framed =
            rig.engine.frame_queue(Order::Submitted, &StreamOptions::default()).unwrap();
        let mut lost = 0;
        for block in 0..8 {
            lending.submit(&rig.source, block, ());
            framed.submit(&rig.source, block, frame(), ());
            let lent = lending.wait_timeout(LONG).unwrap().1.map(|page| page.verdict());
            let owned = framed.wait_timeout(LONG).unwrap().1.map(|page| page.verdict());
            assert!(!owned.as_ref().is_err_and(|failed| failed.frame.is_some()));
            for answer in [lent, owned.map_err(|failed| failed.error)] {
                lost += usize::from(answer.is_err());
                assert!(matches!(answer, Ok(Some(Verdict::Valid)) | Err(Error::Read { .. })));
            }
        }
        assert!((1..8).contains(&lost), "{lost}");
    }
}

#[test]
fn plain_bytes_have_no_verdict_and_end_where_the_source_does() {
    let bytes: Vec<u8> = (0..5 * PAGE + 300).map(|index| (index % 251) as u8).collect();
    for ((method, placement), direct) in cells().zip([false, true].into_iter().cycle()) {
        let rig = Rig::new(
            bytes.clone(),
            Faults { direct, hiccup_percent: 30, ..slow(10) },
            cell(method, placement),
        );
        let (plain, options) = (rig.source.plain_bytes(), StreamOptions::default());
        let mut stream = rig.engine.stream(&plain, 0..7, &options).unwrap();
        let mut read: Vec<u8> = Vec::new();
        while let Ok(Some(run)) = stream.next_run() {
            assert!(run.verdicts().is_none());
            run.into_iter().for_each(|page| read.extend(page.to_owned_page().bytes()));
        }
        assert!(read == bytes && stream.next_run().unwrap().is_none());

        let mut queue = rig.engine.frame_queue(Order::Submitted, &options).unwrap();
        [&plain, &rig.source].into_iter().for_each(|source| queue.submit(source, 5, frame(), ()));
        assert_eq!(queue.wait().unwrap().1.unwrap().bytes(), &bytes[5 * PAGE..]);
        assert!(matches!(queue.wait().unwrap().1.unwrap_err().error, Error::PastEnd { block: 5 }));
    }
}

#[test]
fn a_reader_that_panics_or_lies_gives_an_error_on_any_thread() {
    struct Liar;
    impl ReadAt for Liar {
        fn read_at(&self, buffer: &mut [u8], offset: u64) -> std::io::Result<usize> {
            if offset == 0 { Ok(buffer.len() + 1) } else { std::panic::resume_unwind(Box::new(())) }
        }
    }
    let source = Source::reader(Liar, 0, &small_pages()).unwrap();
    for method in [Method::Sync, Method::Worker] {
        let engine = Engine::new(&cell(method, Placement::Auto).strict(true)).unwrap();
        let mut stream = engine.stream(&source, 0..2, &StreamOptions::default()).unwrap();
        for cause in ["more bytes than fit", "panicked"] {
            assert!(stream.next_page().unwrap_err().to_string().contains(cause));
        }
    }
}
