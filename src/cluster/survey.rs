//! Tells what a path is: a data directory, a part of one, a relation file, or archives.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::control::ControlFile;
use super::error::{Context, Error, ErrorKind};
use super::names::{self, Place, RelationName};
use super::report::TargetKind;
use super::text::printable;
use super::walk::{Filter, Folder, Found, Level, Walk};

/// From a data directory down to a database in a tablespace.
const MAX_DEPTH: usize = 4;
/// A folder with more archives than this is not one backup.
const MAX_ARCHIVES: usize = 10_000;
/// Bounds the search for a data directory under a path that is none.
const MAX_SEARCHED_ENTRIES: usize = 2_000;

pub(crate) enum Subject {
    Files(Files),
    /// One archive, given by name.
    Archive(PathBuf),
    /// A folder, and the archives in it.
    Archives(PathBuf, Vec<PathBuf>),
    /// A file like `PG_VERSION`, which a wildcard catches with the relations.
    ServerFile,
}

/// Relation files on disk.
pub(crate) struct Files {
    pub path: PathBuf,
    pub kind: TargetKind,
    /// The data directory that they lie in, if any.
    pub data_dir: Option<PathBuf>,
    single: Option<(RelationName, Place)>,
    roots: Vec<Folder>,
}

impl Files {
    pub(crate) fn walk<'a>(
        &'a self,
        control: Option<&'a ControlFile>,
        filter: &'a Filter,
    ) -> impl Iterator<Item = Found> + Send + 'a {
        let single = self.single.filter(|&(name, place)| filter.takes(name, place));
        let single = single.map(|(name, place)| Found::relation(self.path.clone(), name, place));
        single.into_iter().chain(Walk::new(self.roots.clone(), control, filter))
    }
}

pub(crate) fn survey(path: &Path) -> Result<Subject, Error> {
    let metadata = fs::metadata(path).cannot("examine", path)?;
    if metadata.is_dir() {
        survey_folder(path)
    } else if metadata.is_file() {
        survey_file(path)
    } else {
        let message = "not a file or folder; give an archive in a pipe as standard input (-)";
        Err(Error::at(ErrorKind::NothingToCheck, path, message))
    }
}

fn survey_file(path: &Path) -> Result<Subject, Error> {
    let name = path.file_name().unwrap_or_default().as_bytes();
    let relation = RelationName::parse(name);
    if is_archive(path, relation.is_some())? {
        return Ok(Subject::Archive(path.to_owned()));
    }
    let Some(relation) = relation else {
        let message = "not a tar archive, and not named like a relation file (16384, 16384.1, \
                       16384_vm), which tells the block numbers";
        return match names::is_server_file(name) {
            true => Ok(Subject::ServerFile),
            false => Err(Error::at(ErrorKind::NothingToCheck, path, message)),
        };
    };
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let (data_dir, _, place) = locate(folder);
    let (path, kind, single) = (path.to_owned(), TargetKind::File, Some((relation, place)));
    Ok(Subject::Files(Files { path, kind, data_dir, single, roots: Vec::new() }))
}

fn survey_folder(path: &Path) -> Result<Subject, Error> {
    let files = |kind, data_dir, roots| {
        Subject::Files(Files { path: path.to_owned(), kind, data_dir, single: None, roots })
    };
    let entries = fs::read_dir(path).cannot("list", path)?;
    if is_data_directory(path) {
        return Ok(files(TargetKind::DataDirectory, Some(path.into()), Folder::roots_of(path)));
    }
    let (data_dir, level, place) = locate(path);
    let part = |level| {
        files(TargetKind::Folder, data_dir, vec![Folder { path: path.into(), level, place }])
    };
    if let Some(level) = level {
        return Ok(part(level));
    }
    // Otherwise a tar beside a data directory would be checked in its place.
    if let Some(error) = data_directory_below(path) {
        return Err(error);
    }

    let (mut levels, mut archives) = (Vec::new(), Vec::new());
    for entry in entries {
        let entry = entry.cannot("list", path)?;
        let (inner, name) = (entry.path(), entry.file_name());
        let name = name.as_bytes();
        let level = if inner.is_dir() {
            let version = names::tablespace_catalog(name).map(|_| Level::Versions);
            version.or(names::oid(name).map(|_| Level::Databases))
        } else {
            RelationName::parse(name).map(|_| Level::Relations)
        };
        // A file that is named like an archive, or cannot be read, must not be passed over.
        let named_so = name.windows(4).any(|part| part == b".tar") && !is_side_file(name);
        match level {
            Some(level) if !levels.contains(&level) => levels.push(level),
            Some(_) => {}
            None if inner.is_dir() => {}
            None if named_so || inner.is_file() && is_archive(&inner, true).unwrap_or(true) => {
                archives.push(inner);
            }
            None => {}
        }
        if archives.len() > MAX_ARCHIVES {
            return Err(Error::at(ErrorKind::Unsupported, path, "it holds too many archives"));
        }
    }
    let message = match (levels.as_slice(), archives.is_empty()) {
        ([level], true) => return Ok(part(*level)),
        ([], false) => return Ok(Subject::Archives(path.to_owned(), archives)),
        ([], true) => {
            "no relation files or archives here; give a data directory (the folder with \
                       PG_VERSION and global), a database's folder, or a backup"
        }
        _ => "it holds a mix of relation files, archives or numbered folders; give those to check",
    };
    Err(Error::at(ErrorKind::NothingToCheck, path, message))
}

