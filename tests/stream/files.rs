use super::*;

#[test]
fn every_method_without_a_ring_reads_a_segmented_relation() {
    [Method::Sync, Method::Worker, Method::Auto].into_iter().for_each(reads_a_segmented_relation);
}

#[test]
fn a_later_segment_is_verified_by_its_place_in_the_relation() {
    let (_folder, path) = scratch_file(&sound_pages(12)[10 * PAGE..]);
    let engine = Engine::new(&EngineOptions::default()).unwrap();
    let read = |first_block, blocks: [u32; 2]| {
        let source =
            Source::file(&path, &SourceOptions::default().first_block(first_block)).unwrap();
        let mut stream = engine.stream(&source, blocks, &StreamOptions::default()).unwrap();
        blocks.map(|_| stream.next_page().map(|page| page.unwrap().block()))
    };
    assert!(matches!(read(10, [0, 1]), [Ok(0), Ok(1)]));
    assert!(matches!(read(0, [0, 1]), [Err(Error::BadPage { .. }), Err(Error::BadPage { .. })]));
    assert!(matches!(
        read(u32::MAX, [0, 1]),
        [Err(Error::BadPage { .. }), Err(Error::Read { .. })]
    ));
    let last = read(0, [u32::MAX - 1, u32::MAX]);
    assert!(matches!(
        last,
        [Err(Error::PastEnd { .. }), Err(Error::PastEnd { block: u32::MAX, .. })]
    ));
}

#[test]
fn a_relation_refuses_options_that_would_misplace_its_pages() {
    let (_folder, path) = scratch_file(&sound_pages(3));
    std::fs::write(path.with_extension("1"), sound_pages(4)).unwrap();
    let segments_of = |pages| SourceOptions::default().segment_pages(pages);
    for options in [segments_of(0), segments_of(2), segments_of(3), segments_of(4).first_block(4)] {
        assert!(matches!(Source::relation(&path, &options), Err(Error::Options { .. })));
    }
    assert!(Source::relation(&path, &segments_of(4)).is_ok());
}

#[test]
fn what_is_not_a_file_of_pages_is_refused_without_waiting() {
    let (folder, path) = scratch_file(&[]);
    let pipe = path.with_extension("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    for path in [&pipe, folder.path(), &path.with_extension("missing")] {
        assert!(matches!(Source::file(path, &SourceOptions::default()), Err(Error::Open { .. })));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_system_without_direct_io_is_named_as_the_cause() {
    let error = Source::file("/proc/version", &SourceOptions::default().direct(true)).unwrap_err();
    assert!(matches!(error, Error::DirectRefused { .. }), "{error}");
}

#[test]
fn a_page_that_is_asked_for_without_end_does_not_stay_valid_after_damage() {
    let (_folder, path) = scratch_file(&sound_pages(4));
    let source = Source::file(&path, &SourceOptions::default()).unwrap();
    let (engine, taken) =
        (Engine::new(&EngineOptions::default()).unwrap(), std::cell::Cell::new(0));
    let requests = [1, 4].into_iter().cycle().inspect(|_| taken.set(taken.get() + 1));
    let mut stream = engine.stream(&source, requests, &StreamOptions::default()).unwrap();
    (0..10).for_each(|index| assert_eq!(stream.next_page().is_ok(), index % 2 == 0));
    let mut bytes = sound_pages(5);
    bytes[PAGE + 99] ^= 1;
    std::fs::write(&path, bytes).unwrap();
    let in_window = taken.get();
    (10..in_window).for_each(|_| _ = stream.next_page());
    (in_window..3 * in_window)
        .for_each(|index| assert_eq!(stream.next_page().is_ok(), index % 2 == 1));
}
