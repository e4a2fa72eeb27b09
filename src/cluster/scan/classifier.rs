//! Sorts the entries of a volume: relation files go on to the checks, and the rest become facts.

use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::{FileInProgress, Tee};
use super::metadata;
use super::roots::{Root, Roots};
use crate::cluster::check::contract::{Check, OtherFile, RelationFile};
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::facts::{
    Directory, FactCollector, Facts, FileFacts, Listing, Tablespace, Unknown,
};
use crate::cluster::filter::Filter;
use crate::cluster::format::names::{self, RelationName, split_path};
use crate::cluster::format::paths::{self, Level, Metadata, Place, Position, Reached, Role};
use crate::cluster::storage::entry::{self, Entry, Kind, Location, Volume};
use crate::cluster::sys::lock;

/// Unless the segment size is known to be larger, a larger member of an archive is refused unread.
const MAX_RELATION_BYTES: u64 = 64 << 30;
/// A small archive can unpack to any number of names, so these bound the memory that one takes.
const MAX_ARCHIVE_FILES: u32 = 1 << 24;
const MAX_ARCHIVE_NAME_BYTES: usize = 64 << 20;
const MAX_DEFERRED: usize = 4096;

/// What all volumes of a target are asked for.
#[derive(Clone, Copy)]
pub(crate) struct Selection<'a> {
    pub checks: &'a [&'a dyn Check],
    pub filter: &'a Filter,
    /// The cluster's catalog version, if it is known beforehand.
    pub catalog: Option<u32>,
    pub is_live: bool,
    /// Whether the checks are offered the files of an archive that are not relations.
    pub takes_others: bool,
}

pub(crate) struct Classifier<'a> {
    volume: Box<dyn Volume + 'a>,
    /// Whether all its files are offered as other files, whatever their names.
    has_only_others: bool,
    /// What its entries' paths are appended to.
    path: PathBuf,
    collector: &'a FactCollector<'a>,
    selection: Selection<'a>,
    roots: Roots,
    /// What may lie in the volume, and so is unseen if it fails.
    holds: Option<Place>,
    ending: &'static str,
    listing: Listing,
    /// Entries that came before their root was known. None is a relation.
    deferred: Vec<Entry>,
    /// The last file that was given out, and the count of them.
    present: Option<Entry>,
    files: u32,
    name_bytes: usize,
}

impl<'a> Classifier<'a> {
    /// For a volume whose top is at a known position in its cluster.
    pub(crate) fn at(
        position: Position,
        volume: impl Volume + 'a,
        path: &Path,
        collector: &'a FactCollector<'a>,
        selection: Selection<'a>,
    ) -> Self {
        let mut classifier = Self::of_archive(volume, path, collector, selection);
        (classifier.roots, classifier.holds) = (Roots::fixed(position), Some(Place::default()));
        classifier.note_directory(b"", position, false);
        classifier
    }

    /// For a volume whose files are none of them relations.
    pub(crate) fn of_other_files(
        volume: Box<dyn Volume + 'a>,
        path: &Path,
        collector: &'a FactCollector<'a>,
        selection: Selection<'a>,
    ) -> Self {
        let roots = Roots::fixed(Position::DATA_DIRECTORY);
        Self { has_only_others: true, roots, ..Self::new(volume, path, collector, selection) }
    }

    pub(crate) fn of_archive(
        volume: impl Volume + 'a,
        path: &Path,
        collector: &'a FactCollector<'a>,
        selection: Selection<'a>,
    ) -> Self {
        Self::new(Box::new(volume), path, collector, selection)
    }

    fn new(
        volume: Box<dyn Volume + 'a>,
        path: &Path,
        collector: &'a FactCollector<'a>,
        selection: Selection<'a>,
    ) -> Self {
        let stem = names::archive_stem(path.as_os_str().as_bytes());
        Self {
            volume,
            has_only_others: false,
            path: path.to_owned(),
            collector,
            selection,
            roots: Roots::unknown(names::oid(stem)),
            holds: (stem != b"pg_wal").then(|| Place::in_tablespace(names::oid(stem))),
            ending: "",
            listing: Listing::default(),
            deferred: Vec::new(),
            present: None,
            files: 0,
            name_bytes: 0,
        }
    }

