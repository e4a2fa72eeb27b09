use super::Error;

/// A page size that PostgreSQL can be built with: 1, 2, 4, 8, 16 or 32 KiB.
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
