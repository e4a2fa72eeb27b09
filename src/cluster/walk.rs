//! Lists the relation files of a cluster, one at a time, in constant memory.

use std::fs::{self, DirEntry, ReadDir};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::control::ControlFile;
use super::error::{Context, Error, ErrorKind};
use super::names::{self, OTHER_VERSION, Place, RelationFile, RelationName, STRAY};

/// What a folder holds. Each level leads only to later ones, so links cannot make a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    /// `pg_tblspc`
    Tablespaces,
    /// A tablespace, with a folder per version of PostgreSQL.
    Versions,
    /// `base`, or one version's folder in a tablespace.
    Databases,
    /// `global`, or a database.
    Relations,
}

pub(crate) enum Found {
    Relation(RelationFile),
    Skipped(PathBuf, &'static str),
    /// It was listed, and then was gone.
    Vanished(Error),
    Failed(Error),
}

impl Found {
    pub(crate) fn total_bytes(walk: impl Iterator<Item = Self>) -> u64 {
        let len = |found| if let Self::Relation(file) = found { file.len } else { 0 };
        walk.map(len).fold(0, u64::saturating_add)
    }

    fn failed_entry(path: &Path, error: Error) -> Self {
        if path.is_symlink() && error.is_not_found() {
            let target = fs::read_link(path).unwrap_or_default();
            let message = format!("it links to {}, which does not exist", super::printable(target));
            Self::Failed(Error::at(ErrorKind::Layout, path, message))
        } else if error.is_not_found() {
            Self::Vanished(error)
        } else {
            Self::Failed(error)
        }
    }

    /// Looks at a file that has a relation's name. Like the server, it follows a link.
    pub(crate) fn relation(path: PathBuf, name: RelationName, place: Place) -> Self {
        match fs::metadata(&path).cannot("examine", &path) {
            Ok(metadata) if metadata.is_file() => {
                Self::Relation(RelationFile { path, name, place, len: metadata.len() })
            }
            Ok(_) => {
                let message = "it has a relation's name, but is not a regular file";
                Self::Failed(Error::at(ErrorKind::Layout, &path, message))
            }
            Err(error) => Self::failed_entry(&path, error),
        }
    }
}

/// The relations to look at. An empty list means all.
#[derive(Clone, Debug, Default)]
pub(crate) struct Filter {
    pub filenodes: Vec<u32>,
    pub databases: Vec<u32>,
}

impl Filter {
    pub(crate) const ALL: &'static Self = &Self { filenodes: Vec::new(), databases: Vec::new() };

    pub(crate) fn is_all(&self) -> bool {
        self.filenodes.is_empty() && self.databases.is_empty()
    }

    fn takes_database(&self, database: Option<u32>) -> bool {
        self.databases.is_empty() || database.is_some_and(|oid| self.databases.contains(&oid))
    }

    pub(crate) fn takes(&self, name: RelationName, place: Place) -> bool {
        self.takes_database(place.database)
            && (self.filenodes.is_empty() || self.filenodes.contains(&name.filenode))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Folder {
    pub path: PathBuf,
    pub level: Level,
    pub place: Place,
}

impl Folder {
    /// The folders of a data directory that lead to relations.
    pub(crate) fn roots_of(data_dir: &Path) -> Vec<Self> {
        let roots = [
            ("global", Level::Relations, Place::GLOBAL),
            ("base", Level::Databases, Place::BASE),
            ("pg_tblspc", Level::Tablespaces, Place::default()),
        ];
        roots.map(|(name, level, place)| Self { path: data_dir.join(name), level, place }).into()
    }
}

struct OpenFolder {
    folder: Folder,
    entries: ReadDir,
    has_subfolder: bool,
}

pub(crate) struct Walk<'a> {
    roots: std::vec::IntoIter<Folder>,
    open: Vec<OpenFolder>,
    control: Option<&'a ControlFile>,
    filter: &'a Filter,
}

impl<'a> Walk<'a> {
    pub(crate) fn new(
        roots: Vec<Folder>,
        control: Option<&'a ControlFile>,
        filter: &'a Filter,
    ) -> Self {
        Self { roots: roots.into_iter(), open: Vec::new(), control, filter }
    }

    fn enter(&mut self, folder: Folder) -> Result<(), Error> {
        if folder.level != Level::Relations || self.filter.takes_database(folder.place.database) {
            let entries = fs::read_dir(&folder.path).cannot("list", &folder.path)?;
            self.open.push(OpenFolder { folder, entries, has_subfolder: false });
        }
        Ok(())
    }

    fn visit(&mut self, entry: &DirEntry) -> Option<Found> {
        let parent = self.open.last_mut()?;
        let (path, name, place) = (entry.path(), entry.file_name(), parent.folder.place);
        let name = name.as_bytes();
        if names::is_server_file(name) {
            return None;
        }
        let (level, place) = match (parent.folder.level, names::oid(name)) {
            (Level::Relations, _) => {
                return match RelationName::parse(name) {
                    Some(name) if !self.filter.takes(name, place) => None,
                    Some(name) => Some(Found::relation(path, name, place)),
                    None => Some(Found::Skipped(path, STRAY)),
                };
            }
            (Level::Tablespaces, tablespace @ Some(_)) => {
                (Level::Versions, Place { tablespace, ..place })
            }
            (Level::Versions, _) if names::tablespace_catalog(name).is_some() => {
                if self.control.is_some_and(|control| !control.owns_tablespace_folder(name)) {
                    return Some(Found::Skipped(path, OTHER_VERSION));
                }
                (Level::Databases, place)
            }
            (Level::Databases, database @ Some(_)) => {
                (Level::Relations, Place { database, ..place })
            }
            _ => return Some(Found::Skipped(path, STRAY)),
        };
        parent.has_subfolder = true;
        let error = self.enter(Folder { path: path.clone(), level, place }).err()?;
        Some(Found::failed_entry(&path, error))
    }

    /// An empty mount point must not pass for a tablespace without tables.
    fn leave(&mut self) -> Option<Found> {
        let OpenFolder { folder, has_subfolder, .. } = self.open.pop()?;
        let message = match folder.level {
            _ if has_subfolder => return None,
            Level::Versions => "the tablespace has no folder of this cluster; is it mounted?",
            Level::Databases if folder.place == Place::BASE => "it holds no database",
            _ => return None,
        };
        Some(Found::Failed(Error::at(ErrorKind::Layout, &folder.path, message)))
    }
}

impl Iterator for Walk<'_> {
    type Item = Found;

    fn next(&mut self) -> Option<Found> {
        loop {
            let found = match self.open.last_mut().map(|open| open.entries.next()) {
                None => {
                    let root = self.roots.next()?;
                    self.enter(root).err().map(Found::Failed)
                }
                Some(None) => self.leave(),
                Some(Some(Ok(entry))) => self.visit(&entry),
                Some(Some(Err(cause))) => {
                    let path = self.open.pop()?.folder.path;
                    Some(Found::failed_entry(&path, Error::io("list", &path, &cause)))
                }
            };
            if found.is_some() {
                return found;
            }
        }
    }
}
