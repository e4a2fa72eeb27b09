//! The files of a target that are not relations, by their path in the data directory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use crate::cluster::contents::{OtherContent, OtherFacts};
use crate::cluster::facts::Facts;
use crate::cluster::format::manifest::Manifest;
use crate::cluster::format::names;
use crate::cluster::format::paths::Level;

#[derive(Clone, Copy)]
pub(crate) struct ServerFile<'a> {
    pub volume: &'a Facts,
    pub facts: &'a OtherFacts,
}

impl<'a> ServerFile<'a> {
    /// `None` if they were not read, or did not fit in memory.
    pub(crate) fn bytes(self) -> Option<&'a [u8]> {
        self.volume.passes().find_map(|pass| match &pass.other(&self.facts.path)?.content {
            OtherContent::Bytes(bytes) => Some(&**bytes),
            _ => None,
        })
    }
}

pub(crate) struct ServerFiles<'a> {
    files: BTreeMap<Vec<u8>, ServerFile<'a>>,
    directories: BTreeSet<Vec<u8>>,
    /// Those that could not be followed.
    links: BTreeSet<Vec<u8>>,
    /// Whether everything was listed, so that a file that is not here is lost.
    pub is_complete: bool,
}

impl<'a> ServerFiles<'a> {
    pub(crate) fn new(volumes: &'a [Facts], manifest: Option<&Manifest>) -> Self {
        let root = volumes.iter().find_map(|volume| volume.listing.control_root.as_deref());
        let is_listed = |it: &Facts| it.listing.is_whole && !it.listing.has_unlisted_directory;
        let (files, directories, links) = Default::default();
        let mut all =
            Self { files, directories, links, is_complete: volumes.iter().all(is_listed) };
        for volume in volumes {
            let is_wal = volume.is_wal_archive();
            let in_cluster = |path: &[u8], manifest| match is_wal {
                true => Some([b"pg_wal/", path.strip_prefix(b"pg_wal/").unwrap_or(path)].concat()),
                false => path_in_cluster(volume, root, path, manifest),
            };
            let files = volume.contents.others.iter();
            all.files.extend(files.filter_map(|facts| {
                Some((in_cluster(&facts.path, manifest)?, ServerFile { volume, facts }))
            }));
            let listing = &volume.listing;
            all.directories
                .extend(listing.server_directories.iter().filter_map(|it| in_cluster(it, None)));
            all.links.extend(listing.links.iter().filter_map(|it| in_cluster(it, None)));
        }
        all
    }

    pub(crate) fn get(&self, path: &str) -> Option<ServerFile<'a>> {
        self.files.get(path.as_bytes()).copied()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (&[u8], ServerFile<'a>)> {
        self.files.iter().map(|(path, &file)| (&path[..], file))
    }

    /// The files at any depth in a directory, each with its path from there.
    pub(crate) fn under(&self, directory: &str) -> impl Iterator<Item = (&[u8], ServerFile<'a>)> {
        let prefix = format!("{directory}/").into_bytes();
        let later = self.files.range::<[u8], _>((Bound::Included(&prefix[..]), Bound::Unbounded));
        later.map_while(move |(path, &file)| Some((path.strip_prefix(&prefix[..])?, file)))
    }

    /// The directories at any depth in a directory, by their path from there.
    pub(super) fn directories_under(&self, directory: &str) -> impl Iterator<Item = &[u8]> {
        let prefix = format!("{directory}/").into_bytes();
        let later =
            self.directories.range::<[u8], _>((Bound::Included(&prefix[..]), Bound::Unbounded));
        later.map_while(move |path| path.strip_prefix(&prefix[..]))
    }

    pub(super) fn has_directory(&self, path: &str) -> bool {
        self.directories.contains(path.as_bytes()) || self.directories_under(path).next().is_some()
    }

    /// The links that could not be followed, and whatever else is neither a file nor a directory.
    pub(crate) fn links(&self) -> impl Iterator<Item = &[u8]> {
        self.links.iter().map(Vec::as_slice)
    }

    /// Whether the path is, or lies behind, a link that could not be followed.
    pub(crate) fn is_behind_link(&self, path: &str) -> bool {
        let ends = path.match_indices('/').map(|(at, _)| at).chain([path.len()]);
        ends.into_iter().any(|end| self.links.contains(&path.as_bytes()[..end]))
    }

    /// Whether a file that is not here is known to be lost.
    pub(super) fn would_have(&self, path: &str) -> bool {
        self.is_complete && !self.is_behind_link(path)
    }
}

/// `None` for a path that lies beside the cluster, whose prefix is `root`.
fn path_in_cluster(
    volume: &Facts,
    root: Option<&[u8]>,
    path: &[u8],
    manifest: Option<&Manifest>,
) -> Option<Vec<u8>> {
    let above = volume.listing.roots.iter().filter(|(prefix, _)| path.starts_with(prefix));
    let (prefix, position) = above.max_by_key(|(prefix, _)| prefix.len())?;
    let rest = &path[prefix.len()..];
    if position.level == Level::DataDirectory {
        return root.is_none_or(|root| root == prefix).then(|| rest.into());
    }
    // Only the manifest can tell the tablespace of an archive that was renamed.
    let listed = || {
        let paths = manifest?.others.iter();
        let mut oids =
            paths.filter_map(|it| it.path.strip_suffix(rest)?.strip_prefix(b"pg_tblspc/"));
        oids.find_map(|oid| names::oid(oid.strip_suffix(b"/")?))
    };
    let tablespace = position.place.tablespace.or_else(listed).unwrap_or(0);
    Some([format!("pg_tblspc/{tablespace}/").as_bytes(), rest].concat())
}
