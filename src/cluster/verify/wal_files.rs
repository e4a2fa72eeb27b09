//! Finds a target's segments of WAL, and reads those that a walk asks for.
//!
//! The segments in an archive were parsed as it was read. Those in a directory are read a few at a
//! time, since it may hold far more than is needed.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::archives::stems_beside;
use super::pass::{Pass, Source};
use super::verifier::Verifier;
use crate::cluster::check::contract::Check;
use crate::cluster::check::wal::WalCheck;
use crate::cluster::contents::WalFile;
use crate::cluster::error::{Context, Error, ErrorKind};
use crate::cluster::facts::Facts;
use crate::cluster::filter::Filter;
use crate::cluster::format::names::split_ending;
use crate::cluster::format::timeline::History;
use crate::cluster::format::wal::event::Interest;
use crate::cluster::format::wal::page::{SegmentName, timeline_of_history};
use crate::cluster::judge::recovery::{Recovery, RecoveryKind};
use crate::cluster::judge::server_files::ServerFiles;
use crate::cluster::judge::wal_walk::{WalListing, WalWalk};
use crate::cluster::layout::interface::Part;
use crate::cluster::layout::parts::Parts;
use crate::cluster::scan::selection::{Selection, Signature, Top};
use crate::cluster::storage::decoding;
use crate::cluster::storage::interface::{DirectoryEntry, FileKind};
use crate::cluster::storage::local::LocalStorage;
use crate::cluster::storage::volume::path_under;

/// The most segments that are read before the walk has looked at any of them.
const MAX_BATCH: usize = 256;
/// Barman keeps segments one level down, and pgBackRest two.
const MAX_ARCHIVE_DEPTH: usize = 2;
/// Those of `pg_wal` have files whose names begin as a segment's does.
const OTHER_DIRECTORIES: [&str; 3] = ["archive_status", "summaries", "lost+found"];
const MAX_HISTORY_BYTES: u64 = 1 << 20;

pub(super) struct WalFiles<'a> {
    verifier: &'a Verifier<'a>,
    volumes: &'a [Facts],
    pub recovery: &'a Recovery,
    pub listing: WalListing,
    /// The target's own `pg_wal` if that is a directory, and the WAL archive.
    directories: Vec<WalDirectory>,
    /// The best file for each segment that is not taken from one of the volumes.
    found: BTreeMap<SegmentName, Found>,
    /// The history files that are proved to be corrupt, and how. To the server they are missing.
    pub corrupt_histories: BTreeMap<u32, (PathBuf, String)>,
    /// The first segment of each backup that has a backup history file.
    pub backups: Vec<SegmentName>,
}

struct WalDirectory {
    part: Part,
    is_archive: bool,
}

/// The least of these is the best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Found {
    /// Otherwise it is partial, encrypted or in some other form that is not read.
    is_unknown_form: bool,
    /// Whether it is partial or still being copied, so that a server would never get it.
    is_unfinished: bool,
    is_second_choice: bool,
    directory: usize,
    /// In that directory.
    path: OsString,
}

/// What a file name in a directory of WAL stands for.
enum Name {
    Segment { name: SegmentName, is_unknown_form: bool, is_unfinished: bool },
    History(u32),
    BackupHistory(SegmentName),
    Other,
}

impl Name {
    /// A server reads only plain names. In an archive, a checksum and a compressor's ending may follow.
    fn of(file_name: &[u8], is_archive: bool) -> Self {
        let stem = split_ending(file_name).0;
        if let Some(timeline) = timeline_of_history(if is_archive { stem } else { file_name }) {
            return Self::History(timeline);
        }
        let Some((name, rest)) = stem.split_at_checked(24) else { return Self::Other };
        let is_checksum =
            rest.strip_prefix(b"-").is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit));
        let is_known =
            if is_archive { rest.is_empty() || is_checksum } else { file_name.len() == 24 };
        let has = |part: &[u8]| rest.windows(part.len()).any(|it| it == part);
        match SegmentName::parse(name) {
            Some(name) if has(b".backup") => Self::BackupHistory(name),
            Some(_) if !is_archive && rest == b".partial" => Self::Other,
            Some(name) => {
                let is_unfinished = has(b".partial") || has(b".tmp");
                Self::Segment { name, is_unknown_form: !is_known, is_unfinished }
            }
            None => Self::Other,
        }
    }
}

