//! Pages that are written to while they are read.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::{Duration, SystemTime};

use pagesum::stream::BadPage;

use super::*;

/// Whether a read is torn depends on the machine. `src/stream/tests` tears reads on purpose.
fn a_rewritten_page_is_never_damaged(method: Method) {
    let mut images = [sound_pages(1), sound_pages(1)];
    images[1][24..].iter_mut().for_each(|byte| *byte = !*byte);
    Checksummer::default().stamp_batch(&mut images[1], 0).unwrap();
    let (_directory, path) = scratch_file(&images[0]);
    let file = File::options().write(true).open(&path).unwrap();
    let source = Source::file(&path, &SourceOptions::default()).unwrap();
    let options = StreamOptions::default().on_bad_page(BadPage::Zero);
    let read = || {
        for engine in engines(method) {
            let mut queue = engine.queue(Order::Submitted, &options).unwrap();
            for _ in 0..2000 {
                queue.submit(&source, 0, ());
                match queue.wait().unwrap().1 {
                    Ok(page) => assert_eq!(page.verdict(), Some(Verdict::Valid)),
                    Err(error) => assert!(matches!(error, Error::Changing { .. }), "{error}"),
                }
            }
        }
    };
    std::thread::scope(|scope| {
        let reader = scope.spawn(read);
        for image in images.iter().cycle().take_while(|_| !reader.is_finished()) {
            file.write_all_at(image, 0).unwrap();
        }
    });
}

#[test]
fn a_rewritten_page_is_never_damaged_without_a_ring() {
    [Method::Sync, Method::Auto].into_iter().for_each(a_rewritten_page_is_never_damaged);
}

#[test]
#[ignore = "needs io_uring: run ci/server-tests"]
fn a_rewritten_page_is_never_damaged_with_a_real_ring() {
    a_rewritten_page_is_never_damaged(Method::IoUring);
}

#[test]
fn damage_in_a_file_that_nobody_writes_to_costs_one_more_read() {
    let mut bytes = sound_pages(8);
    bytes.chunks_mut(PAGE).for_each(|page| page[99] ^= 1);
    let (_directory, path) = scratch_file(&bytes);
    let yesterday = SystemTime::now() - Duration::from_secs(24 * 3600);
    File::options().write(true).open(&path).unwrap().set_modified(yesterday).unwrap();
    let source = Source::file(&path, &SourceOptions::default()).unwrap();
    let engine = Engine::new(&EngineOptions::default().method(Method::Sync)).unwrap();
    let mut stream = engine.stream(&source, 0..8, &StreamOptions::default()).unwrap();
    (0..8).for_each(|_| assert!(matches!(stream.next_page(), Err(Error::BadPage { .. }))));
    assert_eq!((stream.stats().reads, stream.stats().retries), (1, 1));
}
