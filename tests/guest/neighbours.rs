//! The caller's own system calls, its children, and other users of the machine.

use std::io::{ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::*;

/// How many timed waits on a socket fail with EINTR: between direct reads, and after the last.
fn interrupted_waits(options: &EngineOptions) -> (usize, usize) {
    let (file, (mut socket, _peer)) = (scratch_file(512), UnixStream::pair().unwrap());
    socket.set_read_timeout(Some(Duration::from_millis(2))).unwrap();
    let mut is_interrupted = || socket.read(&mut [0]).unwrap_err().kind() == ErrorKind::Interrupted;
    let engine = Engine::new(options).unwrap();
    pagesum::stream::io_uring_support().unwrap();
    assert!(engine.fallback_reason().is_none());
    let mut stream =
        engine.stream(&direct(&file), (0..512).step_by(2), &StreamOptions::default()).unwrap();
    let between = (0..100).filter(|_| stream.next_page().is_ok() && is_interrupted()).count();
    assert!(stream.stats().reads_io_uring > 50);
    drop((stream, engine));
    (between, (0..50).filter(|_| is_interrupted()).count())
}

#[test]
#[ignore = "needs io_uring: run ci/server-tests"]
fn a_real_ring_interrupts_the_caller_only_if_it_was_asked_for_by_name() {
    let _alone = alone();
    let on_new_thread =
        |options| std::thread::spawn(move || interrupted_waits(&options)).join().unwrap();
    assert_eq!(on_new_thread(EngineOptions::default()), (0, 0));
    // This shows that the test can see an interruption.
    assert_ne!(on_new_thread(EngineOptions::default().method(Method::IoUring)), (0, 0));
}

#[test]
fn a_forked_child_reads_a_source_that_a_thread_of_the_parent_is_using() {
    let (_alone, (_folder, path)) = (alone(), descriptors::relation(40));
    let mut source =
        Some(Source::relation(&path, &SourceOptions::default().segment_pages(1)).unwrap());
    let options = EngineOptions::default().method(Method::Sync).descriptors(8).cores(1);
    let reads_all = |engine: &Engine, source: &Source| {
        let mut stream = engine.stream(source, 0..40, &StreamOptions::default()).unwrap();
        (0..40).all(|_| stream.next_page().is_ok())
    };
    let (stop, in_use) = (AtomicBool::new(false), source.clone().unwrap());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let engine = Engine::new(&options).unwrap();
            while !stop.load(SeqCst) {
                assert!(reads_all(&engine, &in_use));
            }
        });
        let mut child_status = |_| {
            // SAFETY: the child uses only the allocator, which the C library prepares for a fork,
            // and the code under test. The alarm turns a hang into a status.
            unsafe {
                let (child, mut status) = (libc::fork(), -1);
                if child == 0 {
                    libc::alarm(20);
                    let is_read =
                        reads_all(&Engine::new(&options).unwrap(), &source.take().unwrap());
                    libc::_exit((!is_read).into());
                }
                libc::waitpid(child, &raw mut status, 0);
                status
            }
        };
        let failure = (0..40).map(&mut child_status).find(|status| *status != 0);
        stop.store(true, SeqCst);
        assert_eq!(failure, None);
    });
}

#[test]
fn a_forked_child_reads_a_source_when_it_may_start_no_thread() {
    let (_alone, file) = (alone(), scratch_file(512));
    let sources = [Source::file(&file, &SourceOptions::default()).unwrap(), direct(&file)];
    let reads_all = |source: &Source| {
        let engine = Engine::new(&EngineOptions::default()).unwrap();
        let blocks = (0..512).step_by(2);
        let mut stream = engine.stream(source, blocks.clone(), &StreamOptions::default()).unwrap();
        blocks.into_iter().all(|block| stream.next_page().unwrap().unwrap().block() == block)
    };
    // SAFETY: as in the test above. The limit and the user change only in the child.
    let status = unsafe {
        let (child, mut status) = (libc::fork(), -1);
        if child == 0 {
            libc::alarm(20);
            // The limit does not apply to root.
            libc::setuid(65534);
            libc::setrlimit(libc::RLIMIT_NPROC, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            let is_refused = std::thread::Builder::new().spawn(|| ()).is_err();
            let is_read = std::panic::AssertUnwindSafe(|| sources.iter().all(reads_all));
            libc::_exit(match std::panic::catch_unwind(is_read) {
                _ if !is_refused => 2,
                Ok(true) => 0,
                _ => 1,
            });
        }
        libc::waitpid(child, &raw mut status, 0);
        status
    };
    assert_eq!(status, 0);
}

#[test]
fn no_core_is_idle_while_others_fill_the_machine() {
    let (_alone, file, stop) = (alone(), scratch_file(1024), AtomicBool::new(false));
    let engine = Engine::new(&EngineOptions::default().method(Method::Worker).cores(1000)).unwrap();
    let source = Source::file(&file, &SourceOptions::default()).unwrap();
    // SAFETY: the call takes only an integer.
    let cores = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };
    let stats = std::thread::scope(|scope| {
        (0..2 * cores).for_each(|_| {
            _ = scope.spawn(|| {
                while !stop.load(SeqCst) {
                    std::hint::spin_loop()
                }
            })
        });
        let mut stream = engine.stream(&source, 0..1024, &StreamOptions::default()).unwrap();
        while let Ok(Some(_)) = stream.next_run() {}
        stop.store(true, SeqCst);
        stream.stats()
    });
    // Where a file system cannot tell a miss, a read may seem cold, and that goes to the workers.
    assert_eq!(stats.reads, 32);
    assert!(stats.reads_cold > 0 || stats.reads_worker + stats.taken_back == 0, "{stats:?}");
}
