//! Keeps the small catalogs of an archive, which naming a finding is likely to need. Finding one
//! again may mean decompressing all before it.

use std::sync::atomic::AtomicUsize;

use super::contract::{Check, FileCheck};
use super::other_files::WholeFile;
use super::record::RelationFile;
use crate::cluster::format::catalog::{PG_CLASS, PG_DATABASE, PG_INDEX, PG_INHERITS, PG_NAMESPACE};
use crate::cluster::format::names::{self, split_path};
use crate::cluster::sys::lock;

const ROOM_BYTES: usize = 12 << 20;
/// A catalog is named by its OID until it is rewritten.
const CATALOGS: [u32; 5] = [PG_CLASS, PG_DATABASE, PG_INDEX, PG_INHERITS, PG_NAMESPACE];

/// Whether [`Contents::kept`](crate::cluster::contents::Contents::kept) would have this file, if
/// the volume did.
pub(crate) fn is_kept(path: &[u8]) -> bool {
    names::oid(split_path(path).1).is_some_and(|oid| CATALOGS.contains(&oid))
}

/// Holds the bytes that it may still keep.
pub(crate) struct KeepCheck(AtomicUsize);

impl KeepCheck {
    pub(crate) fn new() -> Self {
        Self(ROOM_BYTES.into())
    }
}

impl Check for KeepCheck {
    fn begin<'a>(&'a self, file: &RelationFile<'a>) -> Option<Box<dyn FileCheck + 'a>> {
        let name = Some(file.name).filter(|name| CATALOGS.contains(&name.filenode))?;
        let path = file.directory.path_in_volume(name.to_string().as_bytes());
        let collector = Some(file.collector).filter(|_| is_kept(&path))?;
        Some(WholeFile::boxed(ROOM_BYTES, Some(&self.0), move |_, bytes, _| {
            lock(&collector.contents).kept.insert(path, bytes);
        }))
    }
}
