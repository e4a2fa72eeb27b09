//! The stored files in the directory of one backup, as they were at one time.

use std::collections::HashMap;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use crate::catalog::Fingerprint;
use crate::key::Key;
use crate::store::{Snapshot, Store};

/// All backups that refer to it share one, so that each stored file is examined once.
#[derive(Default)]
pub struct Directory {
    pub fingerprint: Fingerprint,
    /// That of its bundles alone.
    pub bundles: Fingerprint,
    versions: HashMap<Box<[u8]>, Key>,
    _snapshot: Option<Arc<Snapshot>>,
}

impl Directory {
    pub fn examine(store: &Store, path: &Path) -> io::Result<Self> {
        let mut all = Self { _snapshot: store.snapshot(path)?, ..Self::default() };
        store.walk(path, &mut |name, stamp| {
            all.fingerprint.include(name, stamp);
            if let Ok(bundle) = name.strip_prefix("bundle") {
                all.bundles.include(bundle, stamp);
            }
            all.versions.insert(name.as_os_str().as_bytes().into(), stamp.version);
        });
        Ok(all)
    }

    /// For the file with this path in the directory.
    pub fn version_of(&self, name: &[u8]) -> Option<Key> {
        self.versions.get(name).copied()
    }
}
