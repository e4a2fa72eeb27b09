//! Where in a volume the cluster begins.
//!
//! A directory is entered at a known position. An archive may have its data directory and its
//! tablespaces under any prefixes, which only some of its paths give away.

use crate::cluster::format::names::{self, split_path};
use crate::cluster::format::paths::{self, Level, Metadata, Place, Position};

/// An archive with more is no backup.
const MAX_ROOTS: usize = 4096;

/// The length of the prefix of a path, and the position that it stands for.
pub(super) type Root = (usize, Position);

#[derive(Default)]
pub(super) struct Roots {
    /// Each prefix is empty, or ends in a slash.
    known: Vec<(Vec<u8>, Position)>,
    is_fixed: bool,
    /// What the archive's name says of a tablespace at its top.
    tablespace: Option<u32>,
}

impl Roots {
    pub(super) fn fixed(position: Position) -> Self {
        Self { known: vec![(Vec::new(), position)], is_fixed: true, tablespace: None }
    }

    pub(super) fn unknown(tablespace: Option<u32>) -> Self {
        Self { tablespace, ..Self::default() }
    }

    /// The root of a path, if it or an earlier one tells.
    pub(super) fn learn(&mut self, path: &[u8]) -> Option<Root> {
        if self.is_fixed {
            return self.above(path);
        }
        let name = split_path(path).1;
        let beside = (path.len() - name.len(), Position::DATA_DIRECTORY);
        let (len, mut position) = match (paths::find_root(path), Metadata::named(name)) {
            (Some(root), _) => root,
            (None, None) => return self.above(path),
            (None, Some(metadata)) => match self.above(path) {
                Some(root) if root.1.level == Level::DataDirectory => return Some(root),
                // A manifest may also lie beside the data directory.
                _ if metadata != Metadata::Label => return Some(beside),
                _ => beside,
            },
        };
        if position.level == Level::Versions {
            // The archive's name says nothing of a copy in some other directory.
            let top = split_path(&path[..len.saturating_sub(1)]).1;
            let is_named = len == 0 || names::oid(top) == self.tablespace;
            position.place = Place::in_tablespace(self.tablespace.filter(|_| is_named));
        }
        let is_new = !self.known.iter().any(|it| it.0 == path[..len] && it.1 == position);
        if is_new {
            self.known.push((path[..len].to_vec(), position));
        }
        Some((len, position))
    }

    pub(super) fn are_too_many(&self) -> bool {
        self.known.len() > MAX_ROOTS
    }

    pub(super) fn into_list(self) -> Vec<(Vec<u8>, Position)> {
        self.known
    }

    fn above(&self, path: &[u8]) -> Option<Root> {
        let above = self.known.iter().filter(|(prefix, _)| path.starts_with(prefix));
        let roots = above.map(|(prefix, position)| (prefix.len(), *position));
        roots.max_by_key(|&(len, position)| (len, position.level == Level::DataDirectory))
    }

    /// The best root for a path that told none. `None` for a directory that only leads to a root.
    pub(super) fn settle(&self, path: &[u8]) -> Option<Root> {
        let directory = [path, b"/"].concat();
        if self.known.iter().any(|(prefix, _)| prefix.starts_with(&directory)) {
            return None;
        }
        // What lies beside a root is named by its first part that leads to none.
        let len = self
            .known
            .iter()
            .map(|(prefix, _)| paths::shared_directories(prefix, path))
            .max()
            .unwrap_or(0);
        self.above(path).or(Some((len, Position::DATA_DIRECTORY)))
    }

    /// The data directory of the first of these that has one, for parts of a backup that have none.
    pub(super) fn common<'a>(all: impl Iterator<Item = &'a Self>) -> Self {
        let known = all.flat_map(|roots| &roots.known);
        let first = known.filter(|(_, position)| position.level == Level::DataDirectory).take(1);
        Self { known: first.cloned().collect(), ..Self::default() }
    }

    pub(super) fn fall_back_on(&mut self, common: &Self) {
        if self.known.is_empty() {
            self.known.clone_from(&common.known);
        }
    }
}
