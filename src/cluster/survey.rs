//! Tells what the given paths are: data directories, parts of one, relation files, or archives.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::data_dir::is_data_directory;
use super::error::{Context, Error, ErrorKind};
use super::format::names::{self, RelationName};
use super::format::paths::{self, Level, Metadata, Place, Position, Role};
use super::format::signature;
use super::text::printable;

/// From a data directory down to a database in a tablespace.
const MAX_DEPTH: usize = 4;
/// A directory with more archives than this is not one backup.
const MAX_ARCHIVES: usize = 10_000;
/// Bounds the search for a data directory under a path that is none.
const MAX_SEARCHED_ENTRIES: usize = 2_000;

pub(crate) enum Subject {
    OnDisk(OnDisk),
    Archives(Archives),
}

/// A directory of a cluster, or some files in one.
pub(crate) struct OnDisk {
    pub directory: PathBuf,
    pub position: Position,
    /// The data directory that it lies in, if any.
    pub data_dir: Option<PathBuf>,
    /// Empty if all of the directory is meant.
    pub files: Vec<NamedFile>,
}

pub(crate) struct NamedFile {
    pub path: PathBuf,
    pub is_compressed: bool,
}

/// Archives that lie in one directory.
pub(crate) struct Archives {
    pub directory: PathBuf,
    pub paths: Vec<PathBuf>,
    /// Whether the directory was given, and not they.
    pub are_all: bool,
    /// What else lies in a directory that was given, and why it is skipped.
    pub others: Vec<(PathBuf, &'static str)>,
}

/// Files from one directory make one subject, since they share its records.
pub(crate) fn survey(paths: &[PathBuf]) -> Vec<Result<Subject, Error>> {
    if let Some(whole) = as_one_directory(paths) {
        return vec![Ok(whole)];
    }
    let mut subjects: Vec<Result<Subject, Error>> = Vec::new();
    for subject in paths.iter().filter_map(|path| survey_path(path).transpose()) {
        let unmerged =
            subjects.iter_mut().flatten().rev().try_fold(
                subject,
                |subject, earlier| match subject {
                    Ok(subject) => merge(earlier, subject).map(Ok),
                    error => Some(error),
                },
            );
        subjects.extend(unmerged);
    }
    subjects
}

/// Gives the later one back if they do not belong together.
fn merge(earlier: &mut Subject, later: Subject) -> Option<Subject> {
    match (earlier, later) {
        (Subject::OnDisk(a), Subject::OnDisk(b))
            if a.directory == b.directory && !a.files.is_empty() && !b.files.is_empty() =>
        {
            a.files.extend(b.files);
        }
        (Subject::Archives(a), Subject::Archives(b))
            if a.directory == b.directory && !a.are_all && !b.are_all =>
        {
            a.paths
                .extend(b.paths.into_iter().filter(|it| !a.paths.contains(it)).collect::<Vec<_>>());
        }
        (_, later) => return Some(later),
    }
    None
}

/// `backup/*` stands for `backup`, if that is a data directory or holds nothing but one backup.
fn as_one_directory(paths: &[PathBuf]) -> Option<Subject> {
    let directory = paths.get(1)?.parent()?;
    let in_directory =
        paths.iter().map(|it| it.file_name().filter(|_| it.parent() == Some(directory)));
    let given: BTreeSet<_> = in_directory.collect::<Option<_>>()?;
    let directory = or_here(directory);
    let is_given = |entry: fs::DirEntry| {
        let name = entry.file_name();
        name.as_bytes().starts_with(b".") || given.contains(&*name)
    };
    let is_all = fs::read_dir(directory).ok()?.all(|entry| entry.is_ok_and(is_given));
    if !is_all || !paths.iter().all(|path| path.symlink_metadata().is_ok()) {
        return None;
    }
    survey_directory(directory).ok().filter(|subject| match subject {
        Subject::OnDisk(part) => part.position.level == Level::DataDirectory,
        Subject::Archives(_) => !paths.iter().any(|it| it.is_dir() && survey_directory(it).is_ok()),
    })
}

/// The directory of a bare file name is the empty path, which cannot be opened.
pub(crate) fn or_here(directory: &Path) -> &Path {
    if directory.as_os_str().is_empty() { Path::new(".") } else { directory }
}

/// `None` for a file like `PG_VERSION`, which a wildcard catches with the relations.
fn survey_path(path: &Path) -> Result<Option<Subject>, Error> {
    let metadata = fs::metadata(path).cannot("examine", path)?;
    if metadata.is_dir() {
        survey_directory(path).map(Some)
    } else if metadata.is_file() {
        survey_file(path)
    } else {
        let message = "not a file or directory; give an archive in a pipe as standard input (-)";
        Err(Error::at(ErrorKind::NothingToCheck, path, message))
    }
}

#[cfg(feature = "archive")]
use super::storage::archive::read_start;

#[cfg(not(feature = "archive"))]
struct Start {
    is_tar: bool,
    is_compressed: bool,
    bytes: Option<Vec<u8>>,
}

#[cfg(not(feature = "archive"))]
fn read_start(_: &Path) -> Result<Start, Error> {
    Ok(Start { is_tar: false, is_compressed: false, bytes: None })
}

fn survey_file(path: &Path) -> Result<Option<Subject>, Error> {
    let (name, start) = (path.file_name().unwrap_or_default().as_bytes(), read_start(path)?);
    let directory = path.parent().unwrap_or(Path::new("")).to_owned();
    let (plain_name, ending) = names::split_ending(name);
    // The first bytes of a page can be anything, so they must also decompress.
    let is_compressed = start.is_compressed && (start.bytes.is_some() || !ending.is_empty());
    let is_relation = RelationName::parse(if is_compressed { plain_name } else { name }).is_some();
    if is_relation && !start.is_tar {
        let (data_dir, position) = locate(or_here(&directory));
        let position = Position::new(Level::Relations, position.place);
        let files = vec![NamedFile { path: path.to_owned(), is_compressed }];
        return Ok(Some(Subject::OnDisk(OnDisk { directory, position, data_dir, files })));
    }
    if !start.is_tar && (paths::is_server_file(plain_name) || Metadata::named(name).is_some()) {
        return Ok(None);
    }
    if let Some(what) =
        start.bytes.as_deref().filter(|_| !start.is_tar).and_then(signature::of_content)
    {
        return Err(Error::other_format(path, what));
    }
    if start.is_tar || start.is_compressed {
        let (paths, others) = (vec![path.to_owned()], Vec::new());
        return Ok(Some(Subject::Archives(Archives { directory, paths, are_all: false, others })));
    }
    let message = "not a tar archive, and not named like a relation file (16384, 16384.1, \
                   16384_vm), which tells the block numbers";
    Err(Error::at(ErrorKind::NothingToCheck, path, message))
}

fn survey_directory(path: &Path) -> Result<Subject, Error> {
    let part = |data_dir, position| {
        Subject::OnDisk(OnDisk {
            directory: path.to_owned(),
            position,
            data_dir,
            files: Vec::new(),
        })
    };
    let entries = fs::read_dir(path).cannot("list", path)?;
    if is_data_directory(path) {
        return match repository_round(path) {
            Some(error) => Err(error),
            None => Ok(part(Some(path.to_owned()), Position::DATA_DIRECTORY)),
        };
    }
    let (data_dir, position) = locate(path);
    if data_dir.is_some() {
        return Ok(part(data_dir, position));
    }
    // Otherwise a tar beside a data directory would be checked in its place.
    if let Some(error) = data_directory_below(path) {
        return Err(error);
    }

    let (mut levels, mut paths, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for entry in entries {
        let entry = entry.cannot("list", path)?;
        let (inner, name) = (entry.path(), entry.file_name());
        let (name, is_directory) = (name.as_bytes(), inner.is_dir());
        let level = if is_directory {
            let version = names::tablespace_catalog(name).map(|_| Level::Versions);
            version.or(names::oid(name).map(|_| Level::Databases))
        } else {
            RelationName::parse(name).map(|_| Level::Relations)
        };
        // A file that is named like an archive, or cannot be read, must not be passed over.
        let is_archive = || {
            name.windows(4).any(|part| part == b".tar")
                || inner.is_file() && read_start(&inner).map_or(true, |start| start.is_tar)
        };
        match level {
            Some(level) if !levels.contains(&level) => levels.push(level),
            Some(_) => {}
            None if is_directory => {
                others.push((inner, "a directory beside archives is not searched"))
            }
            None if Metadata::named(name) == Some(Metadata::Manifest) => {}
            None if is_side_file(name) && !read_start(&inner).is_ok_and(|it| it.is_tar) => {}
            None if is_archive() => paths.push(inner),
            None => others.push((inner, "not a tar archive")),
        }
        if paths.len() > MAX_ARCHIVES {
            return Err(Error::at(ErrorKind::Unsupported, path, "it holds too many archives"));
        }
    }
    let message = match (levels.as_slice(), paths.is_empty()) {
        ([level], true) => return Ok(part(None, Position::new(*level, position.place))),
        ([], false) => {
            let directory = path.to_owned();
            return Ok(Subject::Archives(Archives { directory, paths, are_all: true, others }));
        }
        ([], true) => {
            "no relation files or archives here; give a data directory (the directory with \
             PG_VERSION and global), a database's directory, or a backup"
        }
        _ => {
            "it holds a mix of relation files, archives or numbered directories; give those to check"
        }
    };
    let what = search_below(path, |inner| signature::of_name(inner.file_name()?.as_bytes()));
    let nothing = || Error::at(ErrorKind::NothingToCheck, path, message);
    Err(what.map_or_else(nothing, |what| Error::other_format(path, what)))
}

/// Digests, signatures and logs that people keep beside an archive.
fn is_side_file(name: &[u8]) -> bool {
    const ENDINGS: [&str; 9] =
        [".md5", ".sha1", ".sha256", ".sha512", "sum", ".asc", ".sig", ".log", ".txt"];
    ENDINGS.iter().any(|ending| name.ends_with(ending.as_bytes()))
}

/// The data directory that a directory is a part of, and which part. Without one, only the place
/// means anything.
fn locate(directory: &Path) -> (Option<PathBuf>, Position) {
    // Only the path as given leads from a tablespace to its cluster; only the real one resolves `..`.
    let spellings = [std::path::absolute(directory), fs::canonicalize(directory)];
    let mut place = None;
    for spelling in spellings.iter().flatten() {
        place = place.or(paths::place_of_directory(spelling.as_os_str().as_bytes()));
        for data_dir in spelling.ancestors().skip(1).take(MAX_DEPTH) {
            let inner: PathBuf =
                spelling.strip_prefix(data_dir).unwrap_or(spelling).iter().collect();
            if let Role::Directory(position) =
                Position::DATA_DIRECTORY.follow(inner.as_os_str().as_bytes()).role
                && is_data_directory(data_dir)
            {
                // Whoever names another version's directory wants it checked.
                return (Some(data_dir.to_owned()), Position { catalog: None, ..position });
            }
        }
    }
    let real = spellings[1].as_deref().ok().and_then(Path::file_name);
    let database = real.and_then(|name| names::oid(name.as_bytes()));
    (None, Position::new(Level::Relations, place.unwrap_or(Place { tablespace: None, database })))
}

/// The error for what looks like a data directory, but is a backup tool's copy in a form of its
/// own. It may hold only the files that changed, or pages with headers added.
fn repository_round(data_dir: &Path) -> Option<Error> {
    let real = data_dir.canonicalize().ok()?;
    let record = match real.file_name()?.as_bytes() {
        b"pg_data" => "backup.manifest",
        b"database" => "backup_content.control",
        _ => return None,
    };
    let what =
        signature::of_name(record.as_bytes()).filter(|_| real.with_file_name(record).exists())?;
    Some(Error::other_format(data_dir, what))
}

/// The error for a path that holds a data directory, but is none.
pub(crate) fn data_directory_below(path: &Path) -> Option<Error> {
    let found = search_below(path, |inner| is_data_directory(inner).then(|| inner.to_owned()))?;
    let message = format!("not a data directory; did you mean {}?", printable(&found));
    Some(match repository_round(&found) {
        Some(error) => error.with_path(path),
        None => Error::at(ErrorKind::NothingToCheck, path, message),
    })
}

/// The least of what `find` finds at the first depth where it finds anything.
fn search_below<T: Ord>(path: &Path, find: impl Fn(&Path) -> Option<T>) -> Option<T> {
    let mut paths = vec![path.to_owned()];
    (0..3).find_map(|_| {
        let entries = paths.iter().flat_map(fs::read_dir).flatten().flatten();
        paths = entries.take(MAX_SEARCHED_ENTRIES).map(|entry| entry.path()).collect();
        paths.iter().filter_map(|inner| find(inner)).min()
    })
}
