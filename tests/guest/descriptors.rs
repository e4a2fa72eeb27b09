use std::fs::File;
use std::path::PathBuf;

use super::*;

/// Lowers the process's limit while it lives.
struct Limit(libc::rlimit);

impl Limit {
    fn new(descriptors: libc::rlim_t) -> Self {
        let mut old = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: both calls get a live struct.
        unsafe {
            assert_eq!(libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut old), 0);
            let new = libc::rlimit { rlim_cur: descriptors, ..old };
            assert_eq!(libc::setrlimit(libc::RLIMIT_NOFILE, &raw const new), 0);
        }
        Self(old)
    }
}

impl Drop for Limit {
    fn drop(&mut self) {
        // SAFETY: a live struct.
        unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raw const self.0) };
    }
}

/// Of one page in each segment.
pub fn relation(segments: usize) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let path = folder.path().join("16384");
    std::fs::write(&path, [0; PAGE]).unwrap();
    for segment in 1..segments {
        std::fs::write(path.with_extension(segment.to_string()), [0; PAGE]).unwrap();
    }
    (folder, path)
}

fn scan(engine: &Engine, source: &Source) {
    let mut stream = engine.stream(source, 0..source.pages(), &StreamOptions::default()).unwrap();
    (0..source.pages()).for_each(|_| _ = stream.next_page().unwrap().unwrap());
}

fn all_that_are_left() -> Vec<File> {
    std::iter::from_fn(|| File::open("/dev/null").ok()).collect()
}

#[test]
fn idle_segments_are_closed() {
    let (_alone, (_folder, path)) = (alone(), relation(100));
    for (limit, relations, direct) in [(1024, 20, false), (64, 1, false), (64, 1, true)] {
        let (_limit, before) = (Limit::new(limit), descriptors());
        let engine = Engine::new(&EngineOptions::default()).unwrap();
        let options = SourceOptions::default().segment_pages(1).direct(direct);
        let sources: Vec<_> =
            (0..relations).map(|_| Source::relation(&path, &options).unwrap()).collect();
        sources.iter().for_each(|source| scan(&engine, source));
        assert!(descriptors() <= before + relations + limit as usize / 4);
        drop(sources);
        assert!(descriptors() <= before + 2, "a source's files are closed with it");
    }
}

pub fn many_files_stay_within_the_budget(method: Method) {
    let (_alone, file) = (alone(), scratch_file(1));
    let options = SourceOptions::default().direct(true).close_when_idle(true);
    let sources: Vec<_> = (0..300).map(|_| Source::file(&file, &options).unwrap()).collect();
    let engine = Engine::new(&EngineOptions::default().method(method).descriptors(8)).unwrap();
    // Less the one that counted them. Any descriptor beyond the budget now fails.
    let _limit = Limit::new(descriptors() as libc::rlim_t - 1 + 8);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let requests = sources.iter().map(|source| (source, 0, ()));
            let mut stream = engine.stream_many(requests, &StreamOptions::default()).unwrap();
            (0..300).for_each(|_| _ = stream.next_page().unwrap().unwrap());
        });
        let mut queue =
            engine.queue(Order::Completed, &StreamOptions::default().depth(64)).unwrap();
        sources.iter().for_each(|source| queue.submit(source, 0, ()));
        (0..300).for_each(|_| _ = queue.wait_timeout(Duration::from_secs(60)).unwrap().1.unwrap());
    });
}

#[test]
fn many_files_stay_within_the_budget_without_a_ring() {
    [Method::Auto, Method::Sync, Method::Worker]
        .into_iter()
        .for_each(many_files_stay_within_the_budget);
}

#[test]
#[ignore = "needs io_uring: run ci/server-tests"]
fn many_files_stay_within_the_budget_with_a_real_ring() {
    many_files_stay_within_the_budget(Method::IoUring);
}

#[test]
#[ignore = "needs io_uring: run ci/server-tests"]
fn files_in_an_idle_real_ring_leave_room_for_other_queues() {
    let (_alone, file) = (alone(), scratch_file(1));
    let options = EngineOptions::default().method(Method::IoUring).strict(true).descriptors(8);
    let engine = Engine::new(&options).unwrap();
    let lazy = SourceOptions::default().direct(true).close_when_idle(true);
    let mut queues =
        [(); 4].map(|()| engine.queue(Order::Submitted, &StreamOptions::default()).unwrap());
    for queue in &mut queues {
        (0..8).for_each(|_| queue.submit(&Source::file(&file, &lazy).unwrap(), 0, ()));
        queue.wait().unwrap().1.unwrap();
    }
    queues.iter_mut().for_each(|queue| (0..7).for_each(|_| _ = queue.wait().unwrap().1.unwrap()));
}

#[test]
fn idle_files_make_way_when_the_caller_has_taken_the_rest() {
    let (_alone, (_folder, path), _limit) = (alone(), relation(40), Limit::new(64));
    let engine = Engine::new(&EngineOptions::default().descriptors(1000)).unwrap();
    let source = Source::relation(&path, &SourceOptions::default().segment_pages(1)).unwrap();
    let mut taken = all_that_are_left();
    taken.truncate(taken.len() - 2);
    scan(&engine, &source);
}

#[test]
#[ignore = "needs io_uring: run ci/server-tests"]
fn real_rings_are_bounded_and_the_reason_for_having_none_is_current() {
    let (_alone, file, _limit) = (alone(), scratch_file(16), Limit::new(1024));
    let (source, options) = (direct(&file), StreamOptions::default().memory_bytes(16 * PAGE));
    for method in [Method::Auto, Method::IoUring] {
        let (before, engine) =
            (descriptors(), Engine::new(&EngineOptions::default().method(method)).unwrap());
        let open = |_| {
            let mut stream = engine.stream(&source, (0..16).step_by(2), &options).unwrap();
            (0..4).for_each(|_| _ = stream.next_page().unwrap().unwrap());
            assert!(stream.stats().reads_io_uring > 0);
            stream
        };
        let _streams: Vec<_> = (0..1100).map(open).collect();
        assert!(descriptors() <= before + 256 && engine.fallback_reason().is_none());
    }

    let engine = Engine::new(&EngineOptions::default()).unwrap();
    let taken = all_that_are_left();
    let mut stream = engine.stream(&source, (0..16).step_by(2), &options).unwrap();
    while stream.next_page().unwrap().is_some() {}
    assert!(engine.fallback_reason().is_some() && stream.stats().reads_io_uring == 0);
    drop(taken);
    assert!(engine.fallback_reason().is_none());
}
