//! Tells what the given paths are: data directories, parts of one, relation files, or archives.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::interface::{Layout, Part, Role, Selected};
use crate::cluster::data_dir::is_data_directory;
use crate::cluster::error::{Context, Error, ErrorKind};
use crate::cluster::format::names::{self, RelationName};
use crate::cluster::format::paths::{self, Level, Metadata, Place, Position};
use crate::cluster::format::signature;
use crate::cluster::storage::archive::read_start;
use crate::cluster::storage::interface::{DirectoryEntry, FileKind, Storage};
use crate::cluster::text::printable;

/// From a data directory down to a database in a tablespace.
const MAX_DEPTH: usize = 4;
/// A directory with more archives than this is not one backup.
const MAX_ARCHIVES: usize = 10_000;
/// Bounds the search for a data directory under a path that is none.
const MAX_SEARCHED_ENTRIES: usize = 2_000;

/// One of the layouts that PostgreSQL's own programs write.
pub(crate) struct Detected {
    storage: Arc<dyn Storage>,
    directory: PathBuf,
    form: Form,
}

enum Form {
    Directory(Selected),
    Archives {
        paths: Vec<PathBuf>,
        /// Whether the directory was given, and not they.
        are_all: bool,
        /// What else lies in a directory that was given, and why it is skipped.
        others: Vec<(PathBuf, &'static str)>,
    },
}

impl Layout for Detected {
    fn path(&self) -> &Path {
        or_here(&self.directory)
    }

