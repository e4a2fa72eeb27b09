//! Files that are replaced, deleted or resized under a source.

use std::fs;
use std::path::Path;
use std::time::Duration;

use pagesum::stream::{FrameQueue, OwnedPage};

use super::*;

const SEGMENT_PAGES: usize = 2;

/// Writes a relation in which every page carries `version`.
fn write_relation(path: &Path, pages: usize, version: u8) {
    let mut bytes = sound_pages(pages);
    bytes.chunks_mut(PAGE).for_each(|page| page[100] = version);
    Checksummer::default().stamp_batch(&mut bytes, 0).unwrap();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    for (number, segment) in bytes.chunks(SEGMENT_PAGES * PAGE).enumerate() {
        let suffix = if number == 0 { String::new() } else { number.to_string() };
        fs::write(path.with_extension(suffix), segment).unwrap();
    }
}

/// The ways to put other files at `root/link/16384`, where `link` is a symbolic link.
const REPLACEMENTS: [fn(&Path, &Path); 4] = [
    |root, new| {
        for file in fs::read_dir(new).unwrap().map(Result::unwrap) {
            let target = root.join("link").join(file.file_name());
            let _ = fs::remove_file(&target);
            fs::copy(file.path(), target).unwrap();
        }
    },
    |root, new| {
        for file in fs::read_dir(new).unwrap().map(Result::unwrap) {
            fs::rename(file.path(), root.join("link").join(file.file_name())).unwrap();
        }
    },
    |root, new| {
        let directory = root.join("link").canonicalize().unwrap();
        fs::rename(&directory, new.with_extension("old")).unwrap();
        fs::rename(new, directory).unwrap();
    },
    |root, new| {
        fs::remove_file(root.join("link")).unwrap();
        std::os::unix::fs::symlink(new, root.join("link")).unwrap();
    },
];

/// A source, and a queue that stays open and idle while its files change.
struct Reader {
    directory: tempfile::TempDir,
    source: Source,
    queue: FrameQueue<(), PageBuffer>,
    may_block: bool,
}

impl Reader {
    fn new(engine: &Engine, options: SourceOptions, may_block: bool) -> Self {
        let (directory, _) = scratch_file(&[]);
        let root = directory.path();
        write_relation(&root.join("0/16384"), 4, 0);
        std::os::unix::fs::symlink(root.join("0"), root.join("link")).unwrap();
        let options = options.segment_pages(SEGMENT_PAGES as u32);
        let source = Source::relation(root.join("link/16384"), &options).unwrap();
        let queue = engine.frame_queue(Order::Submitted, &StreamOptions::default()).unwrap();
        let mut reader = Self { directory, source, queue, may_block };
        reader.expect(4, 0);
        reader
    }

    fn read(&mut self, block: u32) -> Result<OwnedPage, Error> {
        self.queue.submit(&self.source, block, PageBuffer::new(self.source.page_size()), ());
        let answer = if self.may_block { self.queue.wait() } else { self.queue.wait_timeout(LONG) };
        answer.unwrap().1.map_err(|failed| failed.error)
    }

    fn replace(&self, how: usize, pages: usize, version: u8) {
        let new = self.directory.path().join(version.to_string());
        write_relation(&new.join("16384"), pages, version);
        REPLACEMENTS[how](self.directory.path(), &new);
    }

    fn expect(&mut self, pages: u32, version: u8) {
        for block in 0..pages {
            assert_eq!(self.read(block).unwrap().bytes()[100], version, "block {block}");
        }
        assert_eq!(self.source.pages(), pages);
    }
}

/// It waits for the promised second, which a slow machine can only make longer.
fn wait_a_second() {
    std::thread::sleep(Duration::from_secs(1));
}

fn follows_replaced_files(methods: &[Method]) {
    let mut readers = Vec::new();
    for &method in methods {
        let engine = Engine::new(&EngineOptions::default().method(method)).unwrap();
        for bits in 0..8 {
            let options = SourceOptions::default().direct(bits & 1 != 0);
            readers.push(Reader::new(&engine, options.close_when_idle(bits & 2 != 0), bits < 4));
        }
    }
    let mut rng = fastrand::Rng::with_seed(3);
    readers.iter().for_each(|reader| reader.replace(rng.usize(..4), 5, 1));
    wait_a_second();
    for reader in &mut readers {
        reader.expect(5, 1);
        for how in 0..4 {
            reader.replace(how, 6 + how, 2 + how as u8);
            reader.source.clone().refresh().unwrap();
            reader.expect(6 + how as u32, 2 + how as u8);
        }
    }
}

#[test]
fn every_method_without_a_ring_follows_replaced_files() {
    follows_replaced_files(&[Method::Sync, Method::Worker, Method::Auto]);
}

#[test]
#[ignore = "needs io_uring: run ci/server-tests"]
fn a_real_ring_follows_replaced_files() {
    follows_replaced_files(&[Method::IoUring]);
}

#[test]
fn a_refresh_finds_a_replaced_first_segment_that_is_still_open() {
    let engine = Engine::new(&EngineOptions::default()).unwrap();
    for how in 0..4 {
        let mut reader = Reader::new(&engine, SourceOptions::default(), how % 2 == 0);
        reader.replace(how, 4, 1);
        reader.source.refresh().unwrap();
        reader.expect(4, 1);
    }
}

#[test]
fn a_deleted_relation_fails_and_a_deleted_file_is_read_until_a_refresh() {
    let engine = Engine::new(&EngineOptions::default()).unwrap();
    let mut relation = Reader::new(&engine, SourceOptions::default(), true);
    let mut file = Reader::new(&engine, SourceOptions::default(), true);
    let path = |reader: &Reader| reader.directory.path().join("0/16384");
    file.source = Source::file(path(&file), &SourceOptions::default()).unwrap();
    for reader in [&relation, &file] {
        fs::remove_dir_all(path(reader).parent().unwrap()).unwrap();
    }
    wait_a_second();
    let is_missing = |answer| matches!(answer, Err(Error::Read { source, .. }) if source.kind() == std::io::ErrorKind::NotFound);
    assert!(is_missing(relation.read(0)) && is_missing(relation.read(3)));
    assert_eq!(relation.source.pages(), 4, "a scan of it must not pass as empty");
    file.expect(2, 0);
    assert!(matches!(file.source.refresh(), Err(Error::Open { .. })) && is_missing(file.read(0)));

    for (reader, pages) in [(&mut relation, 4), (&mut file, 2)] {
        write_relation(&path(reader), 4, 1);
        reader.expect(pages, 1);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_path_of_a_descriptor_is_not_followed() {
    let (directory, path) = scratch_file(&sound_pages(1));
    let file = fs::File::open(&path).unwrap();
    let by_number = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file));
    let source = Source::file(by_number, &SourceOptions::default()).unwrap();
    drop((file, directory));
    source.refresh().unwrap();
    let engine = Engine::new(&EngineOptions::default()).unwrap();
    let mut stream = engine.stream(&source, [0], &StreamOptions::default()).unwrap();
    assert_eq!(stream.next_page().unwrap().unwrap().verdict(), Some(Verdict::Valid));
}
