//! Parses the files that are named like segments of the WAL.

use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

use super::contract::{Check, Extent, FileCheck, InputRequirement};
use super::record::FileRecord;
use crate::cluster::contents::WalFile;
use crate::cluster::error::Error;
use crate::cluster::format::names::split_path;
use crate::cluster::format::wal::event::Interest;
use crate::cluster::format::wal::page::SegmentName;
use crate::cluster::format::wal::segment::{Parser, Request, Segment};
use crate::cluster::sys::lock;

/// Of each of the two kinds of events. They take 48 bytes each.
const MAX_EVENTS: usize = 400_000;

pub(crate) struct WalCheck {
    request: Request,
    /// Whether every file that it is offered is a segment, whatever follows the segment's name.
    takes_all: bool,
}

impl WalCheck {
    /// `start` is 0 if it is not known where the records that matter begin.
    pub(crate) fn new(interest: Interest, start: u64) -> Self {
        Self { request: Request::new(interest, start, MAX_EVENTS), takes_all: false }
    }

    /// What it asks of a file, as bytes.
    pub(crate) fn signature(&self) -> Vec<u8> {
        format!("{} {:?}", self.request.start, self.request.interest).into()
    }

    pub(crate) fn taking_all(self) -> Self {
        Self { takes_all: true, ..self }
    }
}

impl Check for WalCheck {
    fn begin_other(&self, path: &[u8]) -> Option<Box<dyn FileCheck + '_>> {
        let (directory, name) = split_path(path);
        let name = match split_path(directory).1 {
            _ if self.takes_all => SegmentName::parse(name.get(..24)?)?,
            b"" | b"pg_wal" => SegmentName::parse(name)?,
            _ => return None,
        };
        Some(Box::new(SegmentFile {
            name,
            len: OnceLock::new(),
            parser: Mutex::new(Some(Parser::new(name, &self.request))),
        }))
    }
}

struct SegmentFile<'a> {
    name: SegmentName,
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

    fn end(&mut self, record: &mut FileRecord) -> Result<(), Error> {
        let parser = lock(&self.parser).take().filter(|it| Some(&it.len()) == self.len.get());
        let segment = parser.map(Parser::finish).ok_or(None);
        record.is_partial |= segment.as_ref().map_or(true, Segment::has_fault);
        record.wal =
            Some(Box::new(WalFile { name: self.name, path: PathBuf::new(), entry: 0, segment }));
        Ok(())
    }
}
