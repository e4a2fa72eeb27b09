//! A storage and a layout from outside the library.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, iter};

use pagesum::cluster::{
    Content, DirectoryEntry, Entries, FileInfo, FileKind, Layout, LocalStorage, Outcome, Part,
};
use pagesum::cluster::{Report, Storage, VerifyOptions, verify, verify_in, verify_layouts};

use crate::fixture::{Fixture, flip};

/// Presents a local directory as `bucket://`, and counts how often each file is opened.
pub struct Bucket {
    root: PathBuf,
    is_sequential: bool,
    /// The reader of the file with this name fails at its end with this kind of error.
    failing: Option<(&'static str, io::ErrorKind)>,
    pub opened: Mutex<BTreeMap<PathBuf, usize>>,
}

struct Failing(io::ErrorKind);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::new(self.0, "as planned"))
    }
}

impl Bucket {
    pub fn new(root: &Path, is_sequential: bool) -> Self {
        Self { root: root.into(), is_sequential, failing: None, opened: Mutex::default() }
    }

    fn local(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(self.root.join(path.strip_prefix("bucket://").map_err(|_| io::ErrorKind::NotFound)?))
    }
}

impl Storage for Bucket {
    fn list(&self, directory: &Path) -> io::Result<Entries<'_>> {
        let names = fs::read_dir(self.local(directory)?)?;
        Ok(Box::new(names.map(|entry| Ok(DirectoryEntry::new(entry?.file_name(), FileKind::Link)))))
    }

    fn examine(&self, path: &Path) -> io::Result<FileInfo> {
        LocalStorage::default().examine(&self.local(path)?)
    }

    fn open(&self, path: &Path) -> io::Result<Content> {
        *self.opened.lock().unwrap().entry(path.into()).or_default() += 1;
        let bytes = fs::read(self.local(path)?)?;
        let len = bytes.len() as u64;
        Ok(match self.failing.filter(|(name, _)| path.ends_with(name)) {
            Some((_, kind)) => Content::sequential(io::Cursor::new(bytes).chain(Failing(kind))),
            None if self.is_sequential => Content::sequential(io::Cursor::new(bytes)),
            None => Content::positioned(bytes, len),
        })
    }
}

/// What a report says, apart from the paths.
pub fn gist(report: &Report) -> (Outcome, u64, u64, Vec<String>) {
    let damaged =
        report.damaged.iter().map(|it| format!("{} {} {}", it.filenode, it.block, it.kind.name()));
    let others = report.discrepancies.iter().map(|it| it.kind.name().to_owned());
    (report.outcome(), report.files, report.pages, damaged.chain(others).collect())
}

#[test]
fn every_kind_of_content_gives_the_report_of_the_local_files() {
    let it = Fixture::new();
    it.relation("base/5/900", 300);
    flip(&it.dir().join("base/5/900"), 290 * 8192 + 5000, 1);
    it.beside("all.tar", &it.tar());
    let options = VerifyOptions::default();
    for (path, is_sequential) in ["data", "data/base/5", "data/base/5/900", "all.tar"]
        .into_iter()
        .flat_map(|it| iter::repeat(it).zip([false, true]))
    {
        let expected = verify([it.root().join(path)], &options).unwrap();
        let bucket = Arc::new(Bucket::new(it.root(), is_sequential));
        let found = verify_in(bucket, [format!("bucket://{path}")], &options).unwrap();
        assert_eq!(gist(&found), gist(&expected), "{path} {:?}", found.errors);
        assert!(found.damaged[0].path.starts_with(format!("bucket://{path}")));
    }
}

#[test]
fn only_invalid_data_from_a_storage_is_damage() {
    let it = Fixture::new();
    it.relation("base/5/900", 2);
    it.beside("all.tar", &it.tar());
    for (name, path) in [("900", "bucket://data"), ("all.tar", "bucket://all.tar")] {
        for kind in
            [io::ErrorKind::InvalidData, io::ErrorKind::TimedOut, io::ErrorKind::UnexpectedEof]
        {
            let bucket =
                Arc::new(Bucket { failing: Some((name, kind)), ..Bucket::new(it.root(), true) });
            let report =
                verify_in(bucket, [path], &VerifyOptions::default().all_checks(true)).unwrap();
            let is_damage = gist(&report).3.contains(&"bad_archive".into());
            assert_eq!(is_damage, kind == io::ErrorKind::InvalidData, "{name} {kind}");
            assert!(report.errors.iter().any(|error| error.message().contains("as planned")));
        }
    }
}

/// A layout with any parts.
pub struct Listed(pub Vec<Part>);

impl Layout for Listed {
    fn path(&self) -> &Path {
        Path::new("listed")
    }

    fn parts(&self) -> io::Result<Vec<Part>> {
        Ok(self.0.clone())
    }
}

#[test]
fn a_layout_without_a_data_directory_or_with_two_is_refused() {
    let it = Fixture::new();
    let data = Part::data_directory(Arc::new(LocalStorage::default()), it.dir());
    for (count, outcome) in
        [Outcome::Incomplete, Outcome::Sound, Outcome::Incomplete].into_iter().enumerate()
    {
        let report =
            verify_layouts(&[&Listed(vec![data.clone(); count])], &VerifyOptions::default());
        assert_eq!(report.unwrap().outcome(), outcome, "{count}");
    }
}
