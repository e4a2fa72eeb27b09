//! The parts of a layout, sorted by what the pipeline does with them.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use super::interface::{Layout, Part, Role, Selected};
use crate::cluster::error::{Context, Error, ErrorKind};
use crate::cluster::format::paths::Level;

#[derive(Default)]
pub(crate) struct Parts {
    pub path: PathBuf,
    pub directory: Option<(Part, Selected)>,
    pub tablespaces: Vec<(Part, u32)>,
    /// The largest come first, so that the jobs end together.
    pub tars: Vec<Part>,
    pub wal_archive: Option<Part>,
    pub manifest_directory: Option<Part>,
    /// Archives that lie beside the ones that were given.
    pub omitted: Vec<PathBuf>,
    pub skipped: Vec<(PathBuf, &'static str)>,
    /// Whether the archives need not make up a whole backup.
    pub is_partial: bool,
    pub end_lsn: Option<u64>,
    pub verifies_files: bool,
}

impl Parts {
    pub(crate) fn of(layout: &dyn Layout) -> Result<Self, Error> {
        let path = layout.path();
        let parts = Self::sort(path, layout.parts().cannot("read", path)?)?;
        Ok(Self { end_lsn: layout.end_lsn(), verifies_files: layout.verifies_files(), ..parts })
    }

    pub(crate) fn sort(path: &Path, unsorted: Vec<Part>) -> Result<Self, Error> {
        let mut parts = Self { path: path.into(), ..Self::default() };
        for part in unsorted {
            let is_repeated = match part.role.clone() {
                Role::Directory(selected) => parts.directory.replace((part, selected)).is_some(),
                Role::WalArchive => parts.wal_archive.replace(part).is_some(),
                Role::ManifestDirectory => parts.manifest_directory.replace(part).is_some(),
                role => {
                    match role {
                        Role::Tablespace(oid) => parts.tablespaces.push((part, oid)),
                        Role::Omitted => parts.omitted.push(part.path),
                        Role::Skipped(reason) => parts.skipped.push((part.path, reason)),
                        Role::Partial => parts.is_partial = true,
                        _ => parts.tars.push(part),
                    }
                    false
                }
            };
            if is_repeated {
                let message = "its layout has two data directories, WAL archives or manifests";
                return Err(Error::at(ErrorKind::Options, path, message));
            }
        }
        parts.tars.sort_by_cached_key(|tar| Reverse(tar.storage.len_of(&tar.path)));
        Ok(parts)
    }

    /// The data directory whose metadata applies, if the target is one or lies in one.
    pub(crate) fn data_dir(&self) -> Option<(&Part, &Path)> {
        let (part, selected) = self.directory.as_ref()?;
        Some((part, selected.data_dir.as_deref()?))
    }

    /// The target's directory, if that is a whole data directory.
    pub(crate) fn whole_directory(&self) -> Option<&Part> {
        let (part, selected) = self.directory.as_ref()?;
        (selected.position.level == Level::DataDirectory).then_some(part)
    }

    /// The archive that the facts with this path came from. A pipe has none.
    pub(crate) fn tar_at(&self, path: &Path) -> Option<&Part> {
        self.tars.iter().find(|tar| tar.path == path)
    }
}
