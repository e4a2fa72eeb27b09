//! Lists objects, a page at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use object_store::list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore};
use object_store::{ListResult, ObjectMeta, ObjectStoreExt};
use pagesum::cluster::{DirectoryEntry, FileKind};

use super::client::{Pending, Place};
use crate::key::Key;
use crate::problem::unsupported;
use crate::store::stamp::Stamp;

/// In one listing. Each takes about 200 bytes.
const MAX_OBJECTS: usize = 5_000_000;

#[derive(Clone)]
pub struct Object {
    pub len: u64,
    modified: SystemTime,
    pub etag: Option<Box<str>>,
}

impl Object {
    fn of(object: &ObjectMeta) -> Self {
        let etag = object.e_tag.as_deref().map(Into::into);
        Self { len: object.size, modified: object.last_modified.into(), etag }
    }

    pub fn stamp(&self) -> Stamp {
        // A listing has the time in milliseconds, and the object's own header in seconds.
        let seconds =
            self.modified.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |it| it.as_secs());
        let seconds = seconds.to_le_bytes();
        let mark = self.etag.as_ref().map_or(&seconds[..], |it| it.trim_matches('"').as_bytes());
        let version = Key::of([&self.len.to_le_bytes(), mark]);
        Stamp { len: self.len, modified: self.modified, version, inode: None }
    }
}

fn prefix_of(place: &Place) -> String {
    if place.key.as_ref().is_empty() { String::new() } else { format!("{}/", place.key) }
}

fn request_page(place: &Place, options: PaginatedListOptions) -> Pending<PaginatedListResult> {
    let (bucket, prefix, retries) =
        (place.bucket.clone(), prefix_of(place), Arc::clone(&place.client.retries));
    place.client.begin(async move {
        let prefix = Some(&prefix[..]).filter(|it| !it.is_empty());
        retries.run(|| bucket.list_paginated(prefix, options.clone())).await
    })
}

fn each_page(
    place: &Place,
    delimiter: Option<&'static str>,
    mut visit: impl FnMut(ListResult),
) -> io::Result<()> {
    let (mut page_token, mut count) = (None::<String>, 0);
    loop {
        let delimiter = delimiter.map(Into::into);
        let options = PaginatedListOptions { delimiter, page_token, ..Default::default() };
        let page = place.client.wait(&request_page(place, options))?;
        // An empty page counts as a full one, so that a service cannot make this go on for ever.
        let len = page.result.objects.len() + page.result.common_prefixes.len();
        count += if len == 0 { 1000 } else { len };
        if count > MAX_OBJECTS {
            return Err(unsupported(format!("it has more than {MAX_OBJECTS} objects")));
        }
        visit(page.result);
        page_token = page.page_token;
        if page_token.is_none() {
            return Ok(());
        }
    }
}

/// `None` if no object has the prefix.
pub fn list(place: &Place) -> io::Result<Option<Vec<DirectoryEntry>>> {
    let (prefix, mut entries, mut exists) = (prefix_of(place), Vec::new(), false);
    each_page(place, Some("/"), |page| {
        let files = page.objects.iter().map(|object| (&object.location, FileKind::File));
        for (key, kind) in
            files.chain(page.common_prefixes.iter().map(|it| (it, FileKind::Directory)))
        {
            exists = true;
            entries
                .extend(key.as_ref().strip_prefix(&prefix).map(|it| DirectoryEntry::new(it, kind)));
        }
    })?;
    Ok(exists.then_some(entries))
}

pub fn has_prefix(place: &Place) -> io::Result<bool> {
    let options = PaginatedListOptions { max_keys: Some(1), ..Default::default() };
    Ok(!place.client.wait(&request_page(place, options))?.result.objects.is_empty())
}

fn request_head(place: &Place) -> Pending<Option<Object>> {
    let (bucket, key, retries) =
        (place.bucket.clone(), place.key.clone(), Arc::clone(&place.client.retries));
    place.client.begin(async move {
        match retries.run(|| bucket.head(&key)).await {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            object => object.map(|it| Some(Object::of(&it))),
        }
    })
}

pub fn head(place: &Place) -> io::Result<Option<Object>> {
    if place.key.as_ref().is_empty() { Ok(None) } else { place.client.wait(&request_head(place)) }
}

