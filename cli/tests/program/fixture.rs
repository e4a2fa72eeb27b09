//! Small made-up clusters, with the sample's `pg_control` and any sizes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use pagesum::checksum::{Checksummer, PageSize};
use sha2::{Digest, Sha256};

pub const VERSION_FOLDER: &str = "PG_18_202506291";
pub const STATE_AT: usize = 16;
pub const CHECKPOINT_AT: usize = 32;
pub const CHECKSUMS_AT: usize = 252;
/// The LSN of every made-up page is 0/1000.
const LSN: u32 = 0x1000;

pub struct Fixture {
    root: tempfile::TempDir,
    page_bytes: usize,
    segment_pages: u32,
}

impl Fixture {
    /// 14 pages in 3 files, in segments of 8 pages.
    pub fn new() -> Self {
        Self::with_sizes(8192, 8)
    }

    pub fn with_sizes(page_bytes: usize, segment_pages: u32) -> Self {
        let fixture = Self { root: tempfile::tempdir().unwrap(), page_bytes, segment_pages };
        fs::create_dir_all(fixture.path("pg_tblspc")).unwrap();
        fixture.write("PG_VERSION", b"18\n");
        let control = fs::read(sample().path().join("global/pg_control")).unwrap();
        fixture.write("global/pg_control", &control);
        fixture.set_control(216, page_bytes as u32);
        fixture.set_control(220, segment_pages);
        fixture.relation("global/1262", 2);
        fixture.relation("base/5/100", 8);
        fixture.relation("base/5/200", 4);
        fixture
    }

