use super::{Check, Error, PageSize, Verdict, header};
use crate::cpu::{Kernel, SCATTER_PAGES};

/// Pages per kernel call where the checksums wait on the stack. Enough for the kernel to tell a
/// batch that comes from memory.
const STEP_PAGES: usize = 384;

/// A page size, a kernel and a [`Check`]: all that is needed to work on pages, singly or in batches.
///
/// A batch is adjacent pages with ascending block numbers; a scattered batch is pairs of a page and
/// its block number. Both hash several pages side by side where that is faster.
///
/// A method that fails has written nothing.
///
/// ```
/// use pagesum::checksum::{Checksummer, PageSize, Verdict};
///
/// let pages = vec![0; 4 * 8192];
/// // Start from an unsound verdict, so that a call that fails passes no page.
/// let mut verdicts = [Verdict::BadHeader; 4];
/// Checksummer::new(PageSize::DEFAULT).verify_batch(&pages, 131_072, &mut verdicts)?;
/// assert_eq!(verdicts, [Verdict::New; 4]);
/// # Ok::<(), pagesum::checksum::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Checksummer {
    page_size: PageSize,
    kernel: Kernel,
    check: Check,
}

impl Checksummer {
    /// For pages of this size, with the best kernel and [`Check::Full`].
    #[inline]
    pub fn new(page_size: PageSize) -> Self {
        Self { page_size, kernel: Kernel::best(), check: Check::Full }
    }

    /// The same, on another kernel.
    #[must_use]
    pub fn with_kernel(self, kernel: Kernel) -> Self {
        Self { kernel, ..self }
    }

    /// The same, with another check for the `verify` methods.
    #[must_use]
    pub fn with_check(self, check: Check) -> Self {
        Self { check, ..self }
    }

    /// The size of its pages.
    pub fn page_size(&self) -> PageSize {
        self.page_size
    }

    /// The kernel that it runs on.
    pub fn kernel(&self) -> Kernel {
        self.kernel
    }

    /// What its `verify` methods test.
    pub fn check(&self) -> Check {
        self.check
    }

    /// The checksum of one page.
    ///
    /// # Errors
    ///
    /// [`Error::Length`].
    #[inline]
    pub fn compute(&self, page: &[u8], block: u32) -> Result<u16, Error> {
        self.check_page(page)?;
        Ok(self.kernel.checksum().page(page, block))
    }

    /// Judges one page. A damaged page is `Ok` too: see [`Verdict::is_sound`].
    ///
    /// # Errors
    ///
    /// [`Error::Length`].
    #[inline]
    pub fn verify(&self, page: &[u8], block: u32) -> Result<Verdict, Error> {
        self.check_page(page)?;
        Ok(self.check.judge(page, || self.kernel.checksum().page(page, block)))
    }

    /// Stores the checksum in one page, whatever its header says, and returns it.
    /// An all-zero page stays as it is and gives `None`: with a checksum it would be damaged.
    ///
    /// # Errors
    ///
    /// [`Error::Length`].
    #[inline]
    pub fn stamp(&self, page: &mut [u8], block: u32) -> Result<Option<u16>, Error> {
        let checksum = self.compute(page, block)?;
        Ok(header::stamp(page, checksum))
    }

    /// The checksums of adjacent pages.
    ///
    /// # Errors
    ///
    /// [`Error::Length`], [`Error::BlockOverflow`] and [`Error::OutputLength`].
    #[inline]
    pub fn compute_batch(
        &self,
        pages: &[u8],
        first_block: u32,
        out: &mut [u16],
    ) -> Result<(), Error> {
        check_outputs(self.count_pages(pages, first_block)?, out.len())?;
        self.kernel.checksum().run(pages, self.page_size.bytes(), first_block, out);
        Ok(())
    }

    /// Judges adjacent pages.
    ///
    /// # Errors
    ///
    /// [`Error::Length`], [`Error::BlockOverflow`] and [`Error::OutputLength`].
    pub fn verify_batch(
        &self,
        pages: &[u8],
        first_block: u32,
        out: &mut [Verdict],
    ) -> Result<(), Error> {
        check_outputs(self.count_pages(pages, first_block)?, out.len())?;
        let page_bytes = self.page_size.bytes();
        let mut checksums = [0; STEP_PAGES];
        let steps = pages.chunks(STEP_PAGES * page_bytes).zip(out.chunks_mut(STEP_PAGES));
        for (step, (pages, out)) in steps.enumerate() {
            if self.check != Check::HeaderOnly {
                let block = first_block + (step * STEP_PAGES) as u32;
                self.kernel.checksum().run(pages, page_bytes, block, &mut checksums[..out.len()]);
            }
            for (index, page) in pages.chunks_exact(page_bytes).enumerate() {
                out[index] = self.check.judge(page, || checksums[index]);
            }
        }
        Ok(())
    }

