//! S3 as a storage. It only lists and reads.
//!
//! A request takes tens of milliseconds however little it asks for. So a directory is listed with
//! everything under it in one go, and objects are fetched in chunks, many at a time, ahead of need.

mod client;
mod listing;
mod reader;
mod retry;

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use pagesum::cluster::{DirectoryEntry, FileInfo, FileKind};

use super::stamp::Stamp;
use crate::decode::Bytes;
use crate::sync::lock;
use client::{Client, Place};
use listing::Object;
pub use listing::Snapshot;
use reader::ObjectReader;

pub struct S3 {
    endpoint: Option<String>,
    is_stopped: Arc<dyn Fn() -> bool + Send + Sync>,
    /// It starts threads, so it is made at the first need.
    client: OnceLock<Result<Arc<Client>, String>>,
    snapshots: Mutex<Vec<Weak<Snapshot>>>,
    prefetched: Mutex<HashMap<(PathBuf, Range<u64>), ObjectReader>>,
}

fn not_found() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "no object has this name or prefix")
}

impl S3 {
    pub fn new(endpoint: Option<String>, is_stopped: Arc<dyn Fn() -> bool + Send + Sync>) -> Self {
        let (client, snapshots, prefetched) = Default::default();
        Self { endpoint, is_stopped, client, snapshots, prefetched }
    }

    fn place(&self, path: &Path) -> io::Result<Place> {
        let start = || Client::start(self.endpoint.clone(), Arc::clone(&self.is_stopped));
        self.client.get_or_init(start).clone().map_err(io::Error::other)?.place(path)
    }

    /// Asks the newest snapshot that covers the path, and gives it the path from its directory.
    fn ask<R>(&self, path: &Path, question: impl FnOnce(&Snapshot, &str) -> R) -> Option<R> {
        let mut snapshots = lock(&self.snapshots);
        snapshots.retain(|it| it.strong_count() > 0);
        let mut live = snapshots.iter().rev().filter_map(Weak::upgrade);
        let (snapshot, inner) =
            live.find_map(|it| Some((Arc::clone(&it), it.inner_path(path)?)))?;
        drop(snapshots);
        Some(question(&snapshot, inner))
    }

    pub fn snapshot(&self, directory: &Path) -> io::Result<Arc<Snapshot>> {
        let snapshot = Arc::new(Snapshot::take(directory, &self.place(directory)?)?);
        lock(&self.snapshots).push(Arc::downgrade(&snapshot));
        Ok(snapshot)
    }

    pub fn list(&self, directory: &Path) -> io::Result<Vec<DirectoryEntry>> {
        let entries = match self.ask(directory, Snapshot::list) {
            Some(entries) => entries,
            None => listing::list(&self.place(directory)?)?,
        };
        entries.ok_or_else(not_found)
    }

    fn object(&self, path: &Path) -> io::Result<Option<Object>> {
        self.ask(path, Snapshot::object).map_or_else(|| listing::head(&self.place(path)?), Ok)
    }

    pub fn stamp(&self, path: &Path) -> io::Result<Stamp> {
        Ok(self.object(path)?.ok_or_else(not_found)?.stamp())
    }

    pub fn examine(&self, path: &Path) -> io::Result<FileInfo> {
        if let Some(object) = self.object(path)? {
            return Ok(FileInfo::new(FileKind::File, object.len));
        }
        let has_prefix = || listing::has_prefix(&self.place(path)?);
        match self.ask(path, Snapshot::has_directory).map_or_else(has_prefix, Ok)? {
            true => Ok(FileInfo::new(FileKind::Directory, 0)),
            false => Err(not_found()),
        }
    }

    pub fn read(&self, path: &Path, range: Range<u64>) -> io::Result<Bytes> {
        if let Some(reader) = lock(&self.prefetched).remove(&(path.to_owned(), range.clone())) {
            return Ok(Box::new(reader));
        }
        let object = self.object(path)?.ok_or_else(not_found)?;
        Ok(Box::new(ObjectReader::new(self.place(path)?, object, range)))
    }

    pub fn prefetch(&self, path: &Path, range: Range<u64>) {
        if let (Some(Some(object)), Ok(place)) =
            (self.ask(path, Snapshot::object), self.place(path))
        {
            let mut reader = ObjectReader::new(place, object, range.clone());
            reader.fetch_ahead(1);
            lock(&self.prefetched).insert((path.to_owned(), range), reader);
        }
    }

    pub fn forget_prefetched(&self) {
        lock(&self.prefetched).clear();
    }
}
