use super::*;

/// Ours by name: the kernel ends a ring's own threads in its own time.
fn threads() -> usize {
    let name = |task: std::io::Result<std::fs::DirEntry>| {
        std::fs::read(task.ok()?.path().join("comm")).ok()
    };
    let names = std::fs::read_dir("/proc/self/task").unwrap().filter_map(name);
    names.filter(|name| name.starts_with(b"pagesum-")).count()
}

/// A thread is listed a moment before it has its name, and a moment after it was joined.
fn settles(condition: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !condition() && start.elapsed() < Duration::from_secs(10) {
        std::thread::sleep(Duration::from_millis(1));
    }
    condition()
}

fn leaves_nothing(method: Method) {
    let (_alone, file) = (alone(), scratch_file(256));
    let before = descriptors();

    for &placement in Placement::ALL.iter().filter(|placement| method.allows(**placement)) {
        let options = EngineOptions::default().method(method).placement(placement);
        let engine = Engine::new(&options.worker_idle_timeout(Duration::from_secs(600))).unwrap();
        let source = direct(&file);
        let mut stream =
            engine.stream(&source, (0..256).step_by(2), &StreamOptions::default()).unwrap();
        drop((engine, source));
        for _ in 0..40 {
            stream.next_page().unwrap().unwrap();
        }
        assert!(descriptors() > before);
        if method == Method::Worker || placement == Placement::Pool {
            assert!(settles(|| threads() > 0));
        }
        drop(stream);
        assert_eq!(descriptors(), before, "{method}/{placement}");
        assert!(settles(|| threads() == 0), "{method}/{placement}");
    }
}

#[test]
fn an_engine_leaves_no_thread_or_descriptor() {
    [Method::Sync, Method::Worker, Method::Auto].into_iter().for_each(leaves_nothing);
}

#[test]
#[ignore = "needs io_uring: run ci/server-tests"]
fn real_ring_leaves_no_thread_or_descriptor() {
    leaves_nothing(Method::IoUring);
}
