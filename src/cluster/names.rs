//! What the names in a data directory mean.

use std::fmt;
use std::path::{Path, PathBuf};

use super::control::Sizes;
use super::error::{Error, ErrorKind};

/// One of the series of pages that make up a relation.
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fork {
    /// The rows or index entries.
    Main,
    /// The free space map, which the server rebuilds by itself.
    FreeSpaceMap,
    /// The visibility map.
    VisibilityMap,
    /// What an unlogged relation is reset to after a crash.
    Init,
}

impl Fork {
    /// PostgreSQL's name for it: `main`, `fsm`, `vm` or `init`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Main => "main",
            Self::FreeSpaceMap => "fsm",
            Self::VisibilityMap => "vm",
            Self::Init => "init",
        }
    }
}

impl fmt::Display for Fork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// `[INCREMENTAL.][tN_]FILENODE[_fsm|_vm|_init][.SEGMENT]`
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RelationName {
    pub incremental: bool,
    /// The backend that owns a temporary relation.
    pub backend: Option<u32>,
    pub filenode: u32,
    pub fork: Fork,
    pub segment: u32,
}

impl RelationName {
    /// Takes only what the server would write: no leading zero, no segment `.0`.
    pub(crate) fn parse(name: &[u8]) -> Option<Self> {
        let whole = str::from_utf8(name).ok()?;
        let name = whole.strip_prefix("INCREMENTAL.").unwrap_or(whole);
        let incremental = name.len() < whole.len();
        let (backend, name) = match name.strip_prefix('t') {
            Some(rest) => {
                let (backend, rest) = rest.split_once('_')?;
                (Some(if backend == "0" { 0 } else { oid(backend.as_bytes())? }), rest)
            }
            None => (None, name),
        };
        let (name, segment) = match name.split_once('.') {
            Some((name, segment)) => (name, oid(segment.as_bytes())?),
            None => (name, 0),
        };
        let (filenode, fork) = match name.split_once('_') {
            None => (name, Fork::Main),
            Some((filenode, "fsm")) => (filenode, Fork::FreeSpaceMap),
            Some((filenode, "vm")) => (filenode, Fork::VisibilityMap),
            Some((filenode, "init")) => (filenode, Fork::Init),
            Some(_) => return None,
        };
        Some(Self { incremental, backend, filenode: oid(filenode.as_bytes())?, fork, segment })
    }
}

impl fmt::Display for RelationName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.incremental {
            f.write_str("INCREMENTAL.")?;
        }
        if let Some(backend) = self.backend {
            write!(f, "t{backend}_")?;
        }
        write!(f, "{}", self.filenode)?;
        if self.fork != Fork::Main {
            write!(f, "_{}", self.fork)?;
        }
        if self.segment > 0 {
            write!(f, ".{}", self.segment)?;
        }
        Ok(())
    }
}

/// A positive number without sign or leading zero.
pub(crate) fn oid(name: &[u8]) -> Option<u32> {
    matches!(name.first()?, b'1'..=b'9').then(|| str::from_utf8(name).ok()?.parse().ok())?
}

/// The catalog version in `PG_<major>_<catalog version>`.
pub(crate) fn tablespace_catalog(name: &[u8]) -> Option<u32> {
    let (_major, catalog) = str::from_utf8(name).ok()?.strip_prefix("PG_")?.split_once('_')?;
    oid(catalog.as_bytes())
}

/// Files that PostgreSQL keeps among the relations, and that hold no pages.
pub(crate) fn is_server_file(name: &[u8]) -> bool {
    const NAMES: [&str; 4] = ["pg_control", "pg_filenode.map", "PG_VERSION", ".DS_Store"];
    const PREFIXES: [&str; 3] = ["pg_internal.init", "pgsql_tmp", "config_exec_params"];
    NAMES.iter().any(|known| name == known.as_bytes())
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
}

/// Why a file among the relations is skipped.
pub(crate) const STRAY: &str = "not a relation file";
/// Why a folder in a tablespace is skipped.
pub(crate) const OTHER_VERSION: &str = "belongs to another version of PostgreSQL";

/// The tablespace and database of a folder, as far as its path tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    pub tablespace: Option<u32>,
    pub database: Option<u32>,
}

impl Place {
    pub(crate) const GLOBAL: Self = Self { tablespace: Some(1664), database: Some(0) };
    pub(crate) const BASE: Self = Self { tablespace: Some(1663), database: None };

    /// The place of a folder that holds relation files, by the last parts of its path.
    pub(crate) fn of_folder(path: &[u8]) -> Option<Self> {
        let mut parts = path.rsplit(|&byte| byte == b'/').filter(|part| !part.is_empty());
        let folder = parts.next()?;
        if folder == b"global" {
            return Some(Self::GLOBAL);
        }
        let database = Some(oid(folder)?);
        match parts.next()? {
            b"base" => Some(Self { database, ..Self::BASE }),
            version => {
                tablespace_catalog(version)?;
                let tablespace = parts.next().and_then(oid);
                let linked = parts.next().is_some_and(|part| part == b"pg_tblspc");
                Some(Self { tablespace: tablespace.filter(|_| linked), database })
            }
        }
    }
}

/// A path's folder and last part.
pub(crate) fn split_path(path: &[u8]) -> (&[u8], &[u8]) {
    match path.iter().rposition(|&byte| byte == b'/') {
        Some(slash) => (&path[..slash], &path[slash + 1..]),
        None => (&[], path),
    }
}

/// A relation file, on disk or in an archive.
#[derive(Clone, Debug)]
pub(crate) struct RelationFile {
    pub path: PathBuf,
    pub name: RelationName,
    pub place: Place,
    pub len: u64,
}

impl RelationFile {
    /// The relation's block number of the first page, if every page has one.
    pub(crate) fn first_block(&self, sizes: Sizes) -> Result<u32, Error> {
        let first = u64::from(self.name.segment) * u64::from(sizes.segment_pages);
        if first.saturating_add(self.len.div_ceil(sizes.page_bytes())) <= u32::MAX.into() {
            return Ok(first as u32);
        }
        let message = "its pages would lie beyond the last block that a relation can have";
        Err(Error::at(ErrorKind::Layout, &self.path, message))
    }

    /// The path of another file of the same relation.
    pub(crate) fn sibling(&self, name: RelationName) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(name.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_the_server_round_trip() {
        for name in ["1", "16384.1", "16384_fsm", "9_vm.2", "t0_7_init", "INCREMENTAL.16385.3"] {
            assert_eq!(RelationName::parse(name.as_bytes()).unwrap().to_string(), name);
        }
        let name = RelationName::parse(b"INCREMENTAL.16385").unwrap();
        assert_eq!((name.incremental, name.filenode, name.segment), (true, 16385, 0));
    }

    #[test]
    fn other_names_are_not_relations() {
        let names = "0 01 +1 1. 1.0 1.01 1.+1 1.1.1 1_main 1_ _vm t_1 t1 1.bak 4294967296 ext.map";
        for name in names.split(' ').chain(["", "INCREMENTAL.", "pg_internal.init.4711"]) {
            assert_eq!(RelationName::parse(name.as_bytes()), None, "{name}");
        }
    }
}
