//! Notes the pages of zeros in a main fork, and the blocks that a visibility map vouches for.

use std::sync::Mutex;

use super::contract::{Check, Extent, FileCheck, RelationFile};
use crate::checksum::{self, Checksummer, Verdict};
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::format::names::Fork;
use crate::cluster::format::page_set::PageSet;
use crate::cluster::sys::lock;

/// A bit for each page of 64 TiB.
const MAX_BYTES: usize = 1 << 30;

/// It comes after the page check, which learns the page size.
pub(crate) struct PageSetCheck(pub checksum::Check);

impl Check for PageSetCheck {
    fn begin<'a>(&'a self, file: &RelationFile<'a>) -> Option<Box<dyn FileCheck + 'a>> {
        let name = file.name;
        let is_wanted =
            name.fork == Fork::Main || name.fork == Fork::VisibilityMap && name.segment == 0;
        (is_wanted && !name.incremental).then(|| {
            Box::new(FileSet { check: self.0, file: file.clone(), set: Mutex::default() }) as _
        })
    }
}

struct FileSet<'a> {
    check: checksum::Check,
    file: RelationFile<'a>,
    set: Mutex<PageSet>,
}

impl FileCheck for FileSet<'_> {
    fn take(&self, extent: Extent<'_>) -> Result<(), Error> {
        let is_map = self.file.name.fork == Fork::VisibilityMap;
        if !is_map && extent.verdicts.is_some_and(|verdicts| !verdicts.contains(&Verdict::New)) {
            return Ok(());
        }
        let page_size = lock(&self.file.collector.guess).sizes().page_size;
        let first = (extent.offset / page_size.bytes() as u64) as u32;
        for (block, page) in (first..u32::MAX).zip(extent.bytes.chunks_exact(page_size.bytes())) {
            let check = if is_map { self.check } else { checksum::Check::HeaderOnly };
            match Checksummer::new(page_size).with_check(check).verify(page, block) {
                Ok(Verdict::Valid) if is_map => lock(&self.set).insert_visible(block, page),
                Ok(Verdict::New) if !is_map => lock(&self.set).insert(block),
                _ => {}
            }
        }
        Ok(())
    }

    fn end(&mut self) -> Result<(), Error> {
        let (RelationFile { collector, directory, name, entry }, mut set) =
            (&self.file, std::mem::take(&mut *lock(&self.set)));
        if set.is_empty() {
            return Ok(());
        }
        let (bytes, gathered) = (set.shrink(), &mut *lock(&collector.gathered));
        if gathered.page_set_bytes + bytes > MAX_BYTES {
            let message = "there are too many pages to match with their visibility maps";
            return Err(Error::at(ErrorKind::Unsupported, &directory.path_of(*name), message));
        }
        gathered.page_set_bytes += bytes;
        gathered.page_sets.push((*entry, set));
        Ok(())
    }
}
