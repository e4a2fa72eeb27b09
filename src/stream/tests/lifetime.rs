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
fn a_consumer_inside_a_one_thread_pool_takes_its_verifications_back() {
    let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap());
    for method in [Method::Sync, Method::Worker, Method::IoUring] {
        let engine = cell(method, Placement::Pool).pool(pool.clone());
        let rig = Rig::new(sound_pages(200), Faults::default(), engine);
        eventually(method.name(), || {
            let stats = pool.install(|| rig.scan((0..200).step_by(2), StreamOptions::default()));
            assert_eq!(stats.verified_in_backend.pages, 100);
            stats.taken_back > 0
        });
    }
}

#[test]
fn a_pool_that_never_runs_is_not_sent_work_without_end() {
    let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap());
    let engine = cell(Method::Sync, Placement::Pool).pool(pool.clone());
    let rig = Rig::new(sound_pages(40), Faults::default(), engine);
    let sent = || rig.scan((0..40).step_by(2), StreamOptions::default()).taken_back as usize;
    let total: usize = pool.install(|| (0..verifiers::MAX_QUEUED / 4).map(|_| sent()).sum());
    assert_eq!(total, verifiers::MAX_QUEUED);
    eventually("the pool is used again", || pool.install(sent) > 0);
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
