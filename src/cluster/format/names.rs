//! The names of relation files, and of the directories that hold them.

use std::fmt;
use std::num::NonZeroU32;

/// One of the series of pages that make up a relation.
///
/// Needs the feature `cluster`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
///
/// Sorted, the segments of a fork follow each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RelationName {
    pub filenode: u32,
    /// One more than the number of the backend that owns a temporary relation.
    backend: Option<NonZeroU32>,
    pub fork: Fork,
    pub segment: u32,
    pub incremental: bool,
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
                let backend = if backend == "0" { 0 } else { oid(backend.as_bytes())? };
                (Some(NonZeroU32::MIN.checked_add(backend)?), rest)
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

    /// The first segment of a relation that is not temporary.
    pub(crate) fn of(filenode: u32, fork: Fork) -> Self {
        Self { filenode, backend: None, fork, segment: 0, incremental: false }
    }

    pub(crate) fn is_temporary(self) -> bool {
        self.backend.is_some()
    }

    /// The ordinary file of a segment of the same fork.
    pub(crate) fn with_segment(self, segment: u32) -> Self {
        Self { segment, incremental: false, ..self }
    }
}

impl fmt::Display for RelationName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.incremental {
            f.write_str("INCREMENTAL.")?;
        }
        if let Some(backend) = self.backend {
            write!(f, "t{}_", backend.get() - 1)?;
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

/// A path's directory and last part.
pub(crate) fn split_path(path: &[u8]) -> (&[u8], &[u8]) {
    match path.iter().rposition(|&byte| byte == b'/') {
        Some(slash) => (&path[..slash], &path[slash + 1..]),
        None => (&[], path),
    }
}

/// The endings that compressors add to a file's name.
const COMPRESSED_ENDINGS: [&str; 5] = [".gz", ".lz4", ".zst", ".bz2", ".xz"];

/// A name without a compressor's ending, and that ending.
pub(crate) fn split_ending(name: &[u8]) -> (&[u8], &'static str) {
    let split = |ending: &'static str| Some((name.strip_suffix(ending.as_bytes())?, ending));
    COMPRESSED_ENDINGS.into_iter().find_map(split).unwrap_or((name, ""))
}

/// The part of an archive's name before `.tar`: `base`, `pg_wal` or a tablespace's OID, if
/// `pg_basebackup` named it.
pub(crate) fn archive_stem(path: &[u8]) -> &[u8] {
    split_path(path).1.split(|&byte| byte == b'.').next().unwrap_or_default()
}

/// The tablespace that an archive's stem names. A backup in parts adds a number, as in `16384_0001`.
pub(crate) fn archive_tablespace(stem: &[u8]) -> Option<u32> {
    let mut fields = stem.splitn(2, |&byte| byte == b'_');
    let tablespace = oid(fields.next()?);
    tablespace.filter(|_| fields.next().is_none_or(|part| part.iter().all(u8::is_ascii_digit)))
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