    /// Says what a compressor has added to the files' names.
    #[cfg(feature = "archive")]
    pub(crate) fn with_ending(self, ending: &'static str) -> Self {
        Self { ending, ..self }
    }

    /// See [`Volume::content`].
    pub(super) fn content(&mut self) -> Option<&mut (dyn Read + Send)> {
        self.volume.content()
    }

    /// See [`Volume::locate`].
    pub(super) fn locate(&mut self) -> Option<Box<dyn Location>> {
        self.volume.locate(self.present.as_ref()?)
    }

    /// After `None` it must not be called again.
    pub(super) fn next_file(&mut self) -> Option<FileInProgress<'a>> {
        while !self.collector.builder.meter.is_stopped() {
            match self.step() {
                Ok(Some(file)) => return Some(file),
                Ok(None) if self.listing.is_whole => break,
                Ok(None) => {}
                Err(_) if self.collector.builder.meter.is_stopped() => break,
                Err(error) => {
                    self.listing.failure = Some(error.clone());
                    self.collector.error(error);
                    break;
                }
            }
        }
        None
    }

    fn step(&mut self) -> Result<Option<FileInProgress<'a>>, Error> {
        let Some(entry) = self.volume.next_entry()? else {
            self.listing.is_whole = true;
            return Ok(None);
        };
        let is_too_many = self.files > MAX_ARCHIVE_FILES
            || self.name_bytes > MAX_ARCHIVE_NAME_BYTES
            || self.roots.are_too_many();
        if is_too_many && self.content().is_some() {
            let message = "it has too many files to keep track of";
            return Err(Error::at(ErrorKind::Unsupported, &self.path, message));
        }
        if self.has_only_others {
            if let Kind::Gone(error) | Kind::Broken(error) = &entry.kind {
                self.listing.has_unlisted_directory = true;
                self.collector.error(error.clone());
            }
            return Ok(self.begin_other(&entry));
        }
        let in_server_directory = || {
            split_path(&entry.path).0.split(|&byte| byte == b'/').any(paths::is_server_directory)
        };
        match self.roots.learn(&entry.path) {
            _ if entry.path.is_empty() => return Ok(None),
            Some(root) => return self.visit(entry, root),
            None if in_server_directory() => {}
            None if self.deferred.len() < MAX_DEFERRED => self.deferred.push(entry.clone()),
            None => self.visit_rootless(entry.clone()),
        }
        Ok(self.begin_other(&entry))
    }

    /// For the entry that the volume is at.
    fn begin_other(&mut self, entry: &Entry) -> Option<FileInProgress<'a>> {
        if !self.selection.takes_others || !matches!(entry.kind, Kind::File) {
            return None;
        }
        self.files = self.files.wrapping_add(1);
        self.name_bytes += entry.path.len() + size_of::<Entry>();
        let shown = self.shown(&entry.path);
        let file = OtherFile {
            collector: self.collector,
            path: &entry.path,
            shown: &shown,
            entry: self.files,
        };
        let checks =
            self.selection.checks.iter().filter_map(|check| check.begin_other(&file)).collect();
        self.present = Some(entry.clone());
        FileInProgress::begin(checks, self.collector, shown, entry.len)
    }

    /// Its content is past, or has been offered already.
    fn visit_rootless(&mut self, entry: Entry) {
        let takes_others = std::mem::take(&mut self.selection.takes_others);
        if let Some(root) = self.roots.settle(&entry.path)
            && let Err(error) = self.visit(entry, root)
        {
            self.collector.error(error);
        }
        self.selection.takes_others = takes_others;
    }

    fn shown(&self, path: &[u8]) -> PathBuf {
        entry::path_under(&self.path, path)
    }

    fn visit(&mut self, entry: Entry, root: Root) -> Result<Option<FileInProgress<'a>>, Error> {
        let Reached { role, parent, len } = root.1.follow(&entry.path[root.0..]);
        let reached = &entry.path[..root.0 + len];
        let is_inside = reached.len() < entry.path.len();
        match role {
            Role::Relation(name) if !is_inside => {
                self.listing.has_data_directory |= root.1.level == Level::DataDirectory;
                return self.visit_relation(entry, name, parent);
            }
            Role::Metadata(kind) if !is_inside => {
                if kind == Metadata::Control {
                    self.listing.control_root.get_or_insert_with(|| entry.path[..root.0].to_vec());
                }
                return self.visit_metadata(&entry, kind).map(|()| None);
            }
            Role::Directory(position) => self.visit_directory(&entry, position),
            Role::NoPages => {}
            Role::Unknown(reason) => self.skip(reached, reason, parent),
            Role::Relation(_) | Role::Metadata(_) => {
                self.skip(reached, paths::NOT_A_RELATION, parent);
            }
        }
        Ok(self.begin_other(&entry))
    }

    fn skip(&mut self, path: &[u8], reason: &'static str, parent: Position) {
        if self.collector.sink.is_some() {
            self.collector.builder.skip(self.shown(path), reason);
        } else if !self.listing.unknown.contains_key(path) {
            self.name_bytes += 2 * path.len() + size_of::<Unknown>();
            let unknown = Unknown { path: self.shown(path), reason, parent };
            self.listing.unknown.insert(path.to_vec(), unknown);
        }
    }

    /// Those of a directory on disk have been read beforehand.
    fn visit_metadata(&mut self, entry: &Entry, kind: Metadata) -> Result<(), Error> {
        let path = self.shown(&entry.path);
        let file = self.begin_other(entry);
        let Some(content) = self.volume.content() else { return Ok(()) };
        let mut content = Tee { content, file, offset: 0 };
        let records = &mut self.listing.records;
        if kind == Metadata::Control && records.control.as_ref().is_some_and(|it| it.path != path) {
            let message = "the archive holds more than one cluster; check each by itself";
            self.collector.error(Error::at(ErrorKind::Unsupported, &path, message));
        }
        let readable = match entry.kind {
            Kind::File => Ok(&mut content as _),
            _ => Err(Error::at(ErrorKind::Layout, &path, "it is not a regular file")),
        };
        metadata::read(records, kind, path, readable, self.collector.builder.is_deep);
        content.finish();
        // A failure of the archive itself is not the record's, and ends the listing.
        if let Some(Err(cause)) = self.volume.content().map(|content| content.read(&mut [])) {
            records.forget(&entry::path_under(&self.path, &entry.path));
            return Err(Error::io("read", &self.path, cause));
        }
        self.listing.has_data_directory |= matches!(kind, Metadata::Control | Metadata::Label);
        if let Some(Ok(control)) = records.control.as_ref().map(|it| &it.content) {
            lock(&self.collector.guess).confirm(control.sizes());
        }
        Ok(())
    }

    fn note_directory(&mut self, path: &[u8], position: Position, is_link: bool) {
        match (position.level, position.place.tablespace, position.catalog) {
            (Level::Versions, Some(oid), _) => {
                self.name_bytes += path.len() + size_of::<Tablespace>();
                let tablespace = Tablespace { oid, path: self.shown(path), is_link };
                self.listing.tablespaces.insert(path.to_vec(), tablespace);
            }
            (Level::Databases, _, Some(_)) if !self.listing.versions.contains_key(path) => {
                self.name_bytes += 2 * path.len() + size_of::<Position>();
                self.listing.versions.insert(path.to_vec(), (self.shown(path), position));
            }
            _ => {}
        }
    }

    fn visit_directory(&mut self, entry: &Entry, position: Position) {
        let Selection { filter, catalog, .. } = self.selection;
        if !matches!(entry.kind, Kind::Gone(_)) {
            self.note_directory(&entry.path, position, matches!(entry.kind, Kind::Other));
        }
        if position.level == Level::Relations && !filter.takes_place(position.place) {
            self.listing.has_database |= Place::BASE.contains(position.place);
            return;
        }
        if catalog.zip(position.catalog).is_some_and(|(ours, theirs)| ours != theirs) {
            return;
        }
        let is_archive = self.content().is_some();
        let error = |kind, message| Error::at(kind, &self.shown(&entry.path), message);
        let problem = match &entry.kind {
            Kind::Directory => match self.volume.enter(entry) {
                Ok(()) => return,
                Err(error) if error.is_not_found() => Kind::Gone(error),
                Err(error) => Kind::Broken(error),
            },
            // The tablespace may be in an archive of its own.
            Kind::Other if is_archive && position.level == Level::Versions => return,
            // `tar` keeps a link as a link.
            Kind::Other if is_archive => {
                let message = "it is a link, so the relations behind it are not in the archive";
                Kind::Broken(error(ErrorKind::BadBackup, message))
            }
            Kind::Other | Kind::File => {
                Kind::Broken(error(ErrorKind::Layout, "it has a directory's name, but is none"))
            }
            problem => problem.clone(),
        };
        if !self.listing.unseen.contains(&position.place) {
            self.name_bytes += 4096;
            self.listing.unseen.push(position.place);
        }
        self.report(problem);
    }

    fn report(&self, problem: Kind) {
        match problem {
            Kind::Gone(_) if self.selection.is_live => {
                self.collector.builder.lock().changed_files += 1
            }
            Kind::Gone(error) | Kind::Broken(error) => self.collector.error(error),
            Kind::File | Kind::Directory | Kind::Other => {}
        }
    }

    fn directory(&mut self, path: &[u8], position: Position) -> Arc<Directory> {
        if let Some(&number) = self.listing.directory_numbers.get(path) {
            return Arc::clone(&self.listing.directories[number]);
        }
        // An archive need not have entries for its directories.
        let version = Place::in_tablespace(position.place.tablespace);
        let version = Position { level: Level::Databases, place: version, ..position };
        self.note_directory(split_path(path).0, version, false);
        let (number, ending) = (self.listing.directories.len(), self.ending);
        let directory = Directory {
            number: number as u32,
            path: self.shown(path),
            in_volume: path.into(),
            position,
            ending,
        };
        self.name_bytes += 2 * path.len() + size_of::<Directory>();
        self.listing.directory_numbers.insert(path.to_vec(), number);
        self.listing.directories.push(Arc::new(directory));
        Arc::clone(&self.listing.directories[number])
    }

    fn visit_relation(
        &mut self,
        entry: Entry,
        name: RelationName,
        parent: Position,
    ) -> Result<Option<FileInProgress<'a>>, Error> {
        if let Some(len) = entry.len.filter(|_| !name.incremental) {
            let mut guess = lock(&self.collector.guess);
            if len > MAX_RELATION_BYTES.max(2 * guess.sizes().segment_bytes()) {
                let message = format!("bad archive: an entry claims an absurd size of {len} bytes");
                return Err(Error::at(ErrorKind::BadBackup, &self.path, message));
            }
            guess.largest_file = guess.largest_file.max(len);
        }
        self.listing.has_database |= Place::BASE.contains(parent.place);
        let directory = self.directory(split_path(&entry.path).0, parent);
        if !self.selection.filter.takes(parent.place, name) {
            return Ok(None);
        }
        self.files = self.files.wrapping_add(1);
        let file = RelationFile { collector: self.collector, directory, name, entry: self.files };
        let mut path = self.shown(&entry.path);
        path.as_mut_os_string().push(self.ending);
        match entry.kind {
            Kind::File => {
                let len = self.present.insert(entry).len;
                let checks =
                    self.selection.checks.iter().filter_map(|it| it.begin(&file)).collect();
                return Ok(FileInProgress::begin(checks, self.collector, path, len));
            }
            Kind::Directory | Kind::Other => {
                let message = "it has a relation's name, but is not a regular file";
                self.collector.error(Error::at(ErrorKind::Layout, &path, message));
            }
            problem => self.report(problem),
        }
        self.collector
            .add_file(&file.directory, FileFacts::new(&file.directory, name, file.entry, None));
        Ok(None)
    }

    /// The facts of the volumes of one target, once they have been scanned.
    pub(crate) fn close_all(classifiers: Vec<Self>) -> Vec<Facts> {
        let common = Roots::common(classifiers.iter().map(|classifier| &classifier.roots));
        let close = |mut classifier: Self| {
            classifier.roots.fall_back_on(&common);
            std::mem::take(&mut classifier.deferred)
                .into_iter()
                .for_each(|it| classifier.visit_rootless(it));
            if !classifier.listing.is_whole {
                classifier.listing.unseen.extend(classifier.holds);
            }
            classifier.listing.roots = classifier.roots.into_list();
            classifier.collector.close(classifier.path, classifier.listing)
        };
        classifiers.into_iter().map(close).collect()
    }
}
