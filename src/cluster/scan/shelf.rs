//! Keeps the summaries of different checks apart.
//!
//! A storage holds one value for a file. It has two parts, for the first pass and for a second one.
//! Each begins with a signature of the format and of the checks that made it, unless it is empty.

use std::path::Path;

use super::selection::Signature;
use crate::cluster::format::codec::Codec;
use crate::cluster::format::crc;
use crate::cluster::format::guess::SizeGuess;
use crate::cluster::storage::interface::Storage;
use crate::cluster::storage::summaries::{Recalled, Summaries};

const FORMAT_VERSION: u8 = 1;

/// The summaries of one storage, for one set of checks.
#[derive(Clone, Copy)]
pub(super) struct Shelf<'a> {
    pub storage: &'a dyn Storage,
    summaries: &'a dyn Summaries,
    signature: [u8; 4],
    is_second_pass: bool,
}

/// Where the new summary of a file will go.
pub(super) struct Slot<'a> {
    shelf: Shelf<'a>,
    /// The part of the other pass.
    other: Vec<u8>,
}

impl<'a> Shelf<'a> {
    /// `None` if the storage keeps no summaries.
    pub fn new(storage: &'a dyn Storage, sizes: SizeGuess, checks: Signature<'_>) -> Option<Self> {
        let Signature { checks, is_second_pass } = checks;
        let summaries = storage.summaries()?;
        let signature = crc::of(&[&[FORMAT_VERSION][..], &sizes.to_bytes(), checks].concat());
        Some(Self { storage, summaries, signature: signature.to_le_bytes(), is_second_pass })
    }

    /// With the summary, it tells whether the file is unchanged.
    pub fn recall<T: Codec>(self, path: &Path) -> (Slot<'a>, Option<(T, bool)>) {
        let (bytes, is_current) = match self.summaries.recall(path) {
            Some(Recalled::Current(bytes)) => (bytes, true),
            Some(Recalled::Outdated(bytes)) => (bytes, false),
            None => (Vec::new(), false),
        };
        let (first, second) = <(Vec<u8>, Vec<u8>)>::from_bytes(&bytes).unwrap_or_default();
        let (own, other) = if self.is_second_pass { (second, first) } else { (first, second) };
        let summary = own.strip_prefix(&self.signature).and_then(T::from_bytes);
        let other = if is_current { other } else { Vec::new() };
        (Slot { shelf: self, other }, summary.map(|it| (it, is_current)))
    }
}

impl Slot<'_> {
    fn value(&self, summary: &[u8]) -> Vec<u8> {
        let (own, other) = ([&self.shelf.signature, summary].concat(), self.other.clone());
        if self.shelf.is_second_pass { (other, own) } else { (own, other) }.to_bytes()
    }

    /// For a file that has been read to its end.
    pub fn remember(&self, path: &Path, summary: &[u8], is_sound: bool) {
        match self.shelf.is_second_pass {
            true => self.remember_part(path, summary),
            false => self.shelf.summaries.remember(path, self.value(summary), is_sound),
        }
    }

    pub fn remember_part(&self, path: &Path, summary: &[u8]) {
        self.shelf.summaries.remember_part(path, self.value(summary));
    }
}
