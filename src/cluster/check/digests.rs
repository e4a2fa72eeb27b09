//! Works out the checksums that a manifest may have for a file.

use std::sync::{Mutex, OnceLock};

use sha2::digest::DynDigest;
use sha2::{Sha224, Sha256, Sha384, Sha512};

use super::contract::{Check, Extent, FileCheck, InputRequirement};
use super::record::{FileRecord, RelationFile};
use crate::cluster::error::Error;
use crate::cluster::format::crc;
use crate::cluster::format::digest::{Digest, ManifestChecksum};
use crate::cluster::format::paths;
use crate::cluster::sys::lock;

pub(crate) struct DigestCheck(pub Vec<ManifestChecksum>);

impl DigestCheck {
    fn of_file(&self) -> Box<FileDigests> {
        let hasher = |&algorithm| -> Option<(_, Box<dyn DynDigest + Send>)> {
            match algorithm {
                ManifestChecksum::Crc32c => None,
                ManifestChecksum::Sha224 => Some((algorithm, Box::<Sha224>::default())),
                ManifestChecksum::Sha256 => Some((algorithm, Box::<Sha256>::default())),
                ManifestChecksum::Sha384 => Some((algorithm, Box::<Sha384>::default())),
                ManifestChecksum::Sha512 => Some((algorithm, Box::<Sha512>::default())),
            }
        };
        let hashers: Vec<_> = self.0.iter().filter_map(hasher).collect();
        Box::new(FileDigests {
            len: OnceLock::new(),
            crc_pieces: self.0.contains(&ManifestChecksum::Crc32c).then(Mutex::default),
            hashes: (!hashers.is_empty()).then(|| Mutex::new((0, hashers))),
        })
    }
}

impl Check for DigestCheck {
    fn begin<'a>(&'a self, file: &RelationFile<'a>) -> Option<Box<dyn FileCheck + 'a>> {
        (!self.0.is_empty() && file.is_selected).then(|| self.of_file() as _)
    }

    fn begin_other(&self, path: &[u8]) -> Option<Box<dyn FileCheck + '_>> {
        (!self.0.is_empty() && !paths::is_in_wal_directory(path)).then(|| self.of_file() as _)
    }
}

/// A stretch of the file that one job has read.
struct Piece {
    start: u64,
    end: u64,
    crc: u32,
}

type Hashers = Vec<(ManifestChecksum, Box<dyn DynDigest + Send>)>;

struct FileDigests {
    len: OnceLock<u64>,
    /// CRCs can be joined, so jobs may share the file.
    crc_pieces: Option<Mutex<Vec<Piece>>>,
    /// And the bytes that they have had.
    hashes: Option<Mutex<(u64, Hashers)>>,
}

impl FileCheck for FileDigests {
    fn requirement(&self) -> InputRequirement {
        if self.hashes.is_some() {
            InputRequirement::EveryByteInOrder
        } else {
            InputRequirement::EveryByte
        }
    }

    fn set_len(&self, len: u64) -> Result<(), Error> {
        let _ = self.len.set(len);
        Ok(())
    }

    fn take(&self, Extent { offset, bytes, .. }: Extent<'_>) -> Result<(), Error> {
        let end = offset + bytes.len() as u64;
        if let Some(pieces) = &self.crc_pieces {
            let before = lock(pieces).extract_if(.., |piece| piece.end == offset).next();
            let (start, crc) = before.map_or((offset, 0), |piece| (piece.start, piece.crc));
            let crc = crc::append(crc, bytes);
            lock(pieces).push(Piece { start, end, crc });
        }
        if let Some((done, hashers)) = self.hashes.as_ref().map(lock).as_deref_mut()
            && *done == offset
        {
            hashers.iter_mut().for_each(|(_, hasher)| hasher.update(bytes));
            *done = end;
        }
        Ok(())
    }

    /// Where a read has failed there is no digest, and an error has said so.
    fn end(&mut self, record: &mut FileRecord) -> Result<(), Error> {
        let (len, digests) = (self.len.get().copied(), &mut record.digests);
        if let Some(pieces) = &self.crc_pieces {
            let pieces = &mut *lock(pieces);
            pieces.sort_unstable_by_key(|piece| piece.start);
            let whole =
                pieces.iter().try_fold((0, 0), |(done, so_far), &Piece { start, end, crc }| {
                    let joined =
                        || if done == 0 { crc } else { crc::join(so_far, crc, end - start) };
                    (start == done).then(|| (end, joined()))
                });
            let crc =
                whole.filter(|&(done, _)| Some(done) == len).map(|(_, crc)| crc.to_ne_bytes());
            digests.extend(crc.map(|crc| Digest::new(ManifestChecksum::Crc32c, &crc)));
        }
        if let Some((done, hashers)) = self.hashes.as_ref().map(lock).as_deref_mut()
            && Some(*done) == len
        {
            for (algorithm, hasher) in hashers {
                let hash = &mut [0; 64][..hasher.output_size()];
                digests.extend(
                    hasher.finalize_into_reset(hash).ok().map(|()| Digest::new(*algorithm, hash)),
                );
            }
        }
        Ok(())
    }
}
