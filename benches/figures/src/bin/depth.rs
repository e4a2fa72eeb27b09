//! Whether a check of a cluster keeps a slow device as busy as the set depth allows.

use std::io;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use pagesum::cluster::{Content, DirectoryEntry, Entries, FileInfo, FileKind, Storage};
use pagesum::cluster::{Outcome, VerifyOptions, verify_in};
use pagesum::stream::{ReadAt, StreamOptions};
use pagesum_bench_figures::PAGE;
use pagesum_testkit::{Contender, medians, print_table, quick, time};

/// The stream's largest read, unless it is told otherwise.
const READ_BYTES: u64 = 256 << 10;

/// Takes a millisecond for any read, however many there are at once.
struct Device;

impl ReadAt for Device {
    fn read_at(&self, buffer: &mut [u8], _: u64) -> io::Result<usize> {
        thread::sleep(Duration::from_millis(1));
        buffer.fill(0);
        Ok(buffer.len())
    }
}

const DIRECTORY: &str = "database";

/// One directory of relation files, each of which is the start of the device.
struct Database {
    files: u32,
    file_bytes: u64,
}

impl Storage for Database {
    fn list(&self, directory: &Path) -> io::Result<Entries<'_>> {
        let files = if directory == Path::new(DIRECTORY) { self.files } else { 0 };
        Ok(Box::new(
            (1..=files)
                .map(|filenode| Ok(DirectoryEntry::new(filenode.to_string(), FileKind::File))),
        ))
    }

    fn examine(&self, path: &Path) -> io::Result<FileInfo> {
        match path == Path::new(DIRECTORY) {
            true => Ok(FileInfo::new(FileKind::Directory, 0)),
            false => Err(io::ErrorKind::NotFound.into()),
        }
    }

    fn open(&self, _: &Path) -> io::Result<Content> {
        Ok(Content::positioned(Device, self.file_bytes))
    }
}

/// With the memory that `--depth` gives.
fn verify(files: u32, file_bytes: u64, depth: usize) -> f64 {
    let stream = StreamOptions::default().depth(depth).memory_bytes(depth * (512 << 10));
    let options = VerifyOptions::default().jobs(NonZeroUsize::MIN).stream(stream);
    time(|| {
        let report =
            verify_in(Arc::new(Database { files, file_bytes }), [DIRECTORY], &options).unwrap();
        assert_eq!(
            (report.outcome(), report.bytes),
            (Outcome::Sound, u64::from(files) * file_bytes)
        );
    })
}

/// The limit: as many threads as the depth, which do nothing but read.
fn read_on_threads(reads: u64, read_bytes: u64, depth: usize) -> f64 {
    let read = || {
        let mut buffer = vec![0; read_bytes as usize];
        for _ in 0..reads / depth as u64 {
            assert_eq!(Device.read_at(&mut buffer, 0).unwrap(), buffer.len());
        }
    };
    time(|| thread::scope(|scope| (0..depth).for_each(|_| drop(scope.spawn(read)))))
}

fn main() {
    let shrink = if quick() { 100 } else { 1 };
    let work = [
        ("2 of 1 GiB", 2, (1 << 30) / if quick() { 128 } else { 1 }),
        ("20,000 of one page", 20_000 / shrink, PAGE as u64),
    ];
    let mut rows = Vec::new();
    for ((name, files, file_bytes), depth) in work.into_iter().flat_map(|it| [(it, 4), (it, 16)]) {
        let read_bytes = file_bytes.min(READ_BYTES);
        let reads = u64::from(files) * file_bytes / read_bytes;
        let mut contenders: [Contender<'_>; 2] = [
            Box::new(|| read_on_threads(reads, read_bytes, depth)),
            Box::new(|| verify(files, file_bytes, depth)),
        ];
        let seconds = medians(3, &mut contenders);
        let (rate, share) = (reads as f64 / seconds[1] / 1e3, seconds[0] / seconds[1]);
        rows.push(vec![
            name.into(),
            depth.to_string(),
            format!("{rate:.1}"),
            format!("{share:.2}"),
        ]);
    }
    let header = ["Files", "Depth", "Thousand reads/s", "÷ as many bare threads"];
    print_table("verify-depth", &header, &rows);
}
