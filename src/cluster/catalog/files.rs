//! Opens the few files that the catalogs need, wherever the cluster lies.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::cluster::check::keep;
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::facts::Facts;
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::paths::Place;
use crate::cluster::storage::archive::ArchiveVolume;
use crate::cluster::storage::entry::{Volume, path_under};
use crate::cluster::storage::file_bytes::{FileBytes, Reader};

/// The directory of a file.
#[derive(Clone, Copy)]
pub(crate) enum Within {
    Relations(Place),
    Xact,
}

impl Within {
    /// From the top of the data directory.
    pub(crate) fn path_of(self, name: &str, control: &ControlFile) -> String {
        let Self::Relations(Place { tablespace, database }) = self else {
            return format!("pg_xact/{name}");
        };
        let (tablespace, database) = (tablespace.unwrap_or(0), database.unwrap_or(0));
        match tablespace {
            1664 => format!("global/{name}"),
            1663 => format!("base/{database}/{name}"),
            _ => {
                format!(
                    "pg_tblspc/{tablespace}/{}/{database}/{name}",
                    control.tablespace_directory()
                )
            }
        }
    }
}

pub(crate) type Content<'a> = Box<dyn Read + 'a>;

pub(crate) trait Files: Sync {
    /// `None` if there is no such file.
    fn open(&self, directory: Within, name: &str) -> Result<Option<Content<'_>>, Error>;
}

pub(crate) struct InDirectory<'a> {
    pub reader: &'a Reader<'a>,
    pub data_dir: &'a Path,
    pub control: &'a ControlFile,
}

impl Files for InDirectory<'_> {
    fn open(&self, directory: Within, name: &str) -> Result<Option<Content<'_>>, Error> {
        let path = self.data_dir.join(directory.path_of(name, self.control));
        match FileBytes::open(self.reader, &path) {
            Ok(file) => Ok(Some(Box::new(file.without_jumps()))),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// Where no file can be had, for this reason.
pub(crate) struct Nowhere<'a>(pub &'a Path, pub &'static str);

impl Files for Nowhere<'_> {
    fn open(&self, _: Within, _: &str) -> Result<Option<Content<'_>>, Error> {
        Err(Error::at(ErrorKind::Unsupported, self.0, self.1))
    }
}

pub(crate) const PASSED_IN_PIPE: &str = "the catalogs have passed in the pipe";

/// The parts of a backup, as a scan that kept the likely files has found them.
pub(crate) enum Parts<'a> {
    Scanned(&'a [Facts]),
    /// The scan is made at the first need.
    Later(Box<dyn Fn() -> Vec<Facts> + Sync + 'a>, OnceLock<Vec<Facts>>),
}

pub(crate) struct InArchives<'a> {
    /// `None` for a pipe, which cannot be read again.
    pub reader: Option<&'a Reader<'a>>,
    pub parts: Parts<'a>,
    pub control: &'a ControlFile,
}

impl InArchives<'_> {
    /// Each part that may have the file, and its path there.
    fn candidates(&self, directory: Within, name: &str) -> Vec<(&Facts, Vec<u8>)> {
        let parts = match &self.parts {
            Parts::Scanned(parts) => parts,
            Parts::Later(scan, parts) => &parts.get_or_init(scan)[..],
        };
        let root = parts.iter().find_map(|part| part.listing.control_root.as_deref());
        let usual =
            [root.unwrap_or_default(), directory.path_of(name, self.control).as_bytes()].concat();
        let mut found = Vec::new();
        for part in parts {
            let directories =
                part.listing.directory_numbers.values().map(|&it| &part.listing.directories[it]);
            let mut elsewhere = directories.filter(|it| match (directory, it.position.place) {
                // Nothing may tell the tablespace of an archive that was renamed.
                (Within::Relations(wanted), place) if !wanted.is_built_in() => {
                    place.contains(wanted)
                        && it.position.catalog == Some(self.control.catalog_version())
                }
                _ => false,
            });
            let path = elsewhere.next().map(|it| it.path_in_volume(name.as_bytes()));
            let is_wal = part.listing.directories.is_empty() && part.gathered.kept.is_empty();
            found.extend((!is_wal).then(|| (part, path.unwrap_or_else(|| usual.clone()))));
        }
        found
    }
}

impl Files for InArchives<'_> {
    fn open(&self, directory: Within, name: &str) -> Result<Option<Content<'_>>, Error> {
        let mut unread = None::<PathBuf>;
        for (part, path) in self.candidates(directory, name) {
            match part.gathered.kept.get(&path) {
                Some(Some(bytes)) => return Ok(Some(Box::new(&bytes[..]))),
                None if keep::is_kept(&path) || !part.listing.has_directory_of(&path) => {
                    unread = unread.or((!part.listing.is_whole).then(|| part.path.clone()));
                    continue;
                }
                _ => {}
            }
            let passed = || {
                Error::at(ErrorKind::Unsupported, &path_under(&part.path, &path), PASSED_IN_PIPE)
            };
            let mut volume = ArchiveVolume::of_tar(self.reader.ok_or_else(passed)?, &part.path);
            while let Some(entry) = volume.next_entry()? {
                if entry.path == path {
                    return Ok(Some(Box::new(volume)));
                }
            }
        }
        match unread {
            Some(path) => {
                Err(Error::at(ErrorKind::BadBackup, &path, "it could not be read to its end"))
            }
            None => Ok(None),
        }
    }
}