    /// [Stamps](Self::stamp) adjacent pages.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] and [`Error::BlockOverflow`].
    pub fn stamp_batch(&self, pages: &mut [u8], first_block: u32) -> Result<(), Error> {
        self.count_pages(pages, first_block)?;
        let page_bytes = self.page_size.bytes();
        let mut checksums = [0; STEP_PAGES];
        for (step, pages) in pages.chunks_mut(STEP_PAGES * page_bytes).enumerate() {
            let block = first_block + (step * STEP_PAGES) as u32;
            let checksums = &mut checksums[..pages.len() / page_bytes];
            self.kernel.checksum().run(pages, page_bytes, block, checksums);
            for (page, checksum) in pages.chunks_exact_mut(page_bytes).zip(checksums) {
                header::stamp(page, *checksum);
            }
        }
        Ok(())
    }

    /// The checksums of pages that lie anywhere, each with its own block number.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] and [`Error::OutputLength`].
    pub fn compute_scattered<P: AsRef<[u8]>>(
        &self,
        pages: &[(P, u32)],
        out: &mut [u16],
    ) -> Result<(), Error> {
        self.check_scattered(pages)?;
        check_outputs(pages.len(), out.len())?;
        for (pages, out) in pages.chunks(SCATTER_PAGES).zip(out.chunks_mut(SCATTER_PAGES)) {
            self.kernel.checksum().scattered(pages, self.page_size.bytes(), out);
        }
        Ok(())
    }

    /// Judges pages that lie anywhere, each with its own block number.
    ///
    /// # Errors
    ///
    /// [`Error::Length`] and [`Error::OutputLength`].
    pub fn verify_scattered<P: AsRef<[u8]>>(
        &self,
        pages: &[(P, u32)],
        out: &mut [Verdict],
    ) -> Result<(), Error> {
        self.check_scattered(pages)?;
        check_outputs(pages.len(), out.len())?;
        let mut checksums = [0; SCATTER_PAGES];
        for (pages, out) in pages.chunks(SCATTER_PAGES).zip(out.chunks_mut(SCATTER_PAGES)) {
            if self.check != Check::HeaderOnly {
                let checksums = &mut checksums[..out.len()];
                self.kernel.checksum().scattered(pages, self.page_size.bytes(), checksums);
            }
            for (index, (page, _)) in pages.iter().enumerate() {
                out[index] = self.check.judge(page.as_ref(), || checksums[index]);
            }
        }
        Ok(())
    }

    /// [Stamps](Self::stamp) pages that lie anywhere, each with its own block number.
    ///
    /// # Errors
    ///
    /// [`Error::Length`].
    pub fn stamp_scattered<P: AsRef<[u8]> + AsMut<[u8]>>(
        &self,
        pages: &mut [(P, u32)],
    ) -> Result<(), Error> {
        self.check_scattered(pages)?;
        let mut checksums = [0; SCATTER_PAGES];
        for pages in pages.chunks_mut(SCATTER_PAGES) {
            let checksums = &mut checksums[..pages.len()];
            self.kernel.checksum().scattered(pages, self.page_size.bytes(), checksums);
            for ((page, _), checksum) in pages.iter_mut().zip(checksums) {
                header::stamp(page.as_mut(), *checksum);
            }
        }
        Ok(())
    }

    #[inline]
    fn check_page(&self, page: &[u8]) -> Result<(), Error> {
        let (bytes, page_bytes) = (page.len(), self.page_size.bytes());
        if bytes == page_bytes { Ok(()) } else { Err(Error::Length { bytes, page_bytes }) }
    }

    fn check_scattered<P: AsRef<[u8]>>(&self, pages: &[(P, u32)]) -> Result<(), Error> {
        pages.iter().try_for_each(|(page, _)| self.check_page(page.as_ref()))
    }

    #[inline]
    fn count_pages(&self, pages: &[u8], first_block: u32) -> Result<usize, Error> {
        let (bytes, page_bytes) = (pages.len(), self.page_size.bytes());
        if !bytes.is_multiple_of(page_bytes) {
            return Err(Error::Length { bytes, page_bytes });
        }
        let pages = bytes / page_bytes;
        if pages as u64 + first_block as u64 > 1 << 32 {
            return Err(Error::BlockOverflow { first_block, pages });
        }
        Ok(pages)
    }
}

#[inline]
fn check_outputs(pages: usize, outputs: usize) -> Result<(), Error> {
    if pages == outputs { Ok(()) } else { Err(Error::OutputLength { pages, outputs }) }
}
