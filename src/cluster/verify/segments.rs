//! Gets the judge the segments of WAL that it asks for: from the archives, or else from directories.
//!
//! An archive's were parsed as it was read. A directory's are read some at a time, since it may hold far
//! more than is needed, and the end of a backup may be known only from the WAL itself.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::parts;
use super::run::Run;
use crate::cluster::check::wal::WalCheck;
use crate::cluster::error::Error;
use crate::cluster::facts::Facts;
use crate::cluster::format::names::split_ending;
use crate::cluster::format::wal::event::Interest;
use crate::cluster::format::wal::page::{SegmentName, timeline_of_history};
use crate::cluster::gathered::WalFile;
use crate::cluster::judge::deep::wal::Segments;
use crate::cluster::report::target::ClusterState;
use crate::cluster::storage::archive::ArchiveVolume;
use crate::cluster::storage::directory::DirectoryVolume;
use crate::cluster::storage::entry::Volume;

/// The most segments that are read before the judge has looked at any. Where the end is not known,
/// it begins with one, and doubles.
const MAX_BATCH: usize = 256;

pub(super) struct WalFiles<'a> {
    run: &'a Run<'a>,
    /// Where the target keeps its own, as it is shown.
    own_directory: PathBuf,
    archives: &'a [Facts],
    /// Whether the archives are files, and not a pipe.
    can_read_again: bool,
    /// Why the WAL may be missing from what was given, and yet exist.
    pub elsewhere: Option<&'static str>,
    /// Recovery of a backup asks the archive first, as a copy of `pg_wal` may be unfinished.
    prefers_wal_dir: bool,
    /// In the order in which they count.
    directories: Vec<PathBuf>,
    check: WalCheck,
    read_again: Vec<Facts>,
    /// The index of a directory, and what a compressor has added to the name.
    listed: BTreeMap<SegmentName, (usize, &'static str)>,
    /// The timelines whose history is in a directory.
    histories: BTreeSet<u32>,
    last: Option<SegmentName>,
    batch: Vec<WalFile>,
    batch_len: usize,
}

impl<'a> WalFiles<'a> {
    pub fn in_archives(
        run: &'a Run<'a>,
        own_directory: PathBuf,
        archives: &'a [Facts],
        can_read_again: bool,
        state: ClusterState,
    ) -> Self {
        Self {
            run,
            own_directory,
            archives,
            can_read_again,
            elsewhere: None,
            prefers_wal_dir: state == ClusterState::Backup,
            directories: run.options.wal_dir.iter().cloned().collect(),
            check: WalCheck::new(Interest::Nothing, 0),
            read_again: Vec::new(),
            listed: BTreeMap::new(),
            histories: BTreeSet::new(),
            last: None,
            batch: Vec::new(),
            batch_len: 1,
        }
    }

    pub fn in_directory(run: &'a Run<'a>, own_directory: PathBuf, state: ClusterState) -> Self {
        let mut files = Self::in_archives(run, own_directory.clone(), &[], true, state);
        let at = if files.prefers_wal_dir { files.directories.len() } else { 0 };
        files.directories.insert(at, own_directory);
        files
    }

    fn list(&mut self, first: SegmentName) {
        self.listed.clear();
        for (index, directory) in self.directories.iter().enumerate() {
            let listing = directory.read_dir().and_then(|mut entries| {
                entries.try_for_each(|entry| {
                    let entry = entry?;
                    // Anything else by a segment's name leaves the segment missing.
                    if entry.file_type().is_ok_and(|it| !it.is_file() && !it.is_symlink()) {
                        return Ok(());
                    }
                    let name = entry.file_name();
                    let (name, ending) = split_ending(name.as_bytes());
                    self.histories.extend(timeline_of_history(name));
                    if let Some(name) = SegmentName::parse(name).filter(|&name| name >= first) {
                        let place = self.listed.entry(name).or_insert((index, ending));
                        *place = (index, ending).min(*place);
                    }
                    Ok(())
                })
            });
            let error = listing.err().map(|cause| Error::io("list", directory, cause));
            // A target's own directory that is gone has lost its WAL. A link to nowhere may be a disk
            // that is not mounted.
            let is_lost = |error: &Error| {
                error.is_not_found() && *directory == self.own_directory && !directory.is_symlink()
            };
            if let Some(error) = error.filter(|error| !is_lost(error)) {
                self.run.builder.error(error);
                self.elsewhere = Some("a directory of it cannot be listed");
            }
        }
    }

