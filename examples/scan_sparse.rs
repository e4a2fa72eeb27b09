//! Samples every n-th page of a relation through a stream, and shows where the time went.
//!
//!     cargo run --release --example scan_sparse -- FIRST_SEGMENT [N]

use std::error::Error;

#[cfg(not(unix))]
fn main() -> Result<(), Box<dyn Error>> {
    Err("the stream needs Unix".into())
}

#[cfg(unix)]
fn main() -> Result<(), Box<dyn Error>> {
    use std::env;
    use std::num::NonZeroUsize;

    use pagesum::checksum;
    use pagesum::stream::{Engine, EngineOptions, Source, SourceOptions, StreamOptions};

    let path = env::args_os().nth(1).ok_or("usage: scan_sparse FIRST_SEGMENT [N]")?;
    let step: NonZeroUsize =
        env::args_os().nth(2).unwrap_or("8".into()).to_string_lossy().parse()?;

    let engine = Engine::new(&EngineOptions::default())?;
    let relation = Source::relation(path, &SourceOptions::default())?;
    let blocks = (0..relation.pages()).step_by(step.get());
    let mut stream = engine.stream(&relation, blocks, &StreamOptions::default())?;

    let mut newest = 0;
    while let Some(page) = stream.next_page()? {
        newest = newest.max(checksum::lsn(page.bytes())?);
    }

    let stats = stream.stats();
    println!(
        "{} sound pages; the newest is from {:X}/{:X}",
        stats.pages_delivered,
        newest >> 32,
        newest as u32
    );
    println!(
        "{} reads, up to {} at once; waited {:?}",
        stats.reads, stats.max_depth, stats.io_wait
    );
    Ok(())
}
