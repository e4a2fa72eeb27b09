use std::panic::{AssertUnwindSafe, catch_unwind};

use super::*;

#[test]
fn a_stream_can_be_dropped_or_forgotten_with_reads_in_flight() {
    for (method, placement) in cells() {
        let rig = Rig::new(sound_pages(200), slow(100), cell(method, placement));
        for stop in [0, 1, 7, 30] {
            let mut stream = rig.stream((0..200).step_by(2), StreamOptions::default());
            (0..stop).for_each(|index| expect_valid(&mut stream, 2 * index));
            if stop == 7 {
                std::mem::forget(stream);
            }
        }
        // It may get the memory that those had.
        rig.scan((1..60).rev(), StreamOptions::default());
    }
}

#[test]
fn a_panic_in_the_requests_loses_only_that_request() {
    for (method, placement) in cells() {
        let rig = Rig::new(sound_pages(200), slow(50), cell(method, placement));
        let requests = (0..100).map(|index| match index {
            60 => std::panic::resume_unwind(Box::new(())),
            _ => 2 * index,
        });
        let mut stream = rig.stream(requests, StreamOptions::default());
        let (mut blocks, mut panics) = (Vec::new(), 0);
        loop {
            match catch_unwind(AssertUnwindSafe(|| {
                stream.next_page().unwrap().map(|page| page.block())
            })) {
                Ok(Some(block)) => blocks.push(block),
                Ok(None) => break,
                Err(_) => panics += 1,
            }
        }
        assert_eq!(panics, 1);
        assert!(blocks.into_iter().eq((0..200).step_by(2).filter(|block| *block != 120)));
    }
}

#[test]
fn a_consumer_inside_a_one_thread_pool_does_its_verifications_itself() {
    let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap());
    for (method, strict) in
        [Method::Sync, Method::IoUring].into_iter().flat_map(|m| [(m, false), (m, true)])
    {
        let engine = cell(method, Placement::Pool).pool(pool.clone()).strict(strict);
        let rig = Rig::new(sound_pages(200), Faults::default(), engine);
        let stats = pool.install(|| rig.scan((0..200).step_by(2), StreamOptions::default()));
        let verified = if strict { stats.verified_in_pool } else { stats.verified_in_backend };
        assert_eq!((verified.pages, stats.taken_back == 0), (100, strict), "{method}");
    }
}

#[test]
fn a_pool_that_never_runs_is_not_sent_work_without_end() {
    let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap());
    let engine = cell(Method::Sync, Placement::Pool).pool(pool.clone());
    let rig = Rig::new(sound_pages(40), Faults::default(), engine);
    let sent = || rig.scan((0..40).step_by(2), StreamOptions::default()).taken_back as usize;
    let total: usize = pool.install(|| (0..pool::MAX_QUEUED / 4).map(|_| sent()).sum());
    assert_eq!(total, pool::MAX_QUEUED);
    wait_until("the pool has room", || rig.engine.shared.pool.as_ref().unwrap().has_room());
    assert!(pool.install(sent) > 0);
}

#[test]
fn many_backends_share_one_engine() {
    for (method, placement) in cells() {
        let faults = Faults { hiccup_percent: 10, ..slow(20) };
        let rig =
            Rig::new(sound_pages(200), faults, cell(method, placement).workers(1, 3).queue_size(8));
        std::thread::scope(|scope| {
            for first in 0..8 {
                let rig = &rig;
                scope.spawn(move || {
                    rig.scan((first..200).step_by(4).take(40), StreamOptions::default())
                });
            }
        });
        assert_eq!(rig.engine.stats().pages_delivered, 8 * 40);
    }
}
