//! What the costs of one read imply for machines that we do not have.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use pagesum::stream::{Engine, Source, SourceOptions, StreamOptions};
use pagesum_bench_pages::{PAGE, quick};
use pagesum_testkit::{median, print_table, time};

use crate::cached::READ_PAGES;
use crate::{cells, data_file};

/// Seconds to pass a lock and what it guards from one core to another.
fn lock_handover() -> f64 {
    let turns = if quick() { 100 } else { 200_000 };
    let (queue, turn) = (Mutex::new(0), AtomicUsize::new(0));
    let play = |first| {
        for mine in (first..turns).step_by(2) {
            while turn.load(Ordering::Acquire) != mine {
                std::hint::spin_loop();
            }
            *queue.lock().unwrap() += 1;
            turn.store(mine + 1, Ordering::Release);
        }
    };
    time(|| {
        std::thread::scope(|scope| (0..2).for_each(|first| _ = scope.spawn(move || play(first))))
    }) / turns as f64
}

/// Seconds to copy, and to verify, one combined read.
fn read_costs() -> (f64, f64) {
    let engine = Engine::new(&cells()[0].1).unwrap();
    let source = Source::file(
        data_file("0", if quick() { 4096 } else { 131_072 }),
        &SourceOptions::default(),
    )
    .unwrap();
    let scan = |_| {
        let mut stream =
            engine.stream(&source, 0..source.pages(), &StreamOptions::default()).unwrap();
        while stream.next_run().unwrap().is_some() {}
        let stats = stream.stats();
        let per_read = |time: std::time::Duration| time.as_secs_f64() / stats.reads as f64;
        (per_read(stats.copy_time), per_read(stats.verified_in_backend.time))
    };
    let (copies, checks) = (0..5).map(scan).unzip();
    (median(copies), median(checks))
}

pub fn table() {
    let ((copy, verify), handover) =
        (read_costs(), median((0..5).map(|_| lock_handover()).collect()));
    let costs = [
        ("Copy 256 KiB from the cache", copy),
        ("Verify it", verify),
        ("Pass a lock between cores", handover),
    ];
    let rows = costs.map(|(what, seconds)| vec![what.into(), format!("{:.2}", seconds * 1e6)]);
    print_table("stream-costs", &["Measured cost", "µs"], &rows);

    // Every read through a queue takes its lock twice.
    let queue_limit = 1.0 / (2.0 * handover);
    let designs: [(&str, &dyn Fn(f64) -> f64); 3] = [
        ("Rigid pool of 3 workers", &|_| 3.0 / (copy + verify)),
        ("Rigid pool of 16 workers", &|cores| {
            queue_limit.min(cores.min(16.0) / (copy + verify + 4.0 * handover))
        }),
        ("pagesum: no core is idle, so backends read", &|cores| cores / (copy + verify)),
    ];
    let rows = designs.map(|(name, reads_per_second)| {
        let rate =
            |cores| format!("{:.0}", reads_per_second(cores) * (READ_PAGES * PAGE) as f64 / 1e9);
        vec![name.into(), rate(16.0), rate(64.0)]
    });
    print_table("stream-estimate", &["Estimated ceiling, GB/s", "16 cores", "64 cores"], &rows);
}
