//! Presents a cluster's archived WAL as the server would get it.
//!
//! A segment's name ends in its SHA-1. pgBackRest does not compare that when it gives a segment to the
//! server, and neither does this: the CRC of each record tells exactly where recovery would end.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use pagesum::cluster::Content;

use super::encoding::{COMPRESSIONS, Encoding};
use crate::managed::Rules;
use crate::problem::corrupt;
use crate::store::Store;
use crate::sync::lock;

pub struct ArchiveRules {
    store: Arc<Store>,
    passphrase: Option<Arc<str>>,
    /// For each directory that has been looked at, the segments that it has with different checksums.
    duplicates: Mutex<HashMap<PathBuf, BTreeSet<String>>>,
}

/// The segment and the checksum in a file's name.
fn split_name(name: &str) -> Option<(&str, &str)> {
    let stem = COMPRESSIONS.iter().find_map(|it| name.strip_suffix(it)?.strip_suffix('.'));
    stem.unwrap_or(name).split_once('-').filter(|it| (it.0.len(), it.1.len()) == (24, 40))
}

impl ArchiveRules {
    pub fn new(store: &Arc<Store>, passphrase: Option<String>) -> Self {
        let (store, passphrase) = (Arc::clone(store), passphrase.map(Into::into));
        Self { store, passphrase, duplicates: Mutex::default() }
    }

    fn duplicates_in(&self, directory: &Path) -> io::Result<BTreeSet<String>> {
        let names = self.store.names(directory)?;
        let files = Vec::from_iter(names.keys().filter_map(|name| split_name(name.to_str()?)));
        let pairs = files.windows(2).filter(|it| it[0].0 == it[1].0 && it[0].1 != it[1].1);
        Ok(pairs.map(|it| it[0].0.into()).collect())
    }
}

impl Rules for ArchiveRules {
    const MAY_BE_ABSENT: bool = true;

    /// pgBackRest does not find a segment that has no checksum in its name.
    fn is_served(&self, name: &str) -> bool {
        split_name(name).is_some() || name.ends_with(".history") || name.ends_with(".backup")
    }

    fn check(&self, path: &Path) -> io::Result<()> {
        let name = path.file_name().and_then(|name| split_name(name.to_str()?));
        let Some(((segment, _), directory)) = name.zip(path.parent()) else { return Ok(()) };
        let known = &mut *lock(&self.duplicates);
        if !known.contains_key(directory) {
            known.insert(directory.into(), self.duplicates_in(directory)?);
        }
        match known[directory].contains(segment) {
            true => Err(corrupt(
                "the archive has this segment with two checksums, so pgBackRest gives neither",
            )),
            false => Ok(()),
        }
    }

    fn decode(&self, path: &Path, stored: Content) -> Content {
        let compression =
            COMPRESSIONS.into_iter().find(|it| path.extension().is_some_and(|own| own == *it));
        let encoding = Encoding { compression, passphrase: self.passphrase.clone() };
        Content::sequential(encoding.decode(stored.into_reader(), false))
    }
}
