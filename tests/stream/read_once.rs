//! What a scan leaves in the page cache, by the word of `mincore`.
#![allow(unsafe_code, reason = "the judge makes its own system calls")]

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, PermissionsExt};

use pagesum::stream::ReadOnce;

use super::*;

const PAGES: usize = 1500;

fn advise(file: &File, advice: i32) {
    // SAFETY: the call takes only integers.
    assert_eq!(unsafe { libc::posix_fadvise(file.as_raw_fd(), 0, 0, advice) }, 0);
}

/// For each page of the system.
fn resident(file: &File) -> Vec<bool> {
    let len = file.metadata().unwrap().len() as usize;
    // SAFETY: the call takes only an integer.
    let mut flags = vec![0; len.div_ceil(unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize)];
    // SAFETY: the mapping is never touched, and `flags` has a byte for each of its pages.
    unsafe {
        let anywhere = std::ptr::null_mut();
        let map = libc::mmap(anywhere, len, libc::PROT_READ, libc::MAP_SHARED, file.as_raw_fd(), 0);
        assert_eq!(libc::mincore(map, len, flags.as_mut_ptr()), 0);
        libc::munmap(map, len);
    }
    flags.iter().map(|flags| flags & 1 == 1).collect()
}

/// Leaves random runs of about this many pages in the cache, or none if that is 0.
fn cache_runs(file: &File, run: usize, rng: &mut fastrand::Rng) -> Vec<bool> {
    file.sync_all().unwrap();
    advise(file, libc::POSIX_FADV_DONTNEED);
    advise(file, libc::POSIX_FADV_RANDOM);
    assert!(!resident(file).contains(&true), "the file system keeps its files in memory");
    let mut page = 0;
    while run > 0 && page < PAGES {
        let pages = rng.usize(1..=2 * run);
        if rng.bool() {
            file.read_at(&mut vec![0; pages * PAGE], (page * PAGE) as u64).unwrap();
        }
        page += pages;
    }
    resident(file)
}

/// The system may reclaim a page at any time, so the loss of a few proves nothing.
fn assert_unchanged(file: &File, before: &[bool], case: &str) {
    let pairs = || before.iter().copied().zip(resident(file));
    let gained = pairs().filter(|&(before, after)| after && !before).count();
    let lost = pairs().filter(|&(before, after)| before && !after).count();
    assert!(gained.max(lost) <= before.len() / 100, "{case}: {gained} gained, {lost} lost");
}

fn scans_leave_the_cache_as_it_was(method: Method) {
    let mut bytes = sound_pages(PAGES);
    bytes[700 * PAGE + 99] ^= 1;
    let (_folder, path) = scratch_file(&bytes);
    let (file, mut rng) = (File::open(&path).unwrap(), fastrand::Rng::with_seed(3));
    let options = StreamOptions::default().recheck_time(std::time::Duration::from_millis(1));
    for engine in engines(method) {
        for (run, density) in [(0, 1.0), (0, 0.5), (1, 1.0), (10, 0.1), (10, 1.0), (300, 1.0)] {
            let before = cache_runs(&file, run, &mut rng);
            let source = SourceOptions::default().read_once(true).close_when_idle(rng.bool());
            let source = Source::file(&path, &source).unwrap();
            let blocks = Vec::from_iter((0..PAGES as u32).filter(|_| rng.f64() < density));
            let options = options.combine_bytes(PAGE << rng.u32(..8));
            let mut stream = engine.stream(&source, &blocks, &options).unwrap();
            for &block in &blocks {
                match (block, stream.next_page()) {
                    (700, answer) => assert!(matches!(answer, Err(Error::BadPage { .. }))),
                    (_, page) => {
                        assert!(
                            page.unwrap().unwrap().bytes()
                                == &bytes[block as usize * PAGE..][..PAGE]
                        );
                    }
                }
            }
            assert_unchanged(&file, &before, &format!("{engine:?}, runs of {run}, {options:?}"));
        }
    }
}

#[test]
fn scans_without_a_ring_leave_the_cache_as_it_was() {
    [Method::Sync, Method::Worker].into_iter().for_each(scans_leave_the_cache_as_it_was);
}

#[test]
fn scans_on_a_real_ring_leave_the_cache_as_it_was() {
    scans_leave_the_cache_as_it_was(Method::Auto);
    if pagesum::stream::io_uring_support().is_ok() {
        scans_leave_the_cache_as_it_was(Method::IoUring);
    }
}

