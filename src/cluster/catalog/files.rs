//! Opens the few files that the catalogs need, wherever the cluster lies.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::cluster::check::keep;
use crate::cluster::contents::OtherContent;
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::facts::Facts;
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::names::RelationName;
use crate::cluster::format::paths::Place;
use crate::cluster::layout::interface::Part;
use crate::cluster::layout::parts::Parts;
use crate::cluster::storage::archive;
use crate::cluster::storage::file_bytes::Reader;
use crate::cluster::storage::volume::{Volume, path_under};

/// The directory of a file.
#[derive(Clone, Copy)]
pub(crate) enum Within {
    Relations(Place),
    Xact,
}

impl Within {
    /// From the top of the data directory.
    pub(crate) fn path_of(self, name: &str, control: &ControlFile) -> String {
        match self {
            Self::Relations(place) => {
                format!("{}/{name}", place.path(&control.tablespace_directory()))
            }
            Self::Xact => format!("pg_xact/{name}"),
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
    pub data_dir: (&'a Part, &'a Path),
    pub tablespaces: &'a [(Part, u32)],
    pub control: &'a ControlFile,
}

impl Files for InDirectory<'_> {
    fn open(&self, directory: Within, name: &str) -> Result<Option<Content<'_>>, Error> {
        let inner = directory.path_of(name, self.control);
        let in_tablespace = self.tablespaces.iter().find_map(|(part, oid)| {
            Some((part, part.path.join(inner.strip_prefix(&format!("pg_tblspc/{oid}/"))?)))
        });
        let (part, path) =
            in_tablespace.unwrap_or_else(|| (self.data_dir.0, self.data_dir.1.join(&inner)));
        match self.reader.open(&*part.storage, &path) {
            Ok(file) => Ok(Some(file.in_order())),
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
pub(crate) enum Kept<'a> {
    Scanned(&'a [Facts]),
    /// The scan is made at the first need.
    Later(Box<dyn Fn() -> Vec<Facts> + Sync + 'a>, OnceLock<Vec<Facts>>),
}

pub(crate) struct InArchives<'a> {
    pub reader: &'a Reader<'a>,
    pub parts: &'a Parts,
    pub kept: Kept<'a>,
    pub control: &'a ControlFile,
}

impl InArchives<'_> {
    /// Each part that may have the file, and its path there.
    fn candidates(&self, directory: Within, name: &str) -> Vec<(&Facts, Vec<u8>)> {
        let parts = match &self.kept {
            Kept::Scanned(parts) => parts,
            Kept::Later(scan, parts) => &parts.get_or_init(scan)[..],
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
            let is_wal = part.listing.directories.is_empty()
                && !part.listing.has_data_directory
                && part.contents.others.is_empty();
            found.extend((!is_wal).then(|| (part, path.unwrap_or_else(|| usual.clone()))));
        }
        found
    }
}

/// The content of the entry that an archive is at.
struct Member<'a>(Box<dyn Volume<'a> + 'a>);

impl Read for Member<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.content().map_or(Ok(0), |content| content.read(buffer))
    }
}

impl Files for InArchives<'_> {
    fn open(&self, directory: Within, name: &str) -> Result<Option<Content<'_>>, Error> {
        let mut unread = None::<PathBuf>;
        for (part, path) in self.candidates(directory, name) {
            let other = part.contents.other(&path).map(|file| &file.content);
            let may_be_relation = RelationName::parse(name.as_bytes()).is_some()
                && (part.listing.was_recalled || !keep::is_kept(&path))
                && part.listing.has_directory_of(&path);
            match (other, part.contents.kept.get(&path)) {
                (Some(OtherContent::Bytes(bytes)), _) => return Ok(Some(Box::new(&bytes[..]))),
                (_, Some(Some(bytes))) => return Ok(Some(Box::new(&bytes[..]))),
                (None, None) if !may_be_relation => {
                    unread = unread.or((!part.listing.is_whole).then(|| part.path.clone()));
                    continue;
                }
                _ => {}
            }
            let passed = || {
                Error::at(ErrorKind::Unsupported, &path_under(&part.path, &path), PASSED_IN_PIPE)
            };
            let tar = self.parts.tar_at(&part.path).ok_or_else(passed)?;
            let mut volume = archive::tar(self.reader, &*tar.storage, &tar.path);
            while let Some(entry) = volume.next_entry()? {
                if entry.path == path {
                    return Ok(Some(Box::new(Member(volume))));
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
