//! Which thread reads and which verifies, as the caller's own reader and frames see it.

use std::sync::Mutex;

use super::*;

fn role() -> &'static str {
    let thread = std::thread::current();
    let has = |role: &&str| {
        thread.name().is_some_and(|name| name.starts_with(&format!("pagesum-{role}")))
    };
    ["io", "pool", "ring"].into_iter().find(has).unwrap_or("backend")
}

/// Notes each thread that works on it. The last one verifies.
struct Watched(PageBuffer, Vec<&'static str>);

impl AsMut<[u8]> for Watched {
    fn as_mut(&mut self) -> &mut [u8] {
        self.1.push(role());
        &mut self.0
    }
}

/// The first and the last thread at each of 64 pages, and the totals.
fn threads_of(rig: &Rig, polls: bool) -> (Vec<[&'static str; 2]>, Stats) {
    let mut queue = rig.engine.frame_queue(Order::Submitted, &StreamOptions::default()).unwrap();
    if polls {
        queue.descriptor().unwrap();
    }
    (0..64).for_each(|index| queue.submit(&rig.source, 2 * index, Watched(frame(), vec![]), ()));
    let mut threads = Vec::new();
    while let Some(((), page)) = if polls { queue.wait_timeout(LONG) } else { queue.wait() } {
        let page = page.unwrap();
        assert_eq!(page.verdict(), Some(Verdict::Valid));
        let Watched(_, seen) = page.into_frame();
        threads.push([seen[0], seen[seen.len() - 1]]);
    }
    (threads, queue.stats())
}

#[test]
fn each_strict_cell_reads_and_verifies_where_it_says_with_no_core_idle() {
    let fixed: Vec<_> =
        cells().filter(|&cell| cell.0 != Method::Auto && cell.1 != Placement::Auto).collect();
    assert_eq!(fixed.len(), 7);
    for (method, placement) in fixed {
        for (faults, polls) in [(Faults::default(), false), (slow(100), false), (slow(100), true)] {
            let engine = cell(method, placement).strict(true).cores(1).queue_size(1);
            let (threads, stats) = threads_of(&Rig::new(sound_pages(128), faults, engine), polls);
            let (by, place) = (method as usize - 1, placement as usize - 1);
            let reader = ["backend", "io", if polls { "ring" } else { "backend" }][by];
            assert_eq!(
                threads,
                [[reader, ["backend", "io", "pool"][place]]; 64],
                "{method}/{placement}"
            );

            let verified =
                [stats.verified_in_backend, stats.verified_in_worker, stats.verified_in_pool];
            assert_eq!([stats.reads_sync, stats.reads_worker, stats.reads_io_uring][by], 64);
            assert_eq!((verified[place].pages, stats.taken_back, stats.overflows), (64, 0, 0));
        }
    }
}

#[test]
fn cached_work_stays_with_the_backend_when_no_core_is_idle() {
    for (method, placement) in cells() {
        let rig = Rig::new(sound_pages(128), Faults::default(), cell(method, placement).cores(1));
        assert_eq!(threads_of(&rig, false).0, [["backend"; 2]; 64], "{method}/{placement}");
    }
}

#[test]
fn cached_work_is_offered_to_an_idle_core_unless_others_have_filled_the_machine() {
    for (machine, is_offered) in
        [((|| Some((4, 1))) as load::Machine, true), (|| Some((4, 4)), false)]
    {
        let disk = Disk::new(sound_pages(2048), Faults::default());
        let engine = Engine::new(&EngineOptions { machine, ..cell(Method::Auto, Placement::Auto) });
        let (engine, source) = (engine.unwrap(), disk.source(small_pages()));
        let stats = Rig { disk, engine, source }
            .scan(0..2048, StreamOptions::default().combine_bytes(64 * PAGE));
        assert_eq!(stats.reads_worker + stats.taken_back > 0, is_offered, "{stats:?}");
    }
}

#[test]
fn a_source_that_cannot_tell_a_miss_is_never_read_by_a_caller_that_polls() {
    struct Opaque(Vec<u8>, Mutex<Vec<&'static str>>);
    impl ReadAt for Opaque {
        fn read_at(&self, buffer: &mut [u8], offset: u64) -> std::io::Result<usize> {
            self.1.lock().unwrap().push(role());
            self.0.read_at(buffer, offset)
        }
    }
    for method in [Method::Auto, Method::Sync, Method::Worker] {
        let reader = Arc::new(Opaque(sound_pages(40), Mutex::default()));
        let source = Source::reader(reader.clone(), 0, &small_pages()).unwrap();
        let engine = Engine::new(&cell(method, Placement::Auto).queue_size(1)).unwrap();
        let mut queue = engine.queue(Order::Completed, &StreamOptions::default()).unwrap();
        (0..20).for_each(|index| queue.submit(&source, 2 * index, ()));
        (0..20).for_each(|_| _ = queue.wait_timeout(LONG).unwrap().1.unwrap());
        assert_eq!(*reader.1.lock().unwrap(), ["io"; 20]);
    }
}

#[test]
fn the_two_other_cells_are_errors_that_name_the_choices() {
    for method in [Method::Sync, Method::IoUring] {
        let error = Engine::new(&cell(method, Placement::Worker)).unwrap_err().to_string();
        assert!(error.contains("backend, pool or auto"), "{error}");
    }
    let error = "uring".parse::<Method>().unwrap_err().to_string();
    assert!(error.contains("auto, sync, worker, io_uring"));
}

#[test]
fn a_strict_io_uring_that_has_no_ring_gives_errors_and_an_adaptive_one_reads_on() {
    for strict in [true, false] {
        let rig = Rig::new(
            sound_pages(4),
            slow(10),
            cell(Method::IoUring, Placement::Auto).strict(strict),
        );
        let mut queue = rig.engine.queue(Order::Submitted, &StreamOptions::default()).unwrap();
        queue.descriptor().unwrap();
        rig.disk.refuse_ring.store(true, SeqCst);
        queue.submit(&rig.source, 1, ());
        let error = queue.wait().unwrap().1.err().map(|error| error.to_string());
        assert_eq!(error.is_some_and(|error| error.contains("no io_uring")), strict);
    }
}