impl<'a> WalFiles<'a> {
    pub fn has_archive(verifier: &Verifier<'_>, parts: &Parts) -> bool {
        parts.wal_archive.is_some() || verifier.options.wal_dir.is_some()
    }

    pub fn list(
        verifier: &'a Verifier<'a>,
        parts: &Parts,
        volumes: &'a [Facts],
        files: &ServerFiles<'_>,
        recovery: &'a Recovery,
        target: &Path,
    ) -> Self {
        let own =
            parts.whole_directory().map(|it| Part { path: it.path.join("pg_wal"), ..it.clone() });
        let given = |path| Part::wal_archive(Arc::new(LocalStorage::default()), path);
        let archive = parts.wal_archive.clone().or(verifier.options.wal_dir.as_ref().map(given));
        let in_tar =
            volumes.iter().find(|it| it.is_wal_archive()).map(|it| it.path.clone()).or_else(|| {
                volumes.iter().find_map(|it| {
                    Some(path_under(&it.path, it.listing.control_root.as_ref()?).join("pg_wal"))
                })
            });
        let directory = archive.as_ref().or(own.as_ref()).map(|part| part.path.clone()).or(in_tar);
        let listing = WalListing {
            directory: directory.unwrap_or_else(|| target.join("pg_wal")),
            has_archive: archive.is_some(),
            ..WalListing::default()
        };
        let directories = own.map(|part| WalDirectory { part, is_archive: false }).into_iter();
        let directories = directories
            .chain(archive.map(|part| WalDirectory { part, is_archive: true }))
            .collect();
        let mut wal = Self { volumes, ..Self::new(verifier, recovery, listing, directories) };
        wal.list_volumes(parts, files);
        (0..wal.directories.len()).for_each(|index| wal.list_directory(index));
        wal.listing.segments.extend(wal.found.keys());
        for (path, detail) in
            wal.corrupt_histories.values().filter(|_| !verifier.options.any_timeline)
        {
            verifier.builder.error(Error::at(ErrorKind::BadBackup, path, detail).proving_damage());
        }
        wal
    }

    /// The complete segments of an archive, and whether all of it could be listed.
    pub fn of_archive(
        verifier: &'a Verifier<'a>,
        archive: &Part,
        recovery: &'a Recovery,
    ) -> (Self, Result<(), Error>) {
        let listing = WalListing { directory: archive.path.clone(), ..WalListing::default() };
        let directories = vec![WalDirectory { part: archive.clone(), is_archive: true }];
        let mut wal = Self::new(verifier, recovery, listing, directories);
        let listed = wal.search(0, Path::new(""), &mut false);
        wal.found.retain(|_, found| !found.is_unfinished);
        wal.listing.segments.extend(wal.found.keys());
        (wal, listed)
    }

    fn new(
        verifier: &'a Verifier<'a>,
        recovery: &'a Recovery,
        listing: WalListing,
        directories: Vec<WalDirectory>,
    ) -> Self {
        let (volumes, found, corrupt_histories, backups) = Default::default();
        Self {
            verifier,
            volumes,
            recovery,
            listing,
            directories,
            found,
            corrupt_histories,
            backups,
        }
    }

    /// For a segment that was found in a directory.
    pub fn path_of(&self, name: SegmentName) -> PathBuf {
        let found = &self.found[&name];
        self.directories[found.directory].part.path.join(&found.path)
    }

    fn list_volumes(&mut self, parts: &Parts, files: &ServerFiles<'_>) {
        let listing = &mut self.listing;
        listing
            .segments
            .extend(self.volumes.iter().flat_map(|it| &it.contents.wal).map(|it| it.name));
        listing.last_own = listing.segments.last().copied();
        for (path, file) in files.under("pg_wal") {
            if let Some((timeline, text)) = timeline_of_history(path).zip(file.bytes()) {
                let path = path_under(&file.volume.path, &file.facts.path);
                listing.histories.insert(timeline, (path, text.into()));
            }
            listing
                .completed
                .extend(path.strip_prefix(b"archive_status/").and_then(completed_segment));
        }
        listing.has_own_wal = !listing.segments.is_empty()
            || !listing.completed.is_empty()
            || self.volumes.iter().any(Facts::is_wal_archive);
        let has_none = !listing.has_archive && listing.segments.is_empty();
        listing.elsewhere = match () {
            () if self.volumes.iter().any(|it| !it.listing.is_whole) => {
                Some("an archive could not be read to its end")
            }
            () if files.links().any(|it| it.starts_with(b"pg_wal/")) => {
                Some("pg_wal holds links, whose targets are not in the archive")
            }
            () if !has_none || parts.directory.is_some() => None,
            () if files.is_behind_link("pg_wal") => {
                Some("pg_wal is a link, so its files are not in the archive")
            }
            () if stems_beside(parts, self.volumes).any(|it| it == b"pg_wal") => {
                Some("pg_wal.tar was not among the paths")
            }
            () if parts.tars.is_empty() && !listing.has_own_wal => {
                Some("none came through the pipe")
            }
            () => None,
        };
    }

