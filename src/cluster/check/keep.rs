//! Keeps the small files of an archive that reading its catalogs is likely to need, since finding
//! one again may mean decompressing all before it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use super::contract::{Check, Extent, FileCheck, InputRequirement, OtherFile, RelationFile};
use crate::cluster::error::Error;
use crate::cluster::facts::FactCollector;
use crate::cluster::format::catalog::{
    MAP_FILE, PG_CLASS, PG_DATABASE, PG_INDEX, PG_INHERITS, PG_NAMESPACE,
};
use crate::cluster::format::names::{self, split_path};
use crate::cluster::sys::lock;

const ROOM_BYTES: usize = 12 << 20;
/// Two tiny files are needed for every database, and are always kept.
const MAX_TINY_BYTES: usize = 1024;

/// Whether [`Contents::kept`](crate::cluster::gathered::Contents::kept) would have this file, if
/// the volume did. A catalog is named by its OID until it is rewritten.
pub(crate) fn is_kept(path: &[u8]) -> bool {
    let (directory, name) = split_path(path);
    let catalogs = [PG_CLASS, PG_DATABASE, PG_INDEX, PG_INHERITS, PG_NAMESPACE];
    is_tiny(path)
        || split_path(directory).1 == b"pg_xact"
        || names::oid(name).is_some_and(|oid| catalogs.contains(&oid))
}

fn is_tiny(path: &[u8]) -> bool {
    [MAP_FILE.as_bytes(), b"PG_VERSION"].contains(&split_path(path).1)
}

/// Holds the bytes that it may still keep.
pub(crate) struct KeepCheck(AtomicUsize);

impl KeepCheck {
    pub(crate) fn new() -> Self {
        Self(ROOM_BYTES.into())
    }

    fn of_file<'a>(
        &'a self,
        collector: &'a FactCollector<'a>,
        path: Vec<u8>,
    ) -> Option<Box<dyn FileCheck + 'a>> {
        let (len, bytes) = (OnceLock::new(), Mutex::new(Some(Vec::new())));
        is_kept(&path)
            .then(|| Box::new(KeptFile { room: &self.0, collector, path, len, bytes }) as _)
    }
}

impl Check for KeepCheck {
    fn begin<'a>(&'a self, file: &RelationFile<'a>) -> Option<Box<dyn FileCheck + 'a>> {
        let name = Some(file.name).filter(|name| name.filenode <= PG_NAMESPACE)?;
        self.of_file(file.collector, file.directory.path_in_volume(name.to_string().as_bytes()))
    }

    fn begin_other<'a>(&'a self, file: &OtherFile<'a, '_>) -> Option<Box<dyn FileCheck + 'a>> {
        self.of_file(file.collector, file.path.into())
    }
}

struct KeptFile<'a> {
    room: &'a AtomicUsize,
    collector: &'a FactCollector<'a>,
    path: Vec<u8>,
    len: OnceLock<u64>,
    bytes: Mutex<Option<Vec<u8>>>,
}

impl FileCheck for KeptFile<'_> {
    fn requirement(&self) -> InputRequirement {
        InputRequirement::EveryByteInOrder
    }

    fn set_len(&self, len: u64) -> Result<(), Error> {
        let _ = self.len.set(len);
        let len = usize::try_from(len).unwrap_or(usize::MAX);
        let has_room = len <= MAX_TINY_BYTES && is_tiny(&self.path)
            || self.room.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(len)).is_ok();
        *lock(&self.bytes) = has_room.then(|| Vec::with_capacity(len));
        Ok(())
    }

    fn take(&self, extent: Extent<'_>) -> Result<(), Error> {
        let fits = |kept: &&mut Vec<u8>| kept.len() + extent.bytes.len() <= kept.capacity();
        lock(&self.bytes)
            .as_mut()
            .filter(fits)
            .into_iter()
            .for_each(|kept| kept.extend(extent.bytes));
        Ok(())
    }

    fn end(&mut self) -> Result<(), Error> {
        let bytes =
            lock(&self.bytes).take().filter(|it| Some(&(it.len() as u64)) == self.len.get());
        lock(&self.collector.gathered).kept.insert(std::mem::take(&mut self.path), bytes);
        Ok(())
    }
}
