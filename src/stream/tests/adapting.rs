use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;

use super::*;

#[test]
fn each_fixed_cell_reads_and_verifies_where_it_says() {
    let fixed =
        cells().filter(|&(method, place)| method != Method::Auto && place != Placement::Auto);
    let fixed: Vec<_> = fixed.collect();
    assert_eq!(fixed.len(), 7);
    for (method, placement) in fixed {
        let rig = Rig::new(sound_pages(64), Faults::default(), cell(method, placement));
        eventually(&format!("{method}/{placement}"), || {
            let mut stream = rig.stream(0..64, StreamOptions::default().combine_bytes(2 * PAGE));
            while stream.next_run().unwrap().is_some() {
                std::thread::sleep(Duration::from_micros(200));
            }
            let stats = stream.stats();
            let reads = [stats.reads_sync, stats.reads_worker, stats.reads_io_uring];
            let verified =
                [stats.verified_in_backend, stats.verified_in_worker, stats.verified_in_pool];
            let verified = verified.map(|verified| verified.pages);
            let (by, place) = (method as usize - 1, placement as usize - 1);
            // What is needed at once stays with the backend; nothing may go to a third party.
            assert!((1..3).all(|other| other == by || reads[other] == 0), "{stats:?}");
            assert!((1..3).all(|other| other == place || verified[other] == 0), "{stats:?}");
            assert_eq!(verified.iter().sum::<u64>(), 64);
            reads[by] > 16 && verified[place] > 32
        });
    }
}

#[test]
fn the_two_other_cells_are_errors_that_name_the_choices() {
    for method in [Method::Sync, Method::IoUring] {
        let error = Engine::new(&cell(method, Placement::Worker)).unwrap_err().to_string();
        assert!(error.contains("backend, pool or auto"), "{error}");
    }
    assert!(
        "uring".parse::<Method>().unwrap_err().to_string().contains("auto, sync, worker, io_uring")
    );
}

#[test]
fn adjacent_blocks_are_combined_and_repeats_are_read_once() {
    for (method, placement) in cells() {
        let rig = Rig::new(sound_pages(64), Faults::default(), cell(method, placement));
        let stats = rig.scan(0..64, StreamOptions::default().combine_bytes(16 * PAGE));
        assert_eq!((stats.reads, stats.read_sizes[4]), (4, 4));

        let stats = rig.scan([5, 5, 6, 40, 5, 20, 40, 6].into_iter(), StreamOptions::default());
        assert_eq!((stats.reads, stats.pages_read, stats.pages_delivered), (3, 4, 8));
    }
}

#[test]
fn requests_are_taken_lazily_even_if_they_repeat_for_ever() {
    let rig = Rig::new(sound_pages(64), slow(20), cell(Method::Auto, Placement::Auto));
    for period in [1, 64] {
        let taken = Cell::new(0);
        let requests = (0..period).cycle().inspect(|_| taken.set(taken.get() + 1));
        let mut stream = rig.stream(requests, StreamOptions::default().memory_bytes(16 * PAGE));
        assert_eq!(taken.get(), 0);
        for delivered in 0..1000 {
            expect_valid(&mut stream, delivered % period);
            assert!(taken.get() < delivered + 64);
        }
    }
}

#[test]
fn waiting_deepens_the_look_ahead_up_to_the_limit() {
    for method in [Method::Sync, Method::Worker, Method::IoUring, Method::Auto] {
        let rig = Rig::new(sound_pages(400), slow(2000), cell(method, Placement::Auto));
        let options = StreamOptions::default().depth(12);
        eventually(method.name(), || rig.scan((0..400).step_by(2), options).max_depth == 12);
        assert!(rig.disk.max_in_flight.load(SeqCst) <= 12);
        assert!(rig.engine.stats().io_wait > Duration::ZERO);
    }
}

#[test]
fn auto_follows_a_stream_from_cached_to_cold_data_and_back() {
    let rig = Rig::new(
        sound_pages(2000),
        Faults { ignore_advice: true, ..slow(1000) },
        cell(Method::Auto, Placement::Auto).cores(1),
    );
    rig.disk.cached_bytes.store(1000 * PAGE as u64, SeqCst);
    eventually("pread, then the ring, then pread", || {
        let blocks = (0..1400).chain(0..1000).step_by(2);
        let mut stream = rig.stream(blocks.clone(), StreamOptions::default());
        let mut ring_reads = Vec::new();
        for (index, block) in blocks.enumerate() {
            expect_valid(&mut stream, block);
            if [490, 700, 1000, 1199].contains(&index) {
                ring_reads.push(stream.stats().reads_io_uring);
            }
        }
        ring_reads[0] == 0 && ring_reads[1] > 120 && ring_reads[2] == ring_reads[3]
    });
}

#[test]
fn auto_takes_advice_for_sparse_reads_where_it_helps_and_the_ring_for_dense_ones() {
    let rig = Rig::new(sound_pages(400), slow(2000), cell(Method::Auto, Placement::Auto));
    eventually("advice", || {
        let stats = rig.scan((0..400).step_by(2), StreamOptions::default());
        stats.reads_io_uring == 0 && stats.max_depth == 16
    });
    let dense = StreamOptions::default().combine_bytes(4 * PAGE);
    eventually("the ring", || rig.scan(0..400, dense).reads_io_uring > 90);
}

#[test]
fn cached_work_stays_with_the_backend_when_no_core_is_idle() {
    let rig = Rig::new(
        sound_pages(400),
        Faults::default(),
        cell(Method::Worker, Placement::Worker).cores(1),
    );
    eventually("no hand-over", || {
        rig.scan((0..400).step_by(2), StreamOptions::default()).reads_sync == 200
    });
}

#[test]
fn the_workers_grow_to_their_maximum_and_shrink_to_their_minimum() {
    let engine = cell(Method::Worker, Placement::Worker).workers(2, 6);
    let rig = Rig::new(
        sound_pages(200),
        slow(1000),
        engine.worker_idle_timeout(Duration::from_millis(20)),
    );
    assert_eq!(rig.engine.stats().workers, 2);
    eventually("six", || rig.scan((0..200).step_by(2), StreamOptions::default()).max_workers == 6);
    eventually("two", || rig.engine.stats().workers == 2);
    eventually("more again", || {
        rig.scan((0..200).step_by(2), StreamOptions::default()).workers > 2
    });
    assert_eq!(rig.engine.stats().max_workers, 6);
}

#[test]
fn options_out_of_range_are_errors() {
    let options = EngineOptions::default;
    for options in [
        options().workers(3, 2),
        options().workers(0, 0),
        options().queue_size(0),
        options().cores(0),
    ] {
        assert!(matches!(Engine::new(&options), Err(Error::Options { .. })));
    }
    let rig = Rig::new(Vec::new(), Faults::default(), options());
    let options = StreamOptions::default();
    for options in
        [options.depth(0), options.combine_bytes(usize::MAX), options.memory_bytes(PAGE - 1)]
    {
        assert!(matches!(
            rig.engine.stream(&rig.source, [0], &options),
            Err(Error::Options { .. })
        ));
    }
}