    fn list_directory(&mut self, index: usize) {
        let WalDirectory { part, is_archive } = &self.directories[index];
        let (part, is_archive) = (part.clone(), *is_archive);
        let mut has_segments = false;
        let listed = self.search(index, Path::new(""), &mut has_segments);
        // A target's own directory that is gone has lost its WAL. A link to nowhere may be a disk
        // that is not mounted.
        let is_lost =
            |error: &Error| error.is_not_found() && !is_archive && !part.storage.exists(&part.path);
        if let Some(error) = listed.err().filter(|error| !is_lost(error)) {
            self.verifier.builder.error(error);
            self.listing.elsewhere = Some("a directory of it cannot be listed");
        } else if is_archive && !has_segments {
            self.listing.elsewhere = Some("no segment was recognized in the WAL archive");
        }
        if !is_archive {
            let status = part.storage.paths_in(&part.path.join("archive_status"));
            self.listing
                .completed
                .extend(status.filter_map(|it| completed_segment(it.file_name()?.as_bytes())));
            self.listing.has_own_wal |= has_segments || !self.listing.completed.is_empty();
        }
    }

    fn search(&mut self, index: usize, inner: &Path, has_segments: &mut bool) -> Result<(), Error> {
        let WalDirectory { part, is_archive } = &self.directories[index];
        let (storage, is_archive) = (Arc::clone(&part.storage), *is_archive);
        let directory = path_under(&part.path, inner.as_os_str().as_bytes());
        let first = self.recovery.segment_at(self.recovery.start, 0);
        // Archive recovery asks the archive first, as the copy in `pg_wal` may be unfinished.
        let prefers_archive =
            matches!(self.recovery.kind, RecoveryKind::Backup | RecoveryKind::Standby);
        let is_second_choice = is_archive != prefers_archive;
        for entry in storage.list(&directory).cannot("list", &directory)? {
            let DirectoryEntry { name: file_name, kind } = entry.cannot("list", &directory)?;
            let kind = if kind == FileKind::Link {
                storage.kind_of(&directory.join(&file_name))
            } else {
                Some(kind)
            };
            match (kind, Name::of(file_name.as_bytes(), is_archive)) {
                (Some(FileKind::Directory), _)
                    if is_archive && inner.iter().count() < MAX_ARCHIVE_DEPTH =>
                {
                    // Such a directory is named by the first 16 digits of its segments.
                    let last = SegmentName::parse(&[file_name.as_bytes(), b"FFFFFFFF"].concat());
                    match last {
                        Some(last) if last < first => *has_segments = true,
                        _ if OTHER_DIRECTORIES.iter().any(|it| file_name == *it) => {}
                        _ => self.search(index, &inner.join(file_name), has_segments)?,
                    }
                }
                (
                    Some(FileKind::File) | None,
                    Name::Segment { name, is_unknown_form, is_unfinished },
                ) => {
                    *has_segments = true;
                    self.listing.last_own =
                        self.listing.last_own.max(Some(name).filter(|_| !is_archive));
                    let is_in_volume = self.listing.segments.contains(&name);
                    if name >= first && !(is_in_volume && (is_second_choice || is_unknown_form)) {
                        let found = Found {
                            is_unknown_form,
                            is_unfinished,
                            is_second_choice,
                            directory: index,
                            path: inner.join(file_name).into(),
                        };
                        if self.found.get(&name).is_none_or(|earlier| found < *earlier) {
                            self.found.insert(name, found);
                        }
                    }
                }
                // The server asks the archive for a history first, and that is listed last.
                (Some(FileKind::File), Name::History(timeline)) => {
                    let path = directory.join(file_name);
                    let stored = storage.read_start(&path, MAX_HISTORY_BYTES).cannot("read", &path);
                    match stored
                        .and_then(|it| decompress(&it).map_err(|it| decoding::error(&path, it)))
                    {
                        Ok(text) => drop(self.listing.histories.insert(timeline, (path, text))),
                        Err(error) if error.proves_damage() => {
                            self.corrupt_histories.insert(timeline, (path, error.message().into()));
                        }
                        Err(error) => return Err(error),
                    }
                }
                (_, Name::BackupHistory(name)) => self.backups.push(name),
                _ => {}
            }
        }
        Ok(())
    }

