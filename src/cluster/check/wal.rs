//! Parses the files that are named like segments of the WAL.

use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

use super::contract::{Check, Extent, FileCheck, InputRequirement, OtherFile};
use crate::cluster::error::Error;
use crate::cluster::facts::FactCollector;
use crate::cluster::format::names::split_path;
use crate::cluster::format::wal::event::Interest;
use crate::cluster::format::wal::page::{SegmentName, timeline_of_history};
use crate::cluster::format::wal::segment::{Parser, Request};
use crate::cluster::gathered::WalFile;
use crate::cluster::sys::lock;

/// With the set that they go into, some 30 MB.
const MAX_EVENTS: usize = 400_000;

pub(crate) struct WalCheck(pub Request);

impl WalCheck {
    /// `start` is 0 if it is not known where the records that matter begin.
    pub(crate) fn new(interest: Interest, start: u64) -> Self {
        Self(Request { interest, start, budget: MAX_EVENTS.into() })
    }
}

impl Check for WalCheck {
    fn begin_other<'a>(&'a self, file: &OtherFile<'a, '_>) -> Option<Box<dyn FileCheck + 'a>> {
        let (directory, name) = split_path(file.path);
        if !matches!(split_path(directory).1, b"" | b"pg_wal") {
            return None;
        }
        lock(&file.collector.gathered).histories.extend(timeline_of_history(name));
        let name = SegmentName::parse(name)?;
        Some(Box::new(SegmentFile {
            collector: file.collector,
            entry: file.entry,
            name,
            path: file.shown.to_owned(),
            len: OnceLock::new(),
            parser: Mutex::new(Some(Parser::new(name, &self.0))),
        }))
    }
}

struct SegmentFile<'a> {
    collector: &'a FactCollector<'a>,
    entry: u32,
    name: SegmentName,
    path: PathBuf,
    len: OnceLock<u64>,
    parser: Mutex<Option<Parser<'a>>>,
}

impl FileCheck for SegmentFile<'_> {
    fn requirement(&self) -> InputRequirement {
        InputRequirement::EveryByteInOrder
    }

    fn set_len(&self, len: u64) -> Result<(), Error> {
        let _ = self.len.set(len);
        Ok(())
    }

    fn take(&self, extent: Extent<'_>) -> Result<(), Error> {
        if let Some(parser) = lock(&self.parser).as_mut().filter(|it| it.len() == extent.offset) {
            parser.push(extent.bytes);
        }
        Ok(())
    }

    fn end(&mut self) -> Result<(), Error> {
        let parser = lock(&self.parser).take().filter(|it| Some(&it.len()) == self.len.get());
        let (name, path, entry) = (self.name, std::mem::take(&mut self.path), self.entry);
        let file = WalFile { name, path, entry, segment: parser.map(Parser::finish) };
        lock(&self.collector.gathered).wal.push(file);
        Ok(())
    }
}