/// Digests, signatures and logs that people keep beside an archive.
fn is_side_file(name: &[u8]) -> bool {
    const ENDINGS: [&str; 9] =
        [".md5", ".sha1", ".sha256", ".sha512", "sum", ".asc", ".sig", ".log", ".txt"];
    ENDINGS.iter().any(|ending| name.ends_with(ending.as_bytes()))
}

#[cfg(feature = "archive")]
use super::archive::is_archive;

#[cfg(not(feature = "archive"))]
fn is_archive(_: &Path, _must_be_sure: bool) -> Result<bool, Error> {
    Ok(false)
}

/// It is generous, so that a cluster that has lost `pg_control` is reported as such.
pub(crate) fn is_data_directory(path: &Path) -> bool {
    let has = |name: &str| path.join(name).symlink_metadata().is_ok();
    has("global/pg_control") || has("global") && has("base") || has("PG_VERSION") && has("base")
}

/// The data directory that a folder is a part of, and which part.
fn locate(folder: &Path) -> (Option<PathBuf>, Option<Level>, Place) {
    // Only the path as given leads from a tablespace to its cluster; only the real one resolves `..`.
    let spellings = [std::path::absolute(folder), fs::canonicalize(folder)];
    let mut place = None;
    for spelling in spellings.iter().flatten() {
        let known = Place::of_folder(spelling.as_os_str().as_bytes());
        place = place.or(known);
        for data_dir in spelling.ancestors().skip(1).take(MAX_DEPTH) {
            let inner = spelling.strip_prefix(data_dir).unwrap_or(spelling);
            let parts: Vec<_> = inner.iter().map(OsStrExt::as_bytes).collect();
            let tablespace = |oid| Place { tablespace: names::oid(oid), database: None };
            let (level, place) = match (parts.as_slice(), known) {
                _ if parts.contains(&&b".."[..]) => continue,
                ([b"global"] | [b"base", _] | [b"pg_tblspc", _, _, _], Some(place)) => {
                    (Level::Relations, place)
                }
                ([b"base"], _) => (Level::Databases, Place::BASE),
                ([b"pg_tblspc"], _) => (Level::Tablespaces, Place::default()),
                ([b"pg_tblspc", oid], _) => (Level::Versions, tablespace(oid)),
                ([b"pg_tblspc", oid, _], _) => (Level::Databases, tablespace(oid)),
                _ => continue,
            };
            if is_data_directory(data_dir) {
                return (Some(data_dir.to_owned()), Some(level), place);
            }
        }
    }
    let real = spellings[1].as_deref().ok().and_then(Path::file_name);
    let database = real.and_then(|name| names::oid(name.as_bytes()));
    (None, None, place.unwrap_or(Place { tablespace: None, database }))
}

/// The error for a path that holds a data directory, but is none.
pub(crate) fn data_directory_below(path: &Path) -> Option<Error> {
    let mut folders = vec![path.to_owned()];
    for _ in 0..3 {
        let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
        let paths = entries.take(MAX_SEARCHED_ENTRIES).map(|entry| entry.path());
        folders = paths.filter(|inner| inner.is_dir()).collect();
        if let Some(found) = folders.iter().filter(|inner| is_data_directory(inner)).min() {
            let message = format!("not a data directory; did you mean {}?", printable(found));
            return Some(Error::at(ErrorKind::NothingToCheck, path, message));
        }
    }
    None
}
