use std::cell::Cell;

use super::*;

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
fn a_block_that_repeats_for_ever_is_read_anew_within_one_window() {
    for (method, placement) in cells() {
        let rig = Rig::new(sound_pages(5), slow(1), cell(method, placement));
        rig.disk.len_bytes.store(4 * PAGE, SeqCst);
        let taken = Cell::new(0);
        let requests = [1, 4].into_iter().cycle().inspect(|_| taken.set(taken.get() + 1));
        let mut stream = rig.stream(requests, StreamOptions::default().memory_bytes(64 * PAGE));
        (0..500).for_each(|index| assert_eq!(stream.next_page().is_ok(), index % 2 == 0));
        rig.disk.len_bytes.store(5 * PAGE, SeqCst);
        // Only a request that was taken before the change may have an answer from before it.
        (500..taken.get()).for_each(|_| _ = stream.next_page());
        (0..500).for_each(|_| _ = stream.next_page().unwrap());
    }
}

#[test]
fn misses_deepen_the_look_ahead_up_to_the_limit_and_across_sources() {
    for method in Method::ALL {
        // Complete reads leave a ring at once, so its depth shows only on a device this slow.
        let latency = if *method == Method::IoUring { 20_000 } else { 2000 };
        let rig =
            Rig::new(sound_pages(1), slow(latency), cell(*method, Placement::Auto).strict(true));
        let sources = (0..100).map(|index| (rig.disk.source(small_pages()), 0, index));
        let mut stream =
            rig.engine.stream_many(sources, &StreamOptions::default().depth(12)).unwrap();
        (0..100).for_each(|index| assert_eq!(*stream.next_page().unwrap().unwrap().value(), index));
        let stats = stream.stats();
        assert!(stats.max_depth == 12 && stats.io_wait > Duration::ZERO, "{method}: {stats:?}");
        assert!(rig.disk.max_in_flight.load(SeqCst) <= 12);
    }
}

#[test]
fn sources_with_pages_of_different_sizes_share_a_stream() {
    let large = Source::reader(
        vec![0; 4 << 15],
        0,
        &small_pages().page_size(PageSize::new(1 << 15).unwrap()),
    );
    let rig = Rig::new(sound_pages(4), Faults::default(), cell(Method::Auto, Placement::Auto));
    let sources = [(rig.source.clone(), PAGE), (large.unwrap(), 1 << 15)];
    for memory in [PAGE, 1 << 20] {
        let requests =
            (0..4).flat_map(|block| sources.iter().map(move |(source, len)| (source, block, *len)));
        let mut stream = rig
            .engine
            .stream_many(requests, &StreamOptions::default().memory_bytes(memory))
            .unwrap();
        for _ in 0..8 {
            let page = stream.next_page().unwrap().unwrap();
            assert_eq!(page.bytes().len(), *page.value());
        }
    }
}

#[test]
fn auto_follows_a_stream_from_cached_to_cold_data_and_back() {
    let faults = Faults { refuse_advice: true, ..slow(500) };
    let rig = Rig::new(sound_pages(1400), faults, cell(Method::Auto, Placement::Auto).cores(1));
    rig.disk.cached_bytes.store(1000 * PAGE as u64, SeqCst);
    let (blocks, taken) = ((0..1400).chain(0..1000).step_by(2), Cell::new(0));
    let requests = blocks.clone().inspect(|_| taken.set(taken.get() + 1));
    let mut stream = rig.stream(requests, StreamOptions::default());
    let mut seen = Vec::new();
    for (index, block) in blocks.enumerate() {
        expect_valid(&mut stream, block);
        if [450, 699, 1100].contains(&index) {
            seen.push((stream.stats().reads_io_uring, taken.get() - index > 32));
        }
    }
    // After misses in a row, up to seven reads are taken for misses without a look at the cache.
    let back = |cold, last| (cold..cold + 8).contains(&last);
    assert!(
        matches!(seen[..], [(0, false), (cold @ 190.., true), (last, false)] if back(cold, last)),
        "{seen:?}"
    );
}

#[test]
fn sparse_misses_are_announced_before_they_are_read_and_dense_ones_are_not() {
    for (method, hide_misses) in
        [(Method::Auto, false), (Method::Sync, false), (Method::Sync, true)]
    {
        let rig = Rig::new(
            sound_pages(400),
            Faults { hide_misses, ..slow(1000) },
            cell(method, Placement::Auto),
        );
        let dense = rig.scan(0..400, StreamOptions::default().combine_bytes(8 * PAGE));
        assert_eq!(
            (rig.disk.advised_reads.load(SeqCst), dense.reads_io_uring > 40),
            (0, method == Method::Auto)
        );
        let sparse = rig.scan((0..400).step_by(2), StreamOptions::default());
        assert!(
            rig.disk.advised_reads.load(SeqCst) > 190 && sparse.reads_sync == 200,
            "{sparse:?}"
        );
        assert_eq!(rig.disk.max_advised.load(SeqCst), 16);
    }
}

#[test]
fn the_workers_grow_to_their_maximum_and_shrink_to_their_minimum() {
    let engine = cell(Method::Worker, Placement::Worker).strict(true).workers(2, 6);
    let engine = engine.worker_idle_timeout(Duration::from_millis(20));
    let rig = Rig::new(sound_pages(200), Faults { direct: true, ..slow(10) }, engine);
    let mut queue = rig.engine.queue(Order::Completed, &StreamOptions::default()).unwrap();
    for _ in 0..2 {
        wait_until("two are left", || rig.engine.stats().workers == 2);
        let gate = rig.disk.worker_gate.write().unwrap();
        (0..16).for_each(|index| queue.submit(&rig.source, 2 * index, ()));
        queue.start();
        wait_until("six are reading", || rig.disk.workers_at_gate.load(SeqCst) == 6);
        drop(gate);
        while queue.wait().is_some() {}
    }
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
        options().descriptors(7),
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
