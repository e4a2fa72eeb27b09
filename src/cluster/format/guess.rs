//! Works out the page and segment size from the pages, since in an archive `pg_control` comes
//! after them.
//!
//! A guess is made once and kept, so that `pg_control` can confirm all that rests on it.

use super::byte_order::{LAYOUT_VERSION, SIZE_AND_VERSION_AT};
use super::codec::{codec_as, codec_for_struct};
use super::sizes::Sizes;
use crate::checksum::{Checksummer, PageSize, Verdict};

/// Enough to outvote a damaged page or a chance match.
const SAMPLE_PAGES: usize = 8;

#[derive(Clone, Copy, Default)]
pub(crate) struct SizeGuess {
    pub page_size: Option<PageSize>,
    pub segment_pages: Option<u32>,
    /// Whether checksums or the caller back `segment_pages`.
    pub segment_is_known: bool,
    /// In bytes. It is a full segment, if one has gone by.
    pub largest_file: u64,
}

codec_as!(PageSize, u32, |it| it.bytes() as u32, |it| Self::new(it as usize).ok());
codec_for_struct!(SizeGuess { page_size, segment_pages, segment_is_known, largest_file });

/// The usual size comes last, where it wins a tie.
fn page_sizes() -> impl DoubleEndedIterator<Item = PageSize> {
    [1, 2, 4, 16, 32, 8].into_iter().filter_map(|kib| PageSize::new(kib << 10).ok())
}

impl SizeGuess {
    pub(crate) fn given(page_size: Option<PageSize>, segment_pages: Option<u32>) -> Self {
        let segment_is_known = segment_pages.is_some();
        Self { page_size, segment_pages, segment_is_known, largest_file: 0 }
    }

    pub(crate) fn known(sizes: Sizes) -> Self {
        Self::given(Some(sizes.page_size), Some(sizes.segment_pages))
    }

    pub(crate) fn sizes(self) -> Sizes {
        Sizes::assume(self.page_size, self.segment_pages)
    }

    pub(crate) fn agrees_with(self, sizes: Sizes) -> bool {
        self.page_size.is_none_or(|size| size == sizes.page_size)
            && self.segment_pages.is_none_or(|pages| pages == sizes.segment_pages)
    }

    /// Takes the sizes of a `pg_control`, unless pages have been checked with others.
    pub(crate) fn confirm(&mut self, sizes: Sizes) {
        if self.agrees_with(sizes) {
            *self = Self::known(sizes);
        }
    }

    /// The sizes for a segment's pages, if nothing more is to be learnt for them.
    pub(crate) fn settled_for(self, segment: u32) -> Option<Sizes> {
        let is_settled = self.page_size.is_some() && (segment == 0 || self.segment_pages.is_some());
        is_settled.then(|| self.sizes())
    }

    /// Takes the page size that fits, if one does.
    pub(crate) fn learn_page_size(&mut self, fits: impl Fn(PageSize) -> bool) {
        self.page_size = self.page_size.or_else(|| page_sizes().rfind(|&size| fits(size)));
    }

    /// Learns what it can from pages of a segment, with their block numbers in it.
    pub(crate) fn learn(&mut self, segment: u32, bytes: &[u8], blocks: impl Iterator<Item = u32>) {
        let votes = |size: &PageSize| {
            let claim = ((size.bytes() + LAYOUT_VERSION) as u16).to_ne_bytes();
            let pages = bytes.chunks_exact(size.bytes());
            pages.filter(|page| page[SIZE_AND_VERSION_AT..][..2] == claim).count()
        };
        self.page_size = self.page_size.or_else(|| page_sizes().max_by_key(votes));
        if self.settled_for(segment).is_some() {
            return;
        }
        let usual = self.sizes();
        let pages = bytes.chunks_exact(usual.page_size.bytes()).zip(blocks);
        let used = pages.filter(|(page, _)| page.iter().any(|&byte| byte != 0));
        let sample: Vec<_> = used.take(SAMPLE_PAGES).collect();
        if sample.is_empty() {
            return;
        }
        let checksummer = Checksummer::new(usual.page_size);
        let matches = |segment_pages: u32| {
            let first = segment.saturating_mul(segment_pages);
            let is_valid = |(page, block): &&(&[u8], u32)| {
                checksummer.verify(page, first.saturating_add(*block)) == Ok(Verdict::Valid)
            };
            sample.iter().filter(is_valid).count()
        };
        // Builds have segments of some GiB, or of a few blocks for tests. The likeliest come last,
        // since sizes tie: checksums are taken modulo 65535, where 2^19 is the same as 8.
        let seen = u32::try_from(self.largest_file / usual.page_bytes()).unwrap_or(0);
        let gibibytes = (2..=64).rev().map(|count| count * usual.segment_pages);
        let others = (7..32).map(|bit| 1 << bit).chain(1..=64).chain(gibibytes).chain([seen]);
        // Among so many, one may match a damaged page by chance.
        let others = others.filter(|&pages| pages > 0 && 2 * matches(pages) > sample.len());
        self.segment_pages = others.chain([usual.segment_pages]).max_by_key(|&it| matches(it));
        self.segment_is_known = self.segment_pages.is_some_and(|pages| matches(pages) > 0);
    }
}
