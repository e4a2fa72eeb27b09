//! Sorts the entries of a volume: relation files go on to the checks, and the rest become facts.

use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::file::{FileInProgress, Tee};
use super::memory::{Memory, Plan};
use super::metadata;
use super::roots::{Root, Roots};
use super::selection::{Input, Selection, Top};
use crate::cluster::check::contract::FileCheck;
use crate::cluster::check::record::{RelationFile, Subject};
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::facts::{
    Directory, FactCollector, Facts, FileFacts, Listing, Tablespace, Unknown,
};
use crate::cluster::format::names::{self, RelationName, split_path};
use crate::cluster::format::paths::{self, Level, Metadata, Place, Position, Reached, Role};
use crate::cluster::storage::location::Location;
use crate::cluster::storage::volume::{self, Entry, Kind, Volume};
use crate::cluster::sys::lock;

/// Unless the segment size is known to be larger, a larger member of an archive is refused unread.
const MAX_RELATION_BYTES: u64 = 64 << 30;
/// A small archive can unpack to any number of names, so these bound the memory that one takes.
const MAX_ARCHIVE_FILES: u32 = 1 << 24;
const MAX_ARCHIVE_NAME_BYTES: usize = 64 << 20;
const MAX_DEFERRED: usize = 4096;

pub(crate) struct Classifier<'a> {
    volume: Box<dyn Volume<'a> + 'a>,
    memory: Memory<'a>,
    prefetch_count: usize,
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
    last_directory: Vec<u8>,
    files: u32,
    name_bytes: usize,
}

impl<'a> Classifier<'a> {
    pub(crate) fn new(
        Input { mut volume, storage, path, top }: Input<'a>,
        collector: &'a FactCollector<'a>,
        selection: Selection<'a>,
    ) -> Self {
        let stem = names::archive_stem(path.as_os_str().as_bytes());
        let (roots, holds, ending) = match top {
            Top::At(position, ending) => (Roots::fixed(position), Some(position.place), ending),
            Top::OtherFiles => (Roots::fixed(Position::DATA_DIRECTORY), None, ""),
            Top::Unknown => {
                let holds = (stem != b"pg_wal")
                    .then(|| Place::in_tablespace(names::archive_tablespace(stem)));
                (Roots::unknown(names::archive_tablespace(stem)), holds, "")
            }
        };
        let memory = match (storage, selection.signature) {
            (Some(storage), Some(signature)) => {
                Memory::new((storage, path), &mut volume, collector, signature)
            }
            _ => Memory::None,
        };
        let was_recalled = matches!(memory, Memory::Replaying(..));
        let mut classifier = Self {
            volume,
            memory,
            prefetch_count: storage.map_or(0, |storage| storage.prefetch_count()),
            has_only_others: matches!(top, Top::OtherFiles),
            path: path.to_owned(),
            collector,
            selection,
            roots,
            holds,
            ending,
            listing: Listing { was_recalled, ..Listing::default() },
            deferred: Vec::new(),
            present: None,
            last_directory: Vec::new(),
            files: 0,
            name_bytes: 0,
        };
        if let Top::At(position, _) = top {
            classifier.note_directory(b"", position, &Kind::Directory);
        }
        classifier
    }

    /// See [`Volume::content`].
    pub(super) fn content(&mut self) -> Option<&mut (dyn Read + Send)> {
        self.volume.content()
    }

