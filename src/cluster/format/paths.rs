//! Which name means what, where, in a data directory.
//!
//! Directories and archives are both read by these rules. A directory is entered at a known [`Position`].
//! An archive may keep its cluster under any prefix, which [`find_root`] tells from single paths.

use super::names::{self, RelationName, split_path};

/// The tablespace and database of a directory, as far as its path tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub tablespace: Option<u32>,
    pub database: Option<u32>,
}

impl Place {
    pub(crate) const GLOBAL: Self = Self { tablespace: Some(1664), database: Some(0) };
    pub(crate) const BASE: Self = Self { tablespace: Some(1663), database: None };

    pub(crate) fn of(tablespace: u32, database: u32) -> Self {
        Self { tablespace: Some(tablespace), database: Some(database) }
    }

    /// The directory's path in the data directory. `version` names the cluster's directory in a
    /// tablespace.
    pub(crate) fn path(self, version: &str) -> String {
        match (self.tablespace.unwrap_or(0), self.database.unwrap_or(0)) {
            (1664, _) => "global".into(),
            (1663, database) => format!("base/{database}"),
            (tablespace, database) => format!("pg_tblspc/{tablespace}/{version}/{database}"),
        }
    }

    pub(crate) fn in_tablespace(tablespace: Option<u32>) -> Self {
        Self { tablespace, database: None }
    }

    /// Whether the other lies in this one. What this leaves open may be anything.
    pub(crate) fn contains(self, other: Self) -> bool {
        self.tablespace.is_none_or(|it| other.tablespace == Some(it))
            && self.database.is_none_or(|it| other.database == Some(it))
    }

    /// Whether it is in `base` or `global`.
    pub(crate) fn is_built_in(self) -> bool {
        Self::BASE.contains(self) || self == Self::GLOBAL
    }
}

/// What a directory holds. Each level leads only to later ones, so links cannot make a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    DataDirectory,
    /// `pg_tblspc`
    Tablespaces,
    /// A tablespace, with a directory per version of PostgreSQL.
    Versions,
    /// `base`, or one version's directory in a tablespace.
    Databases,
    /// `global`, or a database.
    Relations,
}

/// A directory's place in its cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub level: Level,
    pub place: Place,
    /// The catalog version of the directory in a tablespace that it lies in.
    pub catalog: Option<u32>,
}

/// A file that tells about the cluster or the backup as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Metadata {
    Control,
    Label,
    /// What a server makes of the label when it starts on a backup.
    OldLabel,
    TablespaceMap,
    Manifest,
}

impl Metadata {
    /// Those at the top of a backup.
    pub(crate) const NAMES: [(&str, Self); 9] = [
        ("backup_label", Self::Label),
        ("backup_label.old", Self::OldLabel),
        ("tablespace_map", Self::TablespaceMap),
        ("backup_manifest", Self::Manifest),
        ("backup_manifest.gz", Self::Manifest),
        ("backup_manifest.lz4", Self::Manifest),
        ("backup_manifest.zst", Self::Manifest),
        ("backup_manifest.bz2", Self::Manifest),
        ("backup_manifest.xz", Self::Manifest),
    ];

    pub(crate) fn named(name: &[u8]) -> Option<Self> {
        Self::NAMES.iter().find(|(known, _)| known.as_bytes() == name).map(|&(_, it)| it)
    }
}

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Directory(Position),
    Relation(RelationName),
    Metadata(Metadata),
    /// PostgreSQL's own, and known to hold no pages of relations.
    NoPages,
    /// Anything else, with the reason to give for skipping it.
    Unknown(&'static str),
}

pub(crate) const NOT_A_RELATION: &str = "not a relation file";

/// How far a path leads through the directories of a cluster, and to what.
pub(crate) struct Reached {
    pub role: Role,
    /// The directory that has it.
    pub parent: Position,
    /// The length of its path. What lies in an unknown directory leads only to that directory.
    pub len: usize,
}

