//! One pass of some checks over some volumes.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::verifier::Verifier;
use crate::checksum::Check;
use crate::cluster::facts::{FactCollector, Facts, FailureSink, FaultBudget};
use crate::cluster::filter::Filter;
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::guess::SizeGuess;
use crate::cluster::format::names::split_ending;
use crate::cluster::format::paths::{Level, Place, Position};
use crate::cluster::layout::interface::Part;
use crate::cluster::layout::parts::Parts;
use crate::cluster::scan::classifier::Classifier;
use crate::cluster::scan::driver::Driver;
use crate::cluster::scan::live::RecheckPolicy;
use crate::cluster::scan::selection::{Input, Selection, Top};
use crate::cluster::scan::total;
use crate::cluster::storage::archive;
use crate::cluster::storage::directory::DirectoryVolume;
use crate::cluster::storage::file_bytes::Reader;
use crate::cluster::storage::volume::path_under;

/// The failing pages whose details are kept until the end, unless the report is to list more.
const MAX_HELD_PAGES: usize = 1 << 20;

pub(crate) type Pipe<'a> = Box<dyn Read + Send + 'a>;

/// A volume that has not been opened.
pub(crate) enum Source<'a> {
    Directory(&'a Part, Position),
    /// Some files in a directory. If they may be compressed, the top has their ending.
    Files {
        directory: &'a Part,
        names: Vec<OsString>,
        top: Top,
        may_be_compressed: bool,
    },
    Tar(&'a Part),
    Pipe(Pipe<'a>, &'a Path),
}

impl<'a> Source<'a> {
    /// All volumes of a target.
    pub(crate) fn all_of(parts: &'a Parts) -> Vec<Self> {
        let mut sources = Vec::new();
        if let Some((directory, selected)) = &parts.directory {
            sources.extend(
                selected.files.is_empty().then_some(Self::Directory(directory, selected.position)),
            );
            let mut by_ending = BTreeMap::<_, Vec<OsString>>::new();
            for (name, is_compressed) in &selected.files {
                let (stem, ending) = split_ending(name.as_bytes());
                by_ending
                    .entry((*is_compressed, ending))
                    .or_default()
                    .push(OsStr::from_bytes(stem).into());
            }
            for ((may_be_compressed, ending), mut names) in by_ending {
                names.sort_unstable();
                names.dedup();
                let top = Top::At(selected.position, ending);
                sources.push(Self::Files { directory, names, top, may_be_compressed });
            }
        }
        for (part, oid) in &parts.tablespaces {
            let position = Position::new(Level::Versions, Place::in_tablespace(Some(*oid)));
            sources.push(Self::Directory(part, position));
        }
        sources.extend(parts.tars.iter().map(Self::Tar));
        sources
    }

    fn part(&self) -> Option<&'a Part> {
        match self {
            Self::Directory(part, _) | Self::Files { directory: part, .. } | Self::Tar(part) => {
                Some(part)
            }
            Self::Pipe(..) => None,
        }
    }

    pub(super) fn path(&self) -> &'a Path {
        match (self, self.part()) {
            (Self::Pipe(_, name), _) => name,
            (_, part) => &part.expect("only a pipe has none").path,
        }
    }

    fn open(self, reader: &'a Reader<'a>) -> Input<'a> {
        let (path, storage) = (self.path(), self.part().map(|part| &*part.storage));
        match self {
            Self::Directory(part, position) => Input {
                volume: Box::new(directory_volume(part, position)),
                storage,
                path,
                top: Top::At(position, ""),
            },
            Self::Files { directory, names, top, may_be_compressed } => {
                let mut volume = DirectoryVolume::of_names(&*directory.storage, path, names);
                if may_be_compressed {
                    volume = volume.decompressing(if let Top::At(_, ending) = top {
                        ending
                    } else {
                        ""
                    });
                }
                Input { volume: Box::new(volume), storage, path, top }
            }
            Self::Tar(part) => Input {
                volume: archive::tar(reader, &*part.storage, path),
                storage,
                path,
                top: Top::Unknown,
            },
            Self::Pipe(pipe, _) => Input {
                volume: archive::piped_tar(reader, pipe, path),
                storage,
                path,
                top: Top::Unknown,
            },
        }
    }
}

pub(crate) fn directory_volume(part: &Part, position: Position) -> DirectoryVolume<'_> {
    match position.level {
        Level::DataDirectory => DirectoryVolume::of_data_directory(&*part.storage, &part.path),
        _ => DirectoryVolume::new(&*part.storage, &part.path),
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    pub verifier: &'a Verifier<'a>,
    pub selection: Selection<'a>,
    pub sizes: SizeGuess,
    /// What the stream tests in each page.
    pub page_check: Check,
    pub sink: Option<&'a dyn FailureSink>,
    /// There if a server is running.
    pub recheck_policy: Option<&'a RecheckPolicy<'a>>,
    /// Whether errors are left in the facts, and not reported.
    pub is_quiet: bool,
}

impl<'a> Pass<'a> {
    pub(crate) fn new(verifier: &'a Verifier<'a>, selection: Selection<'a>) -> Self {
        let (sizes, page_check) = (verifier.given_sizes(), verifier.options.check);
        Self {
            verifier,
            selection,
            sizes,
            page_check,
            sink: None,
            recheck_policy: None,
            is_quiet: false,
        }
    }

    /// Reads the volumes side by side, and gives their facts in the same order.
    pub(crate) fn run(&self, sources: Vec<Source<'_>>) -> Vec<Facts> {
        let Verifier { builder, reader, jobs, .. } = self.verifier;
        let reader =
            &Reader { stream: reader.stream.verify(Some(self.page_check)), ..reader.clone() };
        let budget = FaultBudget::new(MAX_HELD_PAGES.max(builder.cap));
        let new_collector = |_| {
            let mut collector = FactCollector::new(builder, self.sizes, &budget);
            (collector.sink, collector.is_quiet) = (self.sink, self.is_quiet);
            collector
        };
        let collectors = Vec::from_iter((0..sources.len()).map(new_collector));
        let mut classifiers: Vec<_> = (sources.into_iter().zip(&collectors))
            .map(|(source, collector)| {
                Classifier::new(source.open(reader), collector, self.selection)
            })
            .collect();
        Driver { reader, builder, jobs: *jobs, recheck_policy: self.recheck_policy }
            .scan(&mut classifiers);
        Classifier::close_all(classifiers)
    }
}

/// The bytes that the first pass over a target will count as progress.
pub(crate) fn total_bytes(parts: &Parts, filter: &Filter) -> u64 {
    let control =
        parts.data_dir().and_then(|(part, dir)| ControlFile::read_from(&*part.storage, dir).ok());
    let catalog = control.as_ref().map(ControlFile::catalog_version);
    let of_source = |source: Source<'_>| match source {
        Source::Directory(part, position) => {
            let files =
                total::relation_files(directory_volume(part, position), position, filter, catalog);
            files.map(|file| part.storage.len_of(&path_under(&part.path, &file))).sum()
        }
        Source::Tar(part) => part.storage.len_of(&part.path),
        Source::Files { .. } | Source::Pipe(..) => 0,
    };
    let named = parts.directory.iter().flat_map(|(part, selected)| {
        selected.files.iter().map(|(name, _)| part.storage.len_of(&part.path.join(name)))
    });
    Source::all_of(parts).into_iter().map(of_source).chain(named).fold(0, u64::saturating_add)
}
