//! Takes the place of `s3` in a build without that feature.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use pagesum::cluster::{DirectoryEntry, FileInfo};

use super::stamp::Stamp;
use crate::decode::Bytes;
use crate::problem::unsupported;

pub struct S3;
pub enum Snapshot {}

fn lacking<T>() -> io::Result<T> {
    Err(unsupported("this build lacks the `s3` feature"))
}

impl S3 {
    pub fn new(_: Option<String>, _: Arc<dyn Fn() -> bool + Send + Sync>) -> Self {
        Self
    }

    pub fn list(&self, _: &Path) -> io::Result<Vec<DirectoryEntry>> {
        lacking()
    }

    pub fn examine(&self, _: &Path) -> io::Result<FileInfo> {
        lacking()
    }

    pub fn stamp(&self, _: &Path) -> io::Result<Stamp> {
        lacking()
    }

    pub fn read(&self, _: &Path, _: Range<u64>) -> io::Result<Bytes> {
        lacking()
    }

    pub fn snapshot(&self, _: &Path) -> io::Result<Arc<Snapshot>> {
        lacking()
    }

    pub fn prefetch(&self, _: &Path, _: Range<u64>) {}

    pub fn forget_prefetched(&self) {}
}
