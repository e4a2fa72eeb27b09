//! Looks for rows that refer to transactions or multixacts whose entries are missing.
//!
//! A gap in `pg_xact` alone proves nothing, because `pg_resetwal` can skip any range of numbers. A
//! row that holds one of them proves that the entry once existed.

use std::sync::OnceLock;

use super::contract::{Check, Extent, FileCheck, Needs};
use super::record::RelationFile;
use crate::cluster::error::Error;
use crate::cluster::format::heap;
use crate::cluster::format::names::{Fork, RelationName};
use crate::cluster::format::sizes::Sizes;
use crate::cluster::format::slru::Gap;

pub(crate) struct ReferenceCheck {
    sizes: Sizes,
    /// Each with a number in it that some row holds.
    gaps: Vec<(Gap, OnceLock<u32>)>,
}

impl ReferenceCheck {
    pub(crate) fn new(sizes: Sizes, gaps: &[Gap]) -> Self {
        Self { sizes, gaps: gaps.iter().map(|&gap| (gap, OnceLock::new())).collect() }
    }

    /// The gaps that a row refers to.
    pub(crate) fn into_found(self) -> Vec<Gap> {
        let found = |(gap, number): (Gap, OnceLock<u32>)| number.get().map(|_| gap);
        self.gaps.into_iter().filter_map(found).collect()
    }
}

impl Check for ReferenceCheck {
    fn begin<'a>(&'a self, file: &RelationFile<'a>) -> Option<Box<dyn FileCheck + 'a>> {
        let name = file.name;
        let is_wanted = name.fork == Fork::Main && !name.incremental && !name.is_temporary();
        (is_wanted && file.is_selected && !self.gaps.is_empty())
            .then(|| Box::new(FileRows { check: self, name }) as _)
    }
}

struct FileRows<'a> {
    check: &'a ReferenceCheck,
    name: RelationName,
}

impl FileCheck for FileRows<'_> {
    fn needs(&self) -> Option<Needs> {
        Some(Needs::pages_of(self.name, self.check.sizes))
    }

    fn take(&self, extent: Extent<'_>) -> Result<(), Error> {
        let pages = extent.bytes.chunks_exact(self.check.sizes.page_size.bytes());
        let rows = pages.filter(|page| heap::is_table_page(page)).flat_map(heap::rows).flatten();
        for (log, number) in rows.flat_map(|row| row.visibility.references()) {
            if let Some((_, found)) = self.check.gaps.iter().find(|it| it.0.contains(log, number)) {
                found.get_or_init(|| number);
            }
        }
        Ok(())
    }
}