impl Position {
    pub(crate) const DATA_DIRECTORY: Self =
        Self::new(Level::DataDirectory, Place { tablespace: None, database: None });

    pub(crate) const fn new(level: Level, place: Place) -> Self {
        Self { level, place, catalog: None }
    }

    /// How many directories lead to it from the data directory.
    pub(crate) fn depth(self) -> usize {
        match (self.level, self.place.is_built_in()) {
            (Level::DataDirectory, _) => 0,
            (Level::Relations, true) if self.place != Place::GLOBAL => 2,
            (Level::Tablespaces, _) | (_, true) => 1,
            (Level::Versions, _) => 2,
            (Level::Databases, _) => 3,
            (Level::Relations, _) => 4,
        }
    }

    pub(crate) fn role_of(self, name: &[u8]) -> Role {
        let directory = |level, place| Role::Directory(Self { level, place, ..self });
        let role = match (self.level, name) {
            (Level::Relations, b"pg_control") if self.place == Place::GLOBAL => {
                Some(Role::Metadata(Metadata::Control))
            }
            (Level::Relations, _) => RelationName::parse(name).map(Role::Relation),
            (Level::DataDirectory, b"global") => Some(directory(Level::Relations, Place::GLOBAL)),
            (Level::DataDirectory, b"base") => Some(directory(Level::Databases, Place::BASE)),
            (Level::DataDirectory, b"pg_tblspc") => Some(directory(Level::Tablespaces, self.place)),
            (Level::DataDirectory, _) => Some(match Metadata::named(name) {
                Some(metadata) => Role::Metadata(metadata),
                None if holds_no_pages(name) => Role::NoPages,
                None => Role::Unknown("not a part of PostgreSQL that pagesum knows"),
            }),
            (Level::Tablespaces, _) => names::oid(name)
                .map(|oid| directory(Level::Versions, Place::in_tablespace(Some(oid)))),
            (Level::Versions, _) => names::tablespace_catalog(name).map(|catalog| {
                Role::Directory(Self { level: Level::Databases, catalog: Some(catalog), ..self })
            }),
            (Level::Databases, _) => names::oid(name).map(|oid| {
                directory(Level::Relations, Place { database: Some(oid), ..self.place })
            }),
        };
        role.unwrap_or_else(|| match is_server_file(name) {
            true => Role::NoPages,
            false => Role::Unknown(NOT_A_RELATION),
        })
    }

    /// Follows a path from this directory.
    pub(crate) fn follow(self, path: &[u8]) -> Reached {
        let (mut parent, mut start) = (self, 0);
        loop {
            let name = path[start..].split(|&byte| byte == b'/').next().unwrap_or_default();
            let (role, len) = (parent.role_of(name), start + name.len());
            match role {
                Role::Directory(inner) if len < path.len() => (parent, start) = (inner, len + 1),
                _ => return Reached { role, parent, len },
            }
        }
    }
}

/// Where the data directory or the tablespace begins, for a path that can only be a cluster's: a
/// relation, `pg_control`, or a version's directory. Returns the length of the prefix, with its slash.
pub(crate) fn find_root(path: &[u8]) -> Option<(usize, Position)> {
    let after = |prefix: &[u8]| prefix.len() + usize::from(!prefix.is_empty());
    let of_version = |version: &[u8]| {
        let (tablespace, name) = split_path(version);
        names::tablespace_catalog(name)?;
        let (links, oid) = split_path(tablespace);
        Some(match split_path(links) {
            (root, b"pg_tblspc") if names::oid(oid).is_some() => {
                (after(root), Position::DATA_DIRECTORY)
            }
            _ => (after(tablespace), Position::new(Level::Versions, Place::default())),
        })
    };
    let (directory, name) = split_path(path);
    let is_relation = RelationName::parse(name).is_some();
    match split_path(directory) {
        (root, b"global") if is_relation || name == b"pg_control" => {
            Some((after(root), Position::DATA_DIRECTORY))
        }
        (databases, oid) if is_relation && names::oid(oid).is_some() => match split_path(databases)
        {
            (root, b"base") => Some((after(root), Position::DATA_DIRECTORY)),
            _ => of_version(databases),
        },
        _ => of_version(path),
    }
}

