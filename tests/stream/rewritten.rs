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

/// A write through a mapping or to a block device, or a file server's slow clock, leaves the
/// modification time old.
#[test]
fn a_stalled_writer_is_waited_for_whatever_the_modification_time() {
    let bytes = sound_pages(1);
    let (_directory, path) = scratch_file(&[&bytes[..PAGE / 2], &[0; PAGE / 2]].concat());
    let file = File::options().write(true).open(&path).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(24 * 3600)).unwrap();
    let source = Source::file(&path, &SourceOptions::default()).unwrap();
    let engine = Engine::new(&EngineOptions::default()).unwrap();
    let options = StreamOptions::default().on_bad_page(BadPage::Zero).recheck_time(LONG);
    let mut queue = engine.frame_queue(Order::Submitted, &options).unwrap();
    queue.submit(&source, 0, PageBuffer::new(source.page_size()), ());
    assert!(queue.wait_timeout(Duration::from_millis(100)).is_none());
    file.write_all_at(&bytes, 0).unwrap();
    assert!(queue.wait().unwrap().1.unwrap().bytes() == bytes);
}
