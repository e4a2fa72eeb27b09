//! The caller gets the cause of an error back.

use std::error::Error as _;
use std::{fmt, io};

use super::*;

#[derive(Debug, PartialEq)]
struct Refused(u64);

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "no key for block {}", self.0)
    }
}

impl std::error::Error for Refused {}

struct Refusing;

impl ReadAt for Refusing {
    fn read_at(&self, _: &mut [u8], offset: u64) -> io::Result<usize> {
        Err(io::Error::new(io::ErrorKind::PermissionDenied, Refused(offset / PAGE as u64)))
    }
}

#[test]
fn a_readers_own_error_comes_back_for_each_page_and_each_repeat() {
    let source = Source::reader(Refusing, 0, &small_pages()).unwrap();
    for (method, placement) in cells().filter(|(method, _)| *method != Method::IoUring) {
        let engine = Engine::new(&cell(method, placement)).unwrap();
        let blocks = [0, 1, 2, 1, 1, 7];
        let mut stream = engine.stream(&source, blocks, &StreamOptions::default()).unwrap();
        for block in blocks {
            let error = stream.next_page().unwrap_err();
            assert_eq!(error.source().unwrap().downcast_ref(), Some(&Refused(block.into())));
            assert_eq!(
                error.to_string(),
                format!("cannot read block {block}: {}", Refused(block.into()))
            );
            let Error::Read { source, .. } = error else { panic!("{error}") };
            assert_eq!(source.kind(), io::ErrorKind::PermissionDenied);
        }
        assert_eq!(stream.stats().pages_read, 4);

        let mut queue = engine.frame_queue(Order::Completed, &StreamOptions::default()).unwrap();
        (0..4).for_each(|block| queue.submit(&source, block, frame(), u64::from(block)));
        for _ in 0..4 {
            let (block, Err(failed)) = queue.wait().unwrap() else { panic!("a page") };
            assert_eq!(failed.source().unwrap().downcast_ref(), Some(&Refused(block)));
            let Error::Read { source, .. } = failed.error else { panic!("{failed}") };
            assert_eq!(source.downcast().ok(), Some(Refused(block)));
        }
    }
}

#[test]
fn the_systems_error_is_at_the_end_of_the_chain() {
    let last_code = |error: Error| {
        let chain = std::iter::successors(error.source(), |&cause| cause.source());
        chain.last()?.downcast_ref::<io::Error>()?.raw_os_error()
    };
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("16384");
    assert_eq!(last_code(Source::file(&path, &small_pages()).unwrap_err()), Some(libc::ENOENT));

    std::fs::write(&path, "").unwrap();
    let source = Source::relation(&path, &small_pages().segment_pages(4)).unwrap();
    let engine = Engine::new(&EngineOptions::default()).unwrap();
    let mut stream = engine.stream(&source, 4..7, &StreamOptions::default()).unwrap();
    (4..7).for_each(|_| assert_eq!(last_code(stream.next_page().unwrap_err()), Some(libc::ENOENT)));

    let disk = Disk::new(Vec::new(), Faults { refuse_ring: true, ..Faults::default() });
    let error = Engine::new(&disk.attach(cell(Method::IoUring, Placement::Auto))).unwrap_err();
    assert_eq!(last_code(error), Some(libc::EPERM));
}