/// The length of the directories that a path begins with, and a prefix too.
pub(crate) fn shared_directories(prefix: &[u8], path: &[u8]) -> usize {
    let len = prefix.iter().zip(path).take_while(|(a, b)| a == b).count();
    path[..len].iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1)
}

/// The place of a directory that holds relation files, by the last parts of its path.
pub(crate) fn place_of_directory(directory: &[u8]) -> Option<Place> {
    let path = [directory.strip_suffix(b"/").unwrap_or(directory), b"/1"].concat();
    let (start, root) = find_root(&path)?;
    Some(root.follow(&path[start..]).parent.place)
}

/// Files that PostgreSQL keeps among the relations, and that hold no pages.
pub(crate) fn is_server_file(name: &[u8]) -> bool {
    const NAMES: [&str; 4] = ["pg_control", "pg_filenode.map", "PG_VERSION", ".DS_Store"];
    const PREFIXES: [&str; 3] = ["pg_internal.init", "pgsql_tmp", "config_exec_params"];
    NAMES.iter().any(|known| name == known.as_bytes())
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
}

/// The server's directories beside `base`.
pub(crate) fn is_server_directory(name: &[u8]) -> bool {
    const NAMES: &str = "commit_ts dynshmem log logical multixact notify replslot serial snapshots \
                         stat stat_tmp subtrans twophase wal xact";
    name.strip_prefix(b"pg_").is_some_and(|name| NAMES.split(' ').any(|it| it.as_bytes() == name))
}

/// The directories beside `base` whose files a server reads when it starts, apart from `pg_wal`.
pub(crate) fn is_needed_at_start(name: &[u8]) -> bool {
    matches!(name, b"pg_xact" | b"pg_multixact" | b"pg_twophase" | b"pg_replslot" | b"pg_logical")
}

/// No manifest lists what lies there, or at the top of `pg_wal.tar`.
pub(crate) fn is_in_wal_directory(path: &[u8]) -> bool {
    let (directory, name) = split_path(path);
    directory.split(|&byte| byte == b'/').any(|part| part == b"pg_wal")
        || directory.is_empty() && name.len() == 24 && name.iter().all(u8::is_ascii_hexdigit)
}

/// For the top of a data directory, and of `pg_wal.tar`.
fn holds_no_pages(name: &[u8]) -> bool {
    const NAMES: &str = "archive_status current_logfiles log postmaster.opts postmaster.pid \
                         recovery.signal standby.signal summaries tablespace_map.old";
    const ENDINGS: [&str; 5] = [".conf", ".crt", ".crl", ".key", ".history"];
    let is_wal = name.get(..24).is_some_and(|start| start.iter().all(u8::is_ascii_hexdigit));
    is_wal
        || is_server_file(name)
        || is_server_directory(name)
        || NAMES.split(' ').any(|known| name == known.as_bytes())
        || ENDINGS.iter().any(|ending| name.ends_with(ending.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_root_is_found_under_any_prefix() {
        let root = |path: &'static str| {
            find_root(path.as_bytes()).map(|(len, position)| (&path[..len], position.level))
        };
        assert_eq!(root("global/pg_control"), Some(("", Level::DataDirectory)));
        assert_eq!(root("base/base/5/1_vm"), Some(("base/", Level::DataDirectory)));
        assert_eq!(root("a/pg_tblspc/9/PG_18_1/5/1"), Some(("a/", Level::DataDirectory)));
        assert_eq!(root("a/9/PG_18_1/5/1"), Some(("a/9/", Level::Versions)));
        assert_eq!(root("PG_18_1"), Some(("", Level::Versions)));
        for path in ["base/5", "base/5/x", "pg_xact/1000", "5/1", "global", ""] {
            assert_eq!(root(path), None, "{path}");
        }
    }
}