/// Linux hides from such a user which pages are cached. Only root can become one, so for anyone else
/// this is one more scan by the owner.
#[test]
fn a_scan_by_another_user_leaves_the_cache_as_it_was() {
    let (folder, path) = scratch_file(&sound_pages(PAGES));
    for (path, mode) in [(folder.path(), 0o755), (&path, 0o644)] {
        std::fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
    }
    let file = File::open(&path).unwrap();
    let before = cache_runs(&file, 0, &mut fastrand::Rng::with_seed(6));
    let scan = move || {
        // SAFETY: the call takes only an integer, and affects this thread and those that it starts.
        unsafe { libc::setfsuid(65534) };
        let engine = Engine::new(&EngineOptions::default().method(Method::Worker)).unwrap();
        let source = Source::file(&path, &SourceOptions::default().read_once(true)).unwrap();
        let options = StreamOptions::default().combine_bytes(4 * PAGE);
        let mut stream = engine.stream(&source, 0..source.pages(), &options).unwrap();
        std::iter::from_fn(|| Some(stream.next_run().unwrap()?.page_count())).sum::<usize>()
    };
    assert_eq!(std::thread::spawn(scan).join().unwrap(), PAGES);
    assert_unchanged(&file, &before, "by another user");
}

#[test]
#[ignore = "needs strace: run ci/server-tests"]
fn the_cache_also_stays_as_it_was_where_reads_take_no_flags() {
    let inject =
        "-f --seccomp-bpf -o /dev/null -e trace=preadv2 -e inject=preadv2:error=EOPNOTSUPP";
    let output = (std::process::Command::new("strace").args(inject.split(' ')))
        .arg(std::env::current_exe().unwrap())
        .args([
            "scans_without_a_ring_leave",
            "a_file_that_is_read_in_order_leaves",
            "another_user_leaves",
        ])
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 3 passed"), "{report}");
}

#[test]
fn unaligned_frames_and_a_partial_last_block_are_read_once() {
    let bytes = &sound_pages(PAGES)[..PAGES * PAGE - 777];
    let (_folder, path) = scratch_file(bytes);
    let (file, mut rng) = (File::open(&path).unwrap(), fastrand::Rng::with_seed(4));
    let source = Source::file(&path, &SourceOptions::default().read_once(true)).unwrap();
    let (source, options) = (source.plain_bytes(), StreamOptions::default());
    let engine = Engine::new(&EngineOptions::default()).unwrap();

    let before = cache_runs(&file, 0, &mut rng);
    let mut stream = engine.stream(&source, 0..source.pages(), &options).unwrap();
    let mut read = Vec::new();
    while let Some(run) = stream.next_run().unwrap() {
        read.extend_from_slice(run.bytes());
    }
    assert!(read == bytes);
    assert!(stream.stats().reads_direct > 0, "the first trial is of direct reads");
    assert_unchanged(&file, &before, "lent");

    let before = cache_runs(&file, 20, &mut rng);
    let mut queue = engine.frame_queue(Order::Completed, &options).unwrap();
    (0..PAGES).for_each(|block| queue.submit(&source, block as u32, vec![0; PAGE], block));
    for _ in 0..PAGES {
        let (block, page) = queue.wait_timeout(LONG).unwrap();
        assert!(Some(page.unwrap().bytes()) == bytes.chunks(PAGE).nth(block));
    }
    assert_unchanged(&file, &before, "in frames");
}

#[test]
fn a_file_that_is_read_in_order_leaves_the_cache_as_it_was() {
    let bytes = sound_pages(PAGES);
    let (_folder, path) = scratch_file(&bytes);
    let (file, mut rng) = (File::open(&path).unwrap(), fastrand::Rng::with_seed(5));
    for (run, start) in [(0, 0), (0, 12_345), (5, 0), (200, 999)] {
        let before = cache_runs(&file, run, &mut rng);
        let (range, mut read): (Range<u64>, _) = (start..u64::MAX, Vec::new());
        ReadOnce::new(File::open(&path).unwrap(), range).unwrap().read_to_end(&mut read).unwrap();
        assert!(read == bytes[start as usize..]);
        assert_unchanged(&file, &before, &format!("runs of {run}, from {start}"));
    }
}
