use std::fmt;

use super::Error;

/// A page size that PostgreSQL can be built with: 1, 2, 4, 8, 16 or 32 KiB.
///
/// ```
/// use pagesum::checksum::PageSize;
///
/// let size = PageSize::new(4096)?;
/// assert_eq!((usize::from(size), size.to_string().as_str()), (4096, "4096"));
/// assert!(PageSize::new(4000).is_err());
/// # Ok::<(), pagesum::checksum::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PageSize(u16);

impl PageSize {
    /// 8 KiB, which nearly every cluster has.
    pub const DEFAULT: Self = Self(8192);

    pub(crate) const MAX_BYTES: usize = 32768;

    /// The size of this many bytes.
    ///
    /// # Errors
    ///
    /// If PostgreSQL has no such size.
    #[inline]
    pub const fn new(bytes: usize) -> Result<Self, Error> {
        if bytes.is_power_of_two() && bytes >= 1024 && bytes <= Self::MAX_BYTES {
            Ok(Self(bytes as u16))
        } else {
            Err(Error::PageSize { bytes })
        }
    }

    /// The size in bytes.
    #[inline]
    pub const fn bytes(self) -> usize {
        self.0 as usize
    }
}

impl Default for PageSize {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl TryFrom<usize> for PageSize {
    type Error = Error;

    fn try_from(bytes: usize) -> Result<Self, Error> {
        Self::new(bytes)
    }
}

impl From<PageSize> for usize {
    #[inline]
    fn from(size: PageSize) -> Self {
        size.bytes()
    }
}

/// The number of bytes, as the server's `block_size` shows it.
impl fmt::Display for PageSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
