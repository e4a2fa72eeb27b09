//! The stream on real files. Faults are injected in the library's own tests.
#![cfg(all(feature = "stream", unix))]

#[cfg(all(feature = "async", not(pagesum_lean)))]
mod awaited;
mod files;
#[cfg(target_os = "linux")]
mod read_once;
#[cfg(target_os = "linux")]
mod real_ring;
mod replaced;
mod rewritten;

use std::path::PathBuf;

use pagesum::checksum::{Checksummer, Verdict};
use pagesum::stream::{
    Engine, EngineOptions, Error, Method, Order, PageBuffer, Placement, Source, SourceOptions,
    StreamOptions,
};

const PAGE: usize = 8192;
/// A limit that only turns a hang into a failure.
const LONG: std::time::Duration = std::time::Duration::from_secs(60);

fn sound_pages(count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count * PAGE];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    for page in bytes.chunks_mut(PAGE) {
        page[10..18].copy_from_slice([0u16, 24, 512, 8192].map(u16::to_ne_bytes).as_flattened());
    }
    Checksummer::default().stamp_batch(&mut bytes, 0).unwrap();
    bytes
}

/// Beside the build, since the system's temporary folder may be one without direct I/O.
fn scratch_file(bytes: &[u8]) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let path = folder.path().join("16384");
    std::fs::write(&path, bytes).unwrap();
    (folder, path)
}

fn engines(method: Method) -> impl Iterator<Item = Engine> {
    Placement::ALL.iter().filter(move |placement| method.allows(**placement)).map(
        move |placement| {
            Engine::new(&EngineOptions::default().method(method).placement(*placement).cores(3))
                .unwrap()
        },
    )
}

/// A relation of 3½ segments with a torn tail and one damaged page, buffered and direct.
fn reads_a_segmented_relation(method: Method) {
    let mut bytes = sound_pages(141);
    bytes[50 * PAGE + 99] ^= 1;
    bytes.truncate(140 * PAGE + 700);
    let (_folder, path) = scratch_file(&bytes[..40 * PAGE]);
    for (number, segment) in bytes.chunks(40 * PAGE).enumerate().skip(1) {
        std::fs::write(path.with_extension(number.to_string()), segment).unwrap();
    }
    let mut rng = fastrand::Rng::with_seed(2);
    let blocks: Vec<u32> = (0..165).chain((0..200).map(|_| rng.u32(..145))).collect();

    for engine in engines(method) {
        for direct in [false, true] {
            let options = SourceOptions::default().segment_pages(40).direct(direct);
            let source = Source::relation(&path, &options).unwrap();
            assert_eq!((source.len_bytes(), source.pages()), (bytes.len() as u64, 141));
            let options =
                StreamOptions::default().recheck_time(std::time::Duration::from_millis(1));
            let mut stream = engine.stream(&source, &blocks, &options).unwrap();
            for &block in &blocks {
                match (block, stream.next_page()) {
                    (50, Err(Error::BadPage { block: 50, .. }))
                    | (140..160, Err(Error::PastEnd { .. })) => {}
                    (160.., Err(error)) => {
                        assert!(error.to_string().contains("16384.4"), "{error}")
                    }
                    (0..50 | 51..140, Ok(Some(page))) => {
                        assert_eq!((page.block(), page.verdict()), (block, Some(Verdict::Valid)));
                        assert!(page.bytes() == &bytes[block as usize * PAGE..][..PAGE]);
                    }
                    (_, answer) => panic!("{engine:?}, direct {direct}, block {block}: {answer:?}"),
                }
            }
            assert!(stream.next_run().unwrap().is_none());

            let (plain, options) = (source.plain_bytes(), StreamOptions::default());
            let mut queue = engine.frame_queue(Order::Completed, &options).unwrap();
            for block in 0..141 {
                let source = if [50, 140].contains(&block) { &plain } else { &source };
                queue.submit(source, block, PageBuffer::new(source.page_size()), block as usize);
            }
            for _ in 0..141 {
                let (block, page) = queue.wait_timeout(LONG).unwrap();
                assert!(Some(page.unwrap().bytes()) == bytes.chunks(PAGE).nth(block));
            }
        }
    }
}
