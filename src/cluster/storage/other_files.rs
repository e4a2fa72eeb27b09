//! The files of a backup's directory that are neither relations nor WAL.

use std::path::{Path, PathBuf};

use super::directory::DirectoryVolume;
use super::entry::{Entry, Kind, Location, Volume, path_under};
use crate::cluster::error::Error;
use crate::cluster::format::manifest::Manifest;
use crate::cluster::format::paths::{Position, Role};

pub(crate) struct OtherFiles<'a> {
    directory: DirectoryVolume,
    root: PathBuf,
    manifest: &'a Manifest,
    catalog: Option<u32>,
}

impl<'a> OtherFiles<'a> {
    /// `catalog` is the version of the cluster's own directories in tablespaces.
    pub(crate) fn new(root: &Path, manifest: &'a Manifest, catalog: Option<u32>) -> Self {
        Self { directory: DirectoryVolume::new(root), root: root.into(), manifest, catalog }
    }

    /// A link that the layout does not expect may lead in a circle.
    fn is_to_be_entered(&self, path: &[u8], role: Role) -> bool {
        match role {
            Role::Directory(position) => {
                position.catalog.zip(self.catalog).is_none_or(|(a, b)| a == b)
            }
            _ if path == b"pg_wal" => false,
            _ => self.manifest.lists_other_in(path) || !path_under(&self.root, path).is_symlink(),
        }
    }
}

impl Volume for OtherFiles<'_> {
    fn next_entry(&mut self) -> Result<Option<Entry>, Error> {
        while let Some(entry) = self.directory.next_entry()? {
            let reached = Position::DATA_DIRECTORY.follow(&entry.path);
            let role = if reached.len == entry.path.len() { reached.role } else { Role::NoPages };
            match (&entry.kind, role) {
                (Kind::Directory, _) if self.is_to_be_entered(&entry.path, role) => {
                    if let Err(error) = self.directory.enter(&entry) {
                        return Ok(Some(Entry { kind: Kind::Broken(error), ..entry }));
                    }
                }
                // The scan of the relations has dealt with these.
                (_, Role::Relation(_) | Role::Directory(_)) | (Kind::Directory, _) => {}
                _ if entry.path == b"pg_wal" => {}
                _ => return Ok(Some(entry)),
            }
        }
        Ok(None)
    }

    fn locate(&mut self, file: &Entry) -> Option<Box<dyn Location>> {
        self.directory.locate(file)
    }
}