    /// Follows the WAL along a history, as far as recovery needs it.
    pub fn walk<'w>(
        &'w self,
        history: History,
        interest: &'w Interest,
        newest_page: u64,
    ) -> WalWalk<'w> {
        let mut walk = WalWalk::new(self.recovery, &self.listing, history, interest, newest_page);
        let check = WalCheck::new(interest.clone(), self.recovery.start).taking_all();
        let is_second_pass = !matches!(interest, Interest::Nothing);
        let signature = Signature { checks: &check.signature(), is_second_pass };
        // Where the end is not known, the batches begin with one segment and double.
        let (mut batch, mut guesses) = (Vec::<WalFile>::new(), 0);
        while let Some(name) =
            walk.next_segment().filter(|_| !self.verifier.builder.meter.is_stopped())
        {
            if self.found.contains_key(&name) && batch.iter().all(|file| file.name != name) {
                let names = [name].into_iter().chain(walk.upcoming(guesses)).take(MAX_BATCH);
                batch = self.read(names, &check, Some(signature));
                guesses = MAX_BATCH.min(2 * guesses + 1);
            }
            let in_volume = || {
                self.volumes.iter().find_map(|it| it.passes().find_map(|pass| pass.wal_file(name)))
            };
            match batch.iter().find(|file| file.name == name).or_else(in_volume) {
                Some(file) => walk.take(file),
                None => break,
            }
        }
        walk
    }

    pub fn read(
        &self,
        names: impl Iterator<Item = SegmentName>,
        check: &dyn Check,
        signature: Option<Signature<'_>>,
    ) -> Vec<WalFile> {
        let wanted = Vec::from_iter(names.filter_map(|name| Some((name, self.found.get(&name)?))));
        let sources = self.directories.iter().enumerate().map(
            |(index, WalDirectory { part, is_archive })| {
                let here = wanted
                    .iter()
                    .filter(|(_, found)| found.directory == index && !found.is_unknown_form);
                let names = here.map(|(_, found)| found.path.clone()).collect();
                Source::Files {
                    directory: part,
                    names,
                    top: Top::OtherFiles,
                    may_be_compressed: *is_archive,
                }
            },
        );
        let (checks, all) = ([check], Filter::default());
        let selection =
            Selection { takes_others: true, signature, ..Selection::new(&checks, &all) };
        // A segment that was read ahead may not be needed, and then its errors do not matter.
        let volumes =
            Pass { is_quiet: true, ..Pass::new(self.verifier, selection) }.run(sources.collect());
        let (mut segments, mut errors) = (BTreeMap::new(), Vec::new());
        for volume in volumes {
            segments.extend(
                volume.contents.wal.into_iter().filter_map(|it| Some((it.name, it.segment.ok()?))),
            );
            errors.extend(volume.unreported);
        }
        let file = |(name, found): (SegmentName, &Found)| {
            let (path, is_archive) =
                (self.path_of(name), self.directories[found.directory].is_archive);
            let unknown = || {
                Error::at(
                    ErrorKind::Unsupported,
                    &path,
                    "this segment of WAL is needed, but is in a form that is not read",
                )
            };
            let error = errors.iter().find(|error| error.path() == Some(&path)).cloned();
            let segment = match (segments.remove(&name), error) {
                (_, Some(error)) => Err(Some(error)),
                (Some(it), _) if !(is_archive && it.is_of_other_format(self.recovery.identity)) => {
                    Ok(it)
                }
                _ => Err(Some(unknown())),
            };
            WalFile { name, path, entry: 0, segment }
        };
        wanted.into_iter().map(file).collect()
    }
}

/// From a name in `archive_status`.
fn completed_segment(name: &[u8]) -> Option<SegmentName> {
    SegmentName::parse(name.strip_suffix(b".done").or(name.strip_suffix(b".ready"))?)
}

fn decompress(stored: &[u8]) -> std::io::Result<Vec<u8>> {
    use std::io::Read;
    let mut text = Vec::new();
    decoding::decompressed(stored)?.take(MAX_HISTORY_BYTES).read_to_end(&mut text).map(|_| text)
}
