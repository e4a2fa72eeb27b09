//! The parts of the library that exist only under `--cfg pagesum_bench`, which
//! `benches/figures/run` sets. Without it the benchmarks still compile, and these functions panic.
#![cfg_attr(not(pagesum_bench), allow(unused_variables))]

use std::time::Duration;

use pagesum::cpu::Kernel;
use pagesum::numeric;
use pagesum::stream::{EngineOptions, Source};

macro_rules! hook {
    ($body:expr) => {{
        #[cfg(pagesum_bench)]
        {
            $body
        }
        #[cfg(not(pagesum_bench))]
        {
            panic!("this benchmark needs `--cfg pagesum_bench`: start it with benches/figures/run")
        }
    }};
}

/// An engine that changes algorithm at other sizes than those of `src/numeric/thresholds.rs`.
pub fn engine_with_thresholds(kernel: Kernel, thresholds: [usize; 3]) -> numeric::Engine {
    hook!(numeric::Engine::with_thresholds(kernel, thresholds))
}

/// A source on a fake disk, and the options of an engine whose rings read from that disk. A plain
/// `Source::reader` would not do, because io_uring can only read files.
pub fn slow_disk(
    bytes: Vec<u8>,
    latency: Duration,
    options: EngineOptions,
) -> (Source, EngineOptions) {
    hook!({
        use pagesum::stream::fake::{Disk, Faults};
        let disk = Disk::new(bytes, Faults { latency, ..Faults::default() });
        (disk.source(Default::default()), disk.attach(options))
    })
}
