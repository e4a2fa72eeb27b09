//! What all checks together have learnt about one file, before it joins the facts of its volume.

use std::path::Path;
use std::sync::Arc;

use crate::cluster::contents::{CatalogFile, OtherContent, OtherFacts, PageSummary, WalFile};
use crate::cluster::error::{Error, ErrorKind};
use crate::cluster::facts::{Directory, FactCollector, FailingPage, Fault, FileFacts};
use crate::cluster::format::catalog::CatalogRows;
use crate::cluster::format::codec::codec_for_struct;
use crate::cluster::format::digest::Digest;
use crate::cluster::format::names::RelationName;
use crate::cluster::format::page_set::PageSet;
use crate::cluster::sys::lock;

/// Enough for a bit for each page of 64 TiB, or for twenty million relations.
pub(super) const MAX_BYTES: usize = 1 << 30;

#[derive(Default)]
pub(crate) struct FileRecord {
    pub pages: Option<PageCounts>,
    /// The first of the failing pages. A check reports them itself, as they occur.
    pub failing: Vec<FailingPage>,
    pub summary: Option<PageSummary>,
    pub page_set: Option<PageSet>,
    pub catalog: Option<CatalogRows>,
    pub digests: Vec<Digest>,
    /// The length and the content of a file that is not a relation's.
    pub other: Option<(Option<u64>, OtherContent)>,
    pub wal: Option<Box<WalFile>>,
    /// Whether a check has learnt more than this, so that the record cannot stand in for the file.
    pub is_partial: bool,
}

/// See [`FileFacts`].
#[derive(Clone, Copy)]
pub(crate) struct PageCounts {
    pub len: Option<u64>,
    pub pages: u32,
    pub new_pages: u32,
    pub failing_pages: u32,
    pub segment_pages_needed: u32,
}

codec_for_struct!(PageCounts { len, pages, new_pages, failing_pages, segment_pages_needed });
codec_for_struct!(FileRecord { pages, failing, summary, page_set, catalog, digests, other, wal; ..FileRecord::default() });

/// A file that is about to be read.
#[derive(Clone)]
pub(crate) struct RelationFile<'a> {
    pub collector: &'a FactCollector<'a>,
    pub directory: Arc<Directory>,
    pub name: RelationName,
    /// Its number in its volume.
    pub entry: u32,
    /// Otherwise a filter leaves it out, and it is offered only because it may be a catalog.
    pub is_selected: bool,
}

/// The file that a record is about.
pub(crate) enum Subject<'a> {
    Relation(RelationFile<'a>),
    Other { collector: &'a FactCollector<'a>, path: Box<[u8]>, entry: u32 },
}

impl<'a> Subject<'a> {
    pub(crate) fn collector(&self) -> &'a FactCollector<'a> {
        match self {
            Self::Relation(file) => file.collector,
            Self::Other { collector, .. } => collector,
        }
    }
}

impl FileRecord {
    /// For a record that stands in for the file.
    pub(crate) fn replay(self, subject: &Subject<'_>, path: &Path) {
        if let (Subject::Relation(file), Some(counts)) = (subject, self.pages) {
            if counts.pages > counts.new_pages.saturating_add(counts.failing_pages) {
                file.collector.note_valid_page();
            }
            for &page in &self.failing {
                file.collector.add_fault(&file.directory, file.name, file.entry, Fault::Page(page));
            }
        }
        self.add_to_facts(subject, path);
    }

    pub(crate) fn add_to_facts(self, subject: &Subject<'_>, path: &Path) {
        let collector = subject.collector();
        let (Subject::Relation(RelationFile { entry, .. }) | Subject::Other { entry, .. }) =
            *subject;
        let Self { summary, mut page_set, mut catalog, digests, other, wal, .. } = self;
        catalog.iter_mut().for_each(CatalogRows::shrink);
        let bytes = page_set.as_mut().map_or(0, PageSet::shrink)
            + catalog.as_ref().map_or(0, CatalogRows::bytes);

        let mut contents = lock(&collector.contents);
        contents.digests.extend(digests.into_iter().map(|digest| (entry, digest)));
        contents.wal.extend(wal.map(|it| WalFile { path: path.into(), entry, ..*it }));
        let RelationFile { directory, name, .. } = match subject {
            Subject::Relation(file) => file,
            Subject::Other { path, .. } => {
                let facts = |(len, content)| OtherFacts { path: path.clone(), entry, len, content };
                return contents.others.extend(other.map(facts));
            }
        };
        let fits = contents.bytes + bytes < MAX_BYTES;
        if fits {
            contents.bytes += bytes;
            contents.summaries.extend(summary.map(|it| PageSummary { entry, ..it }));
            contents.page_sets.extend(page_set.map(|it| (entry, it)));
            let file = |rows| CatalogFile { directory: directory.number, name: *name, entry, rows };
            contents.catalogs.extend(catalog.map(file));
        }
        drop(contents);
        if !fits {
            let message = "there are too many pages or relations to keep track of";
            collector.error(Error::at(ErrorKind::Unsupported, &directory.path_of(*name), message));
        }
        if let Some(counts) = self.pages {
            let mut facts = FileFacts::new(directory, *name, entry, counts.len);
            (facts.pages, facts.new_pages) = (counts.pages, counts.new_pages);
            facts.failing_pages = counts.failing_pages;
            facts.segment_pages_needed = counts.segment_pages_needed;
            collector.add_file(directory, facts);
        }
    }
}