    pub(super) fn volume(&mut self) -> &mut dyn Volume<'a> {
        &mut *self.volume
    }

    pub(super) fn prefetch_count(&self) -> usize {
        self.prefetch_count
    }

    /// See [`Volume::locate`].
    pub(super) fn locate(&mut self) -> Option<Location<'a>> {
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
                    self.collector.error(error);
                    break;
                }
            }
        }
        None
    }

    fn step(&mut self) -> Result<Option<FileInProgress<'a>>, Error> {
        let Some(entry) = self.memory.next_entry(&mut *self.volume)? else {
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
            self.report(entry.kind.clone());
            return Ok(self.begin_other(&entry));
        }
        if self.selection.takes_others {
            self.note_server_directory(&entry);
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

    /// An archive need not have entries for its directories, so a file stands for its own.
    fn note_server_directory(&mut self, entry: &Entry) {
        let directory = match entry.kind {
            Kind::File => split_path(&entry.path).0,
            Kind::Broken(ref error) if error.is_not_found() => return,
            Kind::Gone(_) => return,
            _ => &entry.path[..],
        };
        if matches!(entry.kind, Kind::Other | Kind::Dangling(_) | Kind::Broken(_)) {
            self.listing.links.insert(directory.into());
        }
        if self.last_directory != directory {
            self.last_directory = directory.into();
            if self.listing.server_directories.insert(directory.into()) {
                self.name_bytes += directory.len() + size_of::<Entry>();
            }
        }
    }

    /// Enters a directory that holds no relations, if a server or a manifest needs what is in it.
    fn visit_other(&mut self, entry: &Entry) {
        let Selection { takes_others, manifest, storage_verifies, .. } = self.selection;
        let top = entry.path.split(|&byte| byte == b'/').next().unwrap_or_default();
        let is_needed = paths::is_needed_at_start(top);
        // The WAL is listed separately, and a link that is not expected may lead in a circle.
        let is_wanted = top != b"pg_wal" && (is_needed || manifest.is_some());
        if !takes_others || !(is_wanted || storage_verifies) {
            return;
        }
        let is_expected = || {
            is_needed && entry.path.iter().filter(|&&byte| byte == b'/').count() < 2
                || manifest.is_some_and(|it| it.lists_other_in(&entry.path))
        };
        let problem = match &entry.kind {
            Kind::LinkedDirectory if !is_expected() => return,
            Kind::Directory | Kind::LinkedDirectory => match self.volume.enter(entry) {
                Ok(()) => return,
                Err(error) if error.is_not_found() => Kind::Gone(error),
                Err(error) => Kind::Broken(error),
            },
            Kind::File | Kind::Other => return,
            problem => problem.clone(),
        };
        self.listing.has_unlisted_directory = true;
        self.report(problem);
    }

    /// For the entry that the volume is at.
    fn begin_other(&mut self, entry: &Entry) -> Option<FileInProgress<'a>> {
        self.offer_other(entry, true)
    }

    fn offer_other(&mut self, entry: &Entry, may_recall: bool) -> Option<FileInProgress<'a>> {
        if !self.selection.takes_others || !matches!(entry.kind, Kind::File) {
            return None;
        }
        self.files = self.files.wrapping_add(1);
        self.name_bytes += entry.path.len() + size_of::<Entry>();
        let shown = self.shown(&entry.path);
        let checks = self
            .selection
            .checks
            .iter()
            .filter_map(|check| check.begin_other(&entry.path))
            .collect();
        self.present = Some(entry.clone());
        let subject = Subject::Other {
            collector: self.collector,
            path: entry.path[..].into(),
            entry: self.files,
        };
        self.begin(checks, subject, (shown, entry.len), may_recall)
    }

    /// `None` if no check wants the file, or if an archive's summary stands in for it.
    fn begin(
        &mut self,
        checks: Vec<Box<dyn FileCheck + 'a>>,
        subject: Subject<'a>,
        (path, len): (PathBuf, Option<u64>),
        may_recall: bool,
    ) -> Option<FileInProgress<'a>> {
        let is_live_relation = self.selection.is_live && matches!(subject, Subject::Relation(_));
        let may_recall = may_recall && !checks.is_empty();
        let recorder = match may_recall.then(|| self.memory.plan()) {
            Some(Plan::Read(recorder)) => recorder,
            Some(Plan::Recall(record)) => {
                record.replay(&subject, &path);
                return None;
            }
            None => None,
        };
        let mut file = FileInProgress::begin(checks, subject, path, len)?;
        file.plan = recorder.map_or_else(OnceLock::new, |it| Plan::Read(Some(it)).into());
        file.inquiry = self.memory.inquiry(is_live_relation).filter(|_| may_recall);
        file.is_vouched_for = self.selection.storage_verifies;
        Some(file)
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
        volume::path_under(&self.path, path)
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
                return self.visit_metadata(&entry, kind);
            }
            Role::Directory(position) => {
                self.visit_directory(&entry, position);
                return Ok(self.begin_other(&entry));
            }
            Role::NoPages => {}
            // A directory has had an entry of its own.
            _ if is_inside && self.volume.content().is_none() => {}
            Role::Unknown(reason) => self.skip(reached, reason, parent),
            Role::Relation(_) | Role::Metadata(_) => {
                self.skip(reached, paths::NOT_A_RELATION, parent);
            }
        }
        if self.content().is_none() {
            self.visit_other(&entry);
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

    /// Those of a directory have been parsed beforehand, so they only go on to the checks.
    fn visit_metadata(
        &mut self,
        entry: &Entry,
        kind: Metadata,
    ) -> Result<Option<FileInProgress<'a>>, Error> {
        let path = self.shown(&entry.path);
        let file = self.offer_other(entry, false);
        let Some(content) = self.volume.content() else { return Ok(file) };
        let copy = matches!(self.memory, Memory::Recording(..)).then(Vec::new);
        let mut content = Tee { content, file, offset: 0, copy };
        let files = &mut self.listing.metadata;
        if kind == Metadata::Control && files.control.as_ref().is_some_and(|it| it.path != path) {
            let message = "the archive holds more than one cluster; check each by itself";
            self.collector.error(Error::at(ErrorKind::Unsupported, &path, message));
        }
        let readable = match entry.kind {
            Kind::File => Ok(&mut content as _),
            _ => Err(Error::at(ErrorKind::Layout, &path, "it is not a regular file")),
        };
        metadata::read(files, kind, path, readable, self.collector.builder.is_deep);
        content.finish().into_iter().for_each(|bytes| self.memory.keep_content(bytes));
        // A failure of the archive itself is not the file's, and ends the listing.
        if let Some(Err(cause)) = self.volume.content().map(|content| content.read(&mut [])) {
            files.forget(&volume::path_under(&self.path, &entry.path));
            return Err(Error::io("read", &self.path, cause));
        }
        self.listing.has_data_directory |= matches!(kind, Metadata::Control | Metadata::Label);
        if let Some(Ok(control)) = files.control.as_ref().map(|it| &it.content) {
            lock(&self.collector.guess).confirm(control.sizes());
        }
        Ok(None)
    }

    fn note_directory(&mut self, path: &[u8], position: Position, kind: &Kind) {
        match (position.level, position.place.tablespace, position.catalog) {
            (Level::Versions, Some(oid), _) => {
                self.name_bytes += path.len() + size_of::<Tablespace>();
                let dangling = if let Kind::Dangling(it) = kind { Some(it.clone()) } else { None };
                let is_link = matches!(kind, Kind::Other);
                let tablespace = Tablespace { oid, path: self.shown(path), is_link, dangling };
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
        let Selection { filter, catalog, takes_others, separate_tablespaces, .. } = self.selection;
        if !matches!(entry.kind, Kind::Gone(_)) {
            self.note_directory(&entry.path, position, &entry.kind);
        }
        let is_separate = |oid| separate_tablespaces.contains(&oid);
        if position.level == Level::Versions && position.place.tablespace.is_some_and(is_separate) {
            return;
        }
        // `global` tells which databases there are.
        let is_needed = takes_others && position.place == Place::GLOBAL;
        if position.level == Level::Relations && !filter.takes_place(position.place) && !is_needed {
            self.listing.has_database |= Place::BASE.contains(position.place);
            return;
        }
        if catalog.zip(position.catalog).is_some_and(|(ours, theirs)| ours != theirs) {
            return;
        }
        let is_archive = self.content().is_some();
        let error = |kind, message| Error::at(kind, &self.shown(&entry.path), message);
        let problem = match &entry.kind {
            Kind::Directory | Kind::LinkedDirectory => match self.volume.enter(entry) {
                Ok(()) => return,
                Err(error) if error.is_not_found() => Kind::Gone(error),
                Err(error) => Kind::Broken(error),
            },
            // The judge tells what a missing tablespace means.
            Kind::Dangling(_) if position.level == Level::Versions => return,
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
            Kind::Gone(error) | Kind::Broken(error) | Kind::Dangling(error) => {
                self.collector.error(error)
            }
            Kind::File | Kind::Directory | Kind::LinkedDirectory | Kind::Other => {}
        }
    }

    fn directory(&mut self, path: &[u8], position: Position) -> Arc<Directory> {
        if let Some(&number) = self.listing.directory_numbers.get(path) {
            return Arc::clone(&self.listing.directories[number]);
        }
        // An archive need not have entries for its directories.
        let version = Place::in_tablespace(position.place.tablespace);
        let version = Position { level: Level::Databases, place: version, ..position };
        self.note_directory(split_path(path).0, version, &Kind::Directory);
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
                let message = format!("an entry claims an absurd size of {len} bytes");
                return Err(Error::at(ErrorKind::Unsupported, &self.path, message));
            }
            guess.largest_file = guess.largest_file.max(len);
        }
        self.listing.has_database |= Place::BASE.contains(parent.place);
        let directory = self.directory(split_path(&entry.path).0, parent);
        let is_selected = self.selection.filter.takes(parent.place, name);
        let may_be_catalog = || (self.selection.may_be_catalog)(parent.place, name);
        if !(is_selected || matches!(entry.kind, Kind::File) && may_be_catalog()) {
            return Ok(None);
        }
        self.files = self.files.wrapping_add(1);
        let file = RelationFile {
            collector: self.collector,
            directory,
            name,
            entry: self.files,
            is_selected,
        };
        let mut path = self.shown(&entry.path);
        path.as_mut_os_string().push(self.ending);
        match entry.kind {
            Kind::File => {
                let len = self.present.insert(entry).len;
                let checks =
                    self.selection.checks.iter().filter_map(|it| it.begin(&file)).collect();
                return Ok(self.begin(checks, Subject::Relation(file), (path, len), true));
            }
            Kind::Directory | Kind::LinkedDirectory | Kind::Other => {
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