    fn parts(&self) -> io::Result<Vec<Part>> {
        let part = |path: &Path, role| Part::new(Arc::clone(&self.storage), path, role);
        let (paths, are_all, others) = match &self.form {
            Form::Directory(it) => {
                return Ok(vec![part(&self.directory, Role::Directory(it.clone()))]);
            }
            Form::Archives { paths, are_all, others } => (paths, *are_all, others),
        };
        let mut parts = vec![part(&self.directory, Role::ManifestDirectory)];
        parts.extend(paths.iter().map(|path| part(path, Role::Tar)));
        parts.extend(others.iter().map(|(path, reason)| part(path, Role::Skipped(reason))));
        if !are_all {
            let beside = self.storage.paths_in(self.path()).filter(|path| is_named_tar(path));
            parts.extend(beside.map(|path| part(&path, Role::Omitted)));
            parts.push(part(&self.directory, Role::Partial));
        }
        Ok(parts)
    }
}

fn is_named_tar(path: &Path) -> bool {
    let name = names::split_ending(path.as_os_str().as_bytes()).0;
    name.ends_with(b".tar") || name.ends_with(b".tgz")
}

/// Files from one directory make one layout, since they share its metadata.
pub(crate) fn detect(
    storage: &Arc<dyn Storage>,
    paths: &[PathBuf],
) -> Vec<Result<Detected, Error>> {
    let layout = |(directory, form)| Detected { storage: Arc::clone(storage), directory, form };
    if let Some(whole) = as_one_directory(&**storage, paths) {
        return vec![Ok(layout(whole))];
    }
    let mut layouts: Vec<Result<Detected, Error>> = Vec::new();
    for found in paths.iter().filter_map(|path| detect_path(&**storage, path).transpose()) {
        let mut earlier = layouts.iter_mut().flatten().rev();
        let unmerged = match found.map(layout) {
            Ok(later) => earlier.try_fold(later, |later, earlier| merge(earlier, later)).map(Ok),
            error => Some(error),
        };
        layouts.extend(unmerged);
    }
    layouts
}

/// Gives the later one back if they do not belong together.
fn merge(earlier: &mut Detected, mut later: Detected) -> Option<Detected> {
    match (&mut earlier.form, &mut later.form) {
        _ if earlier.directory != later.directory => return Some(later),
        (Form::Directory(a), Form::Directory(b)) if !a.files.is_empty() && !b.files.is_empty() => {
            a.files.append(&mut b.files);
        }
        (
            Form::Archives { paths, are_all: false, .. },
            Form::Archives { paths: more, are_all: false, .. },
        ) => {
            more.retain(|it| !paths.contains(it));
            paths.append(more);
        }
        _ => return Some(later),
    }
    None
}

/// `backup/*` stands for `backup`, if that is a data directory or holds nothing but one backup.
fn as_one_directory(storage: &dyn Storage, paths: &[PathBuf]) -> Option<(PathBuf, Form)> {
    let directory = paths.get(1)?.parent()?;
    let names = paths.iter().map(|it| it.file_name().filter(|_| it.parent() == Some(directory)));
    let given: BTreeSet<_> = names.collect::<Option<_>>()?;
    let directory = or_here(directory);
    let is_all = storage.list(directory).ok()?.all(|entry| {
        entry.is_ok_and(|DirectoryEntry { name, .. }| {
            name.as_bytes().starts_with(b".") || given.contains(&*name)
        })
    });
    if !is_all || !paths.iter().all(|path| storage.exists(path)) {
        return None;
    }
    let is_target =
        |it: &PathBuf| storage.is_directory(it) && detect_directory(storage, it).is_ok();
    let form = detect_directory(storage, directory).ok().filter(|form| match form {
        Form::Directory(selected) => selected.position.level == Level::DataDirectory,
        Form::Archives { .. } => !paths.iter().any(is_target),
    });
    Some((directory.into(), form?))
}

/// The directory of a bare file name is the empty path, which cannot be opened.
pub(crate) fn or_here(directory: &Path) -> &Path {
    if directory.as_os_str().is_empty() { Path::new(".") } else { directory }
}

/// `None` for a file like `PG_VERSION`, which a wildcard catches with the relations.
fn detect_path(storage: &dyn Storage, path: &Path) -> Result<Option<(PathBuf, Form)>, Error> {
    match storage.examine(path).cannot("examine", path)?.kind {
        FileKind::Directory => Ok(Some((path.into(), detect_directory(storage, path)?))),
        FileKind::File => {
            let directory = path.parent().unwrap_or(Path::new(""));
            Ok(detect_file(storage, directory, path)?.map(|form| (directory.into(), form)))
        }
        _ => {
            let message =
                "not a file or directory; give an archive in a pipe as standard input (-)";
            Err(Error::at(ErrorKind::NothingToCheck, path, message))
        }
    }
}

fn detect_file(
    storage: &dyn Storage,
    directory: &Path,
    path: &Path,
) -> Result<Option<Form>, Error> {
    let (file_name, start) = (path.file_name().unwrap_or_default(), read_start(storage, path)?);
    let name = file_name.as_bytes();
    let (plain_name, ending) = names::split_ending(name);
    // The first bytes of a page can be anything, so they must also decompress.
    let is_compressed = start.is_compressed && (start.bytes.is_some() || !ending.is_empty());
    let is_relation = RelationName::parse(if is_compressed { plain_name } else { name }).is_some();
    if is_relation && !start.is_tar {
        let (data_dir, position) = locate(storage, or_here(directory));
        let position = Position::new(Level::Relations, position.place);
        let files = vec![(file_name.into(), is_compressed)];
        return Ok(Some(Form::Directory(Selected { position, data_dir, files })));
    }
    if !start.is_tar && (paths::is_server_file(plain_name) || Metadata::named(name).is_some()) {
        return Ok(None);
    }
    let other = start.bytes.as_deref().filter(|_| !start.is_tar).and_then(signature::of_content);
    if let Some(what) = other {
        return Err(Error::other_format(path, what));
    }
    if start.is_tar || start.is_compressed {
        let (paths, others) = (vec![path.to_owned()], Vec::new());
        return Ok(Some(Form::Archives { paths, are_all: false, others }));
    }
    let message = "not a tar archive, and not named like a relation file (16384, 16384.1, \
                   16384_vm), which tells the block numbers";
    Err(Error::at(ErrorKind::NothingToCheck, path, message))
}

fn detect_directory(storage: &dyn Storage, path: &Path) -> Result<Form, Error> {
    let whole =
        |data_dir, position| Form::Directory(Selected { position, data_dir, files: Vec::new() });
    let entries = storage.list(path).cannot("list", path)?;
    if is_data_directory(storage, path) {
        return match repository_around(storage, path) {
            Some(error) => Err(error),
            None => Ok(whole(Some(path.to_owned()), Position::DATA_DIRECTORY)),
        };
    }
    let (data_dir, position) = locate(storage, path);
    if data_dir.is_some() {
        return Ok(whole(data_dir, position));
    }
    // Otherwise a tar beside a data directory would be checked in its place.
    if let Some(error) = data_directory_below(storage, path) {
        return Err(error);
    }
    let (mut levels, mut paths, mut others) = (Vec::new(), Vec::new(), Vec::new());
    let mut has_manifest = false;
    for entry in entries {
        let DirectoryEntry { name, kind: listed } = entry.cannot("list", path)?;
        let inner = path.join(&name);
        let kind = if listed == FileKind::Link { storage.kind_of(&inner) } else { Some(listed) };
        let (name, is_directory) = (name.as_bytes(), kind == Some(FileKind::Directory));
        let level = if is_directory {
            let version = names::tablespace_catalog(name).map(|_| Level::Versions);
            version.or(names::oid(name).map(|_| Level::Databases))
        } else {
            RelationName::parse(name).map(|_| Level::Relations)
        };
        let is_tar = || read_start(storage, &inner).map(|start| start.is_tar);
        // A file that is named like an archive, or cannot be read, must not be passed over.
        let is_archive = || {
            name.windows(4).any(|part| part == b".tar")
                || kind == Some(FileKind::File) && is_tar().unwrap_or(true)
        };
        match level {
            Some(level) if !levels.contains(&level) => levels.push(level),
            Some(_) => {}
            None if is_directory => {
                others.push((inner, "a directory beside archives is not searched"))
            }
            None if Metadata::named(name) == Some(Metadata::Manifest) => has_manifest = true,
            None if is_side_file(name) && !is_tar().unwrap_or(false) => {}
            None if is_archive() => paths.push(inner),
            None => others.push((inner, "not a tar archive")),
        }
        if paths.len() > MAX_ARCHIVES {
            return Err(Error::at(ErrorKind::Unsupported, path, "it holds too many archives"));
        }
    }
    // A manifest with nothing beside it is what remains of a backup that has lost its archive.
    let has_archives = !paths.is_empty() || has_manifest && others.is_empty() && levels.is_empty();
    let message = match (levels.as_slice(), has_archives) {
        ([level], false) => return Ok(whole(None, Position::new(*level, position.place))),
        ([], true) => return Ok(Form::Archives { paths, are_all: true, others }),
        ([], false) => {
            "no relation files or archives here; give a data directory (the directory with \
             PG_VERSION and global), a database's directory, or a backup"
        }
        _ => {
            "it holds a mix of relation files, archives or numbered directories; give those to check"
        }
    };
    let what =
        search_below(storage, path, |inner| signature::of_name(inner.file_name()?.as_bytes()));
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
fn locate(storage: &dyn Storage, directory: &Path) -> (Option<PathBuf>, Position) {
    // Only the path as given leads from a tablespace to its cluster; only the real one resolves `..`.
    let real = storage.local_path(directory);
    let given = real.as_ref().and_then(|_| std::path::absolute(directory).ok());
    let given = given.unwrap_or_else(|| directory.into());
    let mut place = None;
    for spelling in [&given].into_iter().chain(&real) {
        place = place.or(paths::place_of_directory(spelling.as_os_str().as_bytes()));
        for data_dir in spelling.ancestors().skip(1).take(MAX_DEPTH) {
            let inner: PathBuf =
                spelling.strip_prefix(data_dir).unwrap_or(spelling).iter().collect();
            if let paths::Role::Directory(position) =
                Position::DATA_DIRECTORY.follow(inner.as_os_str().as_bytes()).role
                && is_data_directory(storage, data_dir)
            {
                // Whoever names another version's directory wants it checked.
                return (Some(data_dir.to_owned()), Position { catalog: None, ..position });
            }
        }
    }
    let name = real.as_ref().unwrap_or(&given).file_name();
    let database = name.and_then(|name| names::oid(name.as_bytes()));
    (None, Position::new(Level::Relations, place.unwrap_or(Place { tablespace: None, database })))
}

/// The error for what looks like a data directory, but is a backup tool's copy in a form of its
/// own. It may hold only the files that changed, or pages with headers added.
fn repository_around(storage: &dyn Storage, data_dir: &Path) -> Option<Error> {
    let real = storage.local_path(data_dir).unwrap_or_else(|| data_dir.into());
    let manifest = match real.file_name()?.as_bytes() {
        b"pg_data" => "backup.manifest",
        b"database" => "backup_content.control",
        _ => return None,
    };
    let what = signature::of_name(manifest.as_bytes())?;
    storage.exists(&real.with_file_name(manifest)).then(|| Error::other_format(data_dir, what))
}

/// The error for a path that holds a data directory, but is none.
pub(crate) fn data_directory_below(storage: &dyn Storage, path: &Path) -> Option<Error> {
    let find = |inner: &Path| is_data_directory(storage, inner).then(|| inner.to_owned());
    let found = search_below(storage, path, find)?;
    let message = format!("not a data directory; did you mean {}?", printable(&found));
    Some(match repository_around(storage, &found) {
        Some(error) => error.with_path(path),
        None => Error::at(ErrorKind::NothingToCheck, path, message),
    })
}

/// The least of what `find` finds at the first depth where it finds anything.
fn search_below<T: Ord>(
    storage: &dyn Storage,
    path: &Path,
    find: impl Fn(&Path) -> Option<T>,
) -> Option<T> {
    let mut paths = vec![path.to_owned()];
    (0..3).find_map(|_| {
        let below = paths.iter().flat_map(|directory| storage.paths_in(directory));
        paths = below.take(MAX_SEARCHED_ENTRIES).collect();
        paths.iter().filter_map(|inner| find(inner)).min()
    })
}