    fn read_batch(&mut self, first: SegmentName) {
        let later = self.listed.range(first..).filter(|(name, _)| name.timeline == first.timeline);
        let wanted = later
            .take_while(|(name, _)| **name == first || Some(**name) <= self.last)
            .take(self.batch_len);
        let (mut plain, mut compressed) = (vec![Vec::new(); self.directories.len()], Vec::new());
        let mut names = Vec::new();
        for (&name, &(directory, ending)) in wanted {
            match ending {
                "" => plain[directory].push(name.to_string().into()),
                _ => compressed.push((
                    directory,
                    name.to_string(),
                    self.directories[directory].join(format!("{name}{ending}")),
                )),
            }
            names.push((name, self.directories[directory].join(format!("{name}{ending}"))));
        }
        let mut volumes: Vec<(&Path, Box<dyn Volume + '_>)> = Vec::new();
        for (directory, names) in
            self.directories.iter().zip(plain).filter(|(_, names)| !names.is_empty())
        {
            volumes.push((directory, Box::new(DirectoryVolume::of_names(directory, names))));
        }
        for (directory, name, path) in &compressed {
            volumes.push((
                &self.directories[*directory],
                Box::new(ArchiveVolume::of_compressed(&self.run.reader, path, name.as_bytes())),
            ));
        }
        let facts = self.run.scan_other_files(volumes, &[&self.check]);
        let mut read: BTreeMap<_, _> = facts
            .into_iter()
            .flat_map(|it| it.gathered.wal)
            .map(|it| (it.name, it.segment))
            .collect();
        let file =
            |(name, path)| WalFile { name, path, entry: 0, segment: read.remove(&name).flatten() };
        self.batch = names.into_iter().map(file).collect();
        self.batch_len = MAX_BATCH.min(2 * self.batch_len);
    }
}

impl Segments for WalFiles<'_> {
    fn begin(&mut self, interest: &Interest, start: u64, names: RangeInclusive<SegmentName>) {
        self.check = WalCheck::new(interest.clone(), start);
        if self.can_read_again && !matches!(interest, Interest::Nothing) {
            let with_wal = self.archives.iter().filter(|part| !part.gathered.wal.is_empty());
            self.read_again =
                parts::scan_aside(self.run, with_wal.map(|it| &*it.path), &self.check);
        }
        self.list(*names.start());
        self.batch_len = if names.end().position.0 == u32::MAX { 1 } else { MAX_BATCH };
        (self.last, self.batch) = (Some(*names.end()), Vec::new());
    }

    fn get(&mut self, position: (u32, u32), timelines: &RangeInclusive<u32>) -> Option<&WalFile> {
        let names = SegmentName { position, timeline: *timelines.start() }..=SegmentName {
            position,
            timeline: *timelines.end(),
        };
        let listed = self.listed.range(names.clone()).next_back().map(|(&name, _)| name);
        let archived = |parts: &[Facts]| {
            parts.iter().filter_map(|it| Some(it.gathered.wal_among(&names)?.name)).max()
        };
        let own = archived(self.archives);
        if let Some(name) = listed.filter(|_| listed > own || listed == own && self.prefers_wal_dir)
        {
            if !self.batch.iter().any(|it| it.name == name) {
                self.read_batch(name);
            }
            return self.batch.iter().find(|it| it.name == name);
        }
        let parts = if self.read_again.is_empty() { self.archives } else { &self.read_again };
        parts.iter().filter_map(|part| part.gathered.wal_among(&names)).max_by_key(|it| it.name)
    }

    fn has_history(&self, timeline: u32) -> bool {
        self.histories.contains(&timeline)
            || self.archives.iter().any(|it| it.gathered.histories.contains(&timeline))
    }

    fn directory(&self) -> Result<PathBuf, &'static str> {
        self.elsewhere.map_or_else(
            || Ok(self.run.options.wal_dir.as_ref().unwrap_or(&self.own_directory).clone()),
            Err,
        )
    }
}
