//! The kernel's own ring, which containers and emulators often lack.
#![allow(unsafe_code)]

use super::*;

fn direct_source(path: &std::path::Path) -> Source {
    Source::file(path, &SourceOptions::default().direct(true)).unwrap()
}

#[test]
#[ignore = "needs io_uring: run ci/server-tests"]
fn reads_a_segmented_relation_too() {
    reads_a_segmented_relation(Method::IoUring);
    #[cfg(all(feature = "async", not(pagesum_lean)))]
    awaited::many_tasks_get_their_pages(Method::IoUring);
}

/// The kernel counts a thread's reads from the device when it starts them.
#[test]
#[ignore = "needs a disk: run ci/server-tests"]
fn advice_has_the_kernel_read_ahead_of_a_sparse_stream() {
    let read_bytes = || -> usize {
        let counts = std::fs::read_to_string("/proc/thread-self/io").unwrap();
        counts.lines().find_map(|line| line.strip_prefix("read_bytes: ")).unwrap().parse().unwrap()
    };
    let (_folder, path) = scratch_file(&sound_pages(2048));
    let file = std::fs::File::open(&path).unwrap();
    file.sync_all().unwrap();
    let descriptor = std::os::fd::AsRawFd::as_raw_fd(&file);
    // SAFETY: the call takes only integers.
    assert_eq!(unsafe { libc::posix_fadvise(descriptor, 0, 0, libc::POSIX_FADV_DONTNEED) }, 0);

    let source = Source::file(&path, &SourceOptions::default()).unwrap();
    let (engine, before) = (engines(Method::Sync).next().unwrap(), read_bytes());
    let mut stream = engine
        .stream(&source, (1..64).rev().map(|index| 32 * index), &StreamOptions::default())
        .unwrap();
    (0..20).for_each(|_| _ = stream.next_page().unwrap());
    assert!(read_bytes() - before >= (20 + 15) * PAGE, "{} bytes", read_bytes() - before);
}

#[test]
#[ignore = "needs io_uring: run ci/server-tests"]
fn streams_that_are_dropped_or_forgotten_in_flight_disturb_no_later_one() {
    let bytes = sound_pages(256);
    let (_folder, path) = scratch_file(&bytes);
    let source = direct_source(&path);
    for engine in engines(Method::IoUring) {
        for round in 0..30 {
            let blocks = (0..256).map(|index| (index * 37 + round) % 256);
            let mut stream = engine.stream(&source, blocks, &StreamOptions::default()).unwrap();
            for _ in 0..round {
                let page = stream.next_page().unwrap().unwrap();
                assert!(page.bytes() == &bytes[page.block() as usize * PAGE..][..PAGE]);
            }
            assert_eq!(stream.stats().reads_io_uring, round.into());
            if round % 10 == 9 {
                std::mem::forget(stream);
            }
        }
    }
}

#[test]
#[ignore = "needs io_uring: run ci/server-tests"]
fn a_stream_outlives_the_threads_that_submitted_its_reads() {
    let (_folder, path) = scratch_file(&sound_pages(256));
    let engine = engines(Method::IoUring).next().unwrap();
    let blocks = (0..256).step_by(2);
    let mut stream =
        engine.stream(&direct_source(&path), blocks.clone(), &StreamOptions::default()).unwrap();
    for block in blocks {
        std::thread::scope(|scope| {
            scope.spawn(|| assert_eq!(stream.next_page().unwrap().unwrap().block(), block));
        });
    }
}

/// Makes one system call fail with EPERM on this thread, as Docker's default profile does.
fn forbid(call: libc::c_long) {
    let statement = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        statement(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        statement(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, call as u32),
        statement(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        statement(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: the kernel copies the program during the call.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize), 0);
        let mode = libc::SECCOMP_MODE_FILTER as usize;
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program), 0);
    }
}

#[test]
#[ignore = "needs io_uring: run ci/server-tests"]
fn a_seccomp_filter_is_named_and_auto_reads_on() {
    for call in [libc::SYS_io_uring_setup, libc::SYS_io_uring_enter] {
        let filtered = std::thread::spawn(move || {
            pagesum::stream::io_uring_support().unwrap();
            forbid(call);
            let by_name = Engine::new(&EngineOptions::default().method(Method::IoUring));
            for error in [by_name.unwrap_err(), pagesum::stream::io_uring_support().unwrap_err()] {
                assert!(error.to_string().contains("seccomp"), "{error}");
            }
            reads_a_segmented_relation(Method::Auto);
        });
        filtered.join().unwrap();
    }
}

#[test]
#[ignore = "needs io_uring: run ci/server-tests"]
fn a_ring_that_breaks_in_mid_stream_costs_no_page() {
    let (_folder, path) = scratch_file(&sound_pages(256));
    let engine = engines(Method::IoUring).next().unwrap();
    let blocks = (0..256).step_by(2);
    let mut stream =
        engine.stream(&direct_source(&path), blocks.clone(), &StreamOptions::default()).unwrap();
    let in_thread = engine.clone();
    let filtered = std::thread::spawn(move || {
        for block in blocks {
            if block == 40 {
                forbid(libc::SYS_io_uring_enter);
            }
            assert_eq!(stream.next_page().unwrap().unwrap().block(), block);
        }
        assert!(stream.stats().reads_io_uring < 128 && in_thread.fallback_reason().is_some());
    });
    filtered.join().unwrap();
    assert!(engine.fallback_reason().is_none(), "this thread may use a ring");
}

/// open(2) forbids direct reads into private memory during a `fork`, unless the child gets none of it.
#[test]
#[ignore = "needs io_uring: run ci/server-tests"]
fn a_fork_shares_no_buffer_with_the_child() {
    let (_folder, path) = scratch_file(&sound_pages(1));
    let engine = engines(Method::IoUring).next().unwrap();
    let mut stream = engine.stream(&direct_source(&path), [0], &StreamOptions::default()).unwrap();
    let start = stream.next_page().unwrap().unwrap().bytes().as_ptr().cast_mut().cast();
    // SAFETY: `msync` changes no memory, and the child makes only two system calls.
    unsafe {
        assert_eq!(libc::msync(start, PAGE, libc::MS_ASYNC), 0);
        let child = libc::fork();
        if child == 0 {
            let is_mapped = libc::msync(start, PAGE, libc::MS_ASYNC) == 0;
            libc::_exit(is_mapped.into());
        }
        let mut status = -1;
        assert!(child > 0 && libc::waitpid(child, &raw mut status, 0) == child);
        assert_eq!(status, 0, "the child has the buffer too");
    }
}
