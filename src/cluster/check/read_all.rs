//! Has every file read to its end, which is when a storage compares it with its own checksum.

use super::contract::{Check, Extent, FileCheck, InputRequirement};
use crate::cluster::error::Error;

/// The check of the pages does the same for relations.
pub(crate) struct ReadAll;

impl Check for ReadAll {
    fn begin_other(&self, _: &[u8]) -> Option<Box<dyn FileCheck + '_>> {
        Some(Box::new(Self))
    }
}

impl FileCheck for ReadAll {
    fn requirement(&self) -> InputRequirement {
        InputRequirement::EveryByteInOrder
    }

    fn take(&self, _: Extent<'_>) -> Result<(), Error> {
        Ok(())
    }
}