/// All objects under a directory, by their paths from there.
pub struct Snapshot {
    directory: PathBuf,
    objects: BTreeMap<Box<str>, Object>,
    /// The directories that only a marker stands for. Some tools store one as an empty object whose
    /// name ends in a slash.
    marked: BTreeSet<Box<str>>,
}

impl Snapshot {
    pub fn take(directory: &Path, place: &Place) -> io::Result<Self> {
        let (prefix, mut objects) = (prefix_of(place), BTreeMap::new());
        each_page(place, None, |page| {
            let inner = |it: &ObjectMeta| {
                Some((it.location.as_ref().strip_prefix(&prefix)?.into(), Object::of(it)))
            };
            objects.extend(page.objects.iter().filter_map(inner));
        })?;
        let mut snapshot = Self { directory: directory.into(), objects, marked: BTreeSet::new() };
        snapshot.set_markers_aside(place)?;
        Ok(snapshot)
    }

    /// The listing drops a marker's slash, but no object answers to the name without it. Many relation
    /// files are empty, and those are not asked about.
    fn set_markers_aside(&mut self, place: &Place) -> io::Result<()> {
        let empty =
            self.objects.iter().filter(|(_, object)| object.len == 0).map(|it| it.0.clone());
        let (parents, others): (Vec<_>, Vec<_>) =
            empty.partition(|it| self.under(it).next().is_some());
        parents.iter().for_each(|path| drop(self.objects.remove(path)));
        let may_be_directory = |path: &str| {
            let mut names = path.rsplit('/');
            let name = names.next().unwrap_or_default();
            // A database's directory in a tablespace can be empty, and its name is a number.
            let is_database = names.next().is_some_and(|parent| parent.starts_with("PG_"));
            let is_word = name.starts_with(|it: char| it.is_ascii_alphabetic());
            (is_word || is_database) && !name.contains('.')
        };
        let doubtful = Vec::from_iter(others.iter().filter(|path| may_be_directory(path)));
        for paths in doubtful.chunks(64) {
            let ask = |path: &str| {
                let key = object_store::path::Path::parse(prefix_of(place) + path)
                    .map_err(io::Error::other)?;
                Ok(request_head(&Place { key, ..place.clone() }))
            };
            for (&path, answer) in paths
                .iter()
                .zip(paths.iter().map(|path| ask(path)).collect::<io::Result<Vec<_>>>()?)
            {
                if place.client.wait(&answer)?.is_none() {
                    self.objects.remove(path);
                    self.marked.insert(path.clone());
                }
            }
        }
        Ok(())
    }

    /// `None` if it says nothing about the path. Its own directory may really be an object.
    pub(super) fn inner_path<'p>(&self, path: &'p Path) -> Option<&'p str> {
        let inner = path.strip_prefix(&self.directory).ok()?.to_str()?;
        (!inner.is_empty() || !self.objects.is_empty()).then_some(inner)
    }

    /// The paths from a directory of the objects at any depth in it.
    fn under(&self, directory: &str) -> impl Iterator<Item = &str> {
        let prefix = if directory.is_empty() { String::new() } else { format!("{directory}/") };
        let later = self.objects.range::<str, _>((Bound::Included(&prefix[..]), Bound::Unbounded));
        later.map_while(move |(path, _)| path.strip_prefix(&prefix))
    }

    pub(super) fn object(&self, path: &str) -> Option<Object> {
        self.objects.get(path).cloned()
    }

    pub(super) fn has_directory(&self, path: &str) -> bool {
        self.under(path).next().is_some() || self.marked.contains(path)
    }

    pub(super) fn list(&self, directory: &str) -> Option<Vec<DirectoryEntry>> {
        let mut entries = Vec::<DirectoryEntry>::new();
        for path in self.under(directory) {
            let (name, kind) = path
                .split_once('/')
                .map_or((path, FileKind::File), |it| (it.0, FileKind::Directory));
            if entries.last().is_none_or(|last| last.name != name) {
                entries.push(DirectoryEntry::new(name, kind));
            }
        }
        self.has_directory(directory).then_some(entries)
    }
}
