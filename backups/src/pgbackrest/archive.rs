//! Presents a cluster's archived WAL as the server would get it.
//!
//! A segment's name ends in its SHA-1. pgBackRest does not compare that when it gives a segment to the
//! server, and neither does this: the CRC of each record tells exactly where recovery would end.

use std::io;
use std::path::Path;
use std::sync::Arc;

use pagesum::cluster::{Content, Entries, FileInfo, Storage};

use super::encoding::{COMPRESSIONS, Encoding};
use crate::files::{Files, Form, StoredFiles};
use crate::key::FileKey;
use crate::store::Store;

pub struct ArchiveView {
    stored: StoredFiles,
    passphrase: Option<Arc<str>>,
}

impl ArchiveView {
    pub fn new(store: &Arc<Store>, path: &Path, passphrase: Option<String>) -> io::Result<Self> {
        Ok(Self {
            stored: StoredFiles::new(store, path, Form::Backup)?,
            passphrase: passphrase.map(Into::into),
        })
    }
}

impl Storage for ArchiveView {
    fn list(&self, directory: &Path) -> io::Result<Entries<'_>> {
        self.stored.list(directory)
    }

    fn examine(&self, path: &Path) -> io::Result<FileInfo> {
        self.stored.examine(path)
    }

    fn open(&self, path: &Path) -> io::Result<Content> {
        let compression =
            COMPRESSIONS.into_iter().find(|it| path.extension().is_some_and(|own| own == *it));
        let encoding = Encoding { compression, passphrase: self.passphrase.clone() };
        Ok(Content::sequential(encoding.decode(self.stored.open(path)?.into_reader(), false)))
    }

    fn prefetch_count(&self) -> usize {
        self.stored.prefetch_count()
    }

    fn prefetch(&self, path: &Path) {
        self.stored.prefetch(path);
    }
}

impl Files for ArchiveView {
    fn key(&self, path: &Path) -> Option<FileKey> {
        self.stored.key(path)
    }
}