    pub fn without_checksums() -> Self {
        let fixture = Self::new();
        fixture.set_control(CHECKSUMS_AT, 0);
        for (file, pages) in [("global/1262", 2), ("base/5/100", 8), ("base/5/200", 4)] {
            (0..pages).for_each(|page| overwrite(&fixture.path(file), page * 8192 + 8, &[0, 0]));
        }
        fixture
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn dir(&self) -> PathBuf {
        self.root().join("data")
    }

    pub fn path(&self, inner: &str) -> PathBuf {
        self.dir().join(inner)
    }

    pub fn write(&self, inner: &str, bytes: &[u8]) {
        fs::create_dir_all(self.path(inner).parent().unwrap()).unwrap();
        fs::write(self.path(inner), bytes).unwrap();
    }

    pub fn set_control(&self, at: usize, value: u32) {
        let mut bytes = fs::read(self.path("global/pg_control")).unwrap();
        bytes[at..at + 4].copy_from_slice(&value.to_ne_bytes());
        let crc = crc32c::crc32c(&bytes[..292]);
        bytes[292..296].copy_from_slice(&crc.to_ne_bytes());
        self.write("global/pg_control", &bytes);
    }

    pub fn page(&self, block: u32) -> Vec<u8> {
        let size = self.page_bytes as u16;
        let mut page = vec![block as u8 | 1; self.page_bytes];
        page[..8].copy_from_slice(&[0, LSN].map(u32::to_ne_bytes).concat());
        page[8..20].copy_from_slice(&[0, 0, 24, 64, size, size + 4].map(u16::to_ne_bytes).concat());
        Checksummer::new(PageSize::new(self.page_bytes).unwrap()).stamp(&mut page, block).unwrap();
        page
    }

    pub fn relation(&self, inner: &str, pages: u32) {
        let segment: u32 = inner.rsplit_once('.').and_then(|it| it.1.parse().ok()).unwrap_or(0);
        let first = segment * self.segment_pages;
        self.write(inner, &Vec::from_iter((first..first + pages).map(|it| self.page(it))).concat());
    }

    pub fn incremental(&self, inner: &str, first: u32, blocks: &[u32]) {
        let head = [0xd3ae_1f0d, blocks.len() as u32, self.segment_pages];
        let mut bytes: Vec<u8> =
            head.iter().chain(blocks).flat_map(|it| it.to_ne_bytes()).collect();
        if !blocks.is_empty() {
            bytes.resize(self.page_bytes, 0);
        }
        bytes.extend(blocks.iter().flat_map(|block| self.page(first + block)));
        self.write(inner, &bytes);
    }

    /// Makes it a base backup, with this WAL range.
    pub fn make_backup(&self, start: &str, end: &str) {
        self.set_control(STATE_AT, 6);
        self.write("backup_label", format!("START WAL LOCATION: {start} (file 1)\n").as_bytes());
        self.write("backup_manifest", self.manifest(start, end).as_bytes());
    }

    /// Lists the files as they are now, in the server's layout.
    pub fn manifest(&self, start: &str, end: &str) -> String {
        let files = snapshot(&self.dir()).into_iter().map(|(path, state)| {
            let path = path.strip_prefix(self.dir()).unwrap().display();
            format!(r#"{{ "Path": "{path}", "Size": {}, "Checksum": "0" }}"#, state.3)
        });
        let files = files.filter(|line| !line.contains("backup_manifest"));
        let files = files.collect::<Vec<_>>().join(",\n");
        sign(&format!(
            "{{ \"PostgreSQL-Backup-Manifest-Version\": 1,\n\"Files\": [\n{files}\n],\n\
             \"WAL-Ranges\": [\n\
             {{ \"Timeline\": 1, \"Start-LSN\": \"{start}\", \"End-LSN\": \"{end}\" }}\n],\n"
        ))
    }

    pub fn remove(&self, inner: &str) {
        fs::remove_file(self.path(inner)).unwrap();
    }

    pub fn damage(&self, inner: &str, block: u64) {
        flip(&self.path(inner), block * self.page_bytes as u64 + 500, 1);
    }

    /// In the order of pg_basebackup: the label first, `pg_control` and the manifest last.
    pub fn tar(&self) -> Vec<u8> {
        let mut files: Vec<_> = snapshot(&self.dir()).into_keys().collect();
        files.sort_by_key(|it| (it.ends_with("backup_manifest"), it.ends_with("pg_control")));
        let mut tar = tar::Builder::new(Vec::new());
        for file in files {
            tar.append_path_with_name(&file, file.strip_prefix(self.dir()).unwrap()).unwrap();
        }
        tar.into_inner().unwrap()
    }

    /// Writes a file outside the data directory.
    pub fn beside(&self, name: &str, bytes: &[u8]) -> PathBuf {
        let path = self.root().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }
}

/// Gives the text of a manifest its last line, in place of the one that it may have.
pub fn sign(manifest: &str) -> String {
    let body = manifest.split("\"Manifest-Checksum").next().unwrap();
    format!("{body}\"Manifest-Checksum\": \"{}\"}}\n", hex(&Sha256::digest(body)))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}

/// A tar of files with these names and contents.
pub fn tar_of<'a>(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        if name.ends_with('/') {
            header.set_entry_type(tar::EntryType::Directory);
        }
        tar.append_data(&mut header, name, bytes).unwrap();
    }
    tar.into_inner().unwrap()
}

/// A copy of the sample cluster.
pub fn sample() -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    pagesum_testkit::copy_sample(directory.path());
    directory
}

pub fn overwrite(path: &Path, offset: u64, bytes: &[u8]) {
    File::options().write(true).open(path).unwrap().write_all_at(bytes, offset).unwrap();
}

pub fn flip(path: &Path, offset: u64, bits: u8) {
    let mut byte = [0];
    File::open(path).unwrap().read_exact_at(&mut byte, offset).unwrap();
    overwrite(path, offset, &[byte[0] ^ bits]);
}

/// Owner, group, mode, length, and a digest of the content.
pub type FileState = (u32, u32, u32, u64, u64);

pub fn snapshot(directory: &Path) -> BTreeMap<PathBuf, FileState> {
    let mut files = BTreeMap::new();
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        let it = path.metadata().unwrap();
        if it.is_dir() {
            files.append(&mut snapshot(&path));
        } else {
            let digest =
                BuildHasherDefault::<DefaultHasher>::new().hash_one(fs::read(&path).unwrap());
            files.insert(path, (it.uid(), it.gid(), it.mode(), it.len(), digest));
        }
    }
    files
}
