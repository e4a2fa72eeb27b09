//! `global/pg_control`: the cluster's sizes, state and checksum setting.

use std::time::SystemTime;

use super::checkpoint::Checkpoint;
use super::control_layout::{FORMATS, Format};
use super::sizes::Sizes;
use super::{byte_order, crc, long_word, word};
use crate::checksum::PageSize;
use crate::cluster::error::{Error, ErrorKind, ErrorReason};

const VERSION_AT: usize = 8;
const CATALOG_AT: usize = 12;
const STATE_AT: usize = 16;
/// The server keeps all fields within one sector, so that a write of them is atomic.
pub(crate) const SECTOR_BYTES: usize = 512;

/// 13 to 16 share a format. These are the last catalog versions of 13, 14 and 15.
const CATALOGS_OF_1300: [u32; 3] = [202_007_201, 202_107_181, 202_209_061];

/// A `pg_control` of PostgreSQL 12 to 19 whose CRC is right.
///
/// Needs the feature `cluster`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ControlFile {
    /// Up to and with the CRC.
    bytes: Vec<u8>,
    format: &'static Format,
    sizes: Sizes,
}

impl ControlFile {
    /// Parses the content of the file.
    ///
    /// # Errors
    /// It is cut short, corrupt, or of an unknown version.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let bad = |what: String| Error::new(ErrorKind::BadControlFile, what);
        let cut_short = || bad(format!("pg_control is cut short, at {} bytes", bytes.len()));
        if bytes.len() < STATE_AT + 4 {
            return Err(cut_short());
        }
        let version = word(bytes, VERSION_AT);
        let formats = || FORMATS.iter().filter(|format| format.version == version);
        let Some(format) = formats().find(|format| crc_is_right(bytes, format)) else {
            return Err(match formats().next() {
                Some(usual) if bytes.len() < usual.crc_at + 4 => cut_short(),
                Some(_) if !has_some_crc(bytes) => {
                    bad("pg_control has a wrong CRC, so it is corrupt".into())
                        .because(ErrorReason::WrongCrc)
                }
                _ => unknown_version(bytes, version),
            });
        };
        // This machine's rules for a page's header would fail that cluster's sequences.
        if format.alignment < align_of::<f64>() {
            let message = "pg_control is from a 32-bit x86 machine; check it with a build for one";
            let error = Error::new(ErrorKind::Unsupported, message);
            return Err(error.because(ErrorReason::OtherMachine));
        }
        let bytes = &bytes[..format.crc_at + 4];
        let page_bytes = word(bytes, format.page_size_at);
        let segment_pages = word(bytes, format.page_size_at + 4);
        match PageSize::new(page_bytes as usize) {
            Ok(page_size) if segment_pages > 0 => {
                let sizes = Sizes { page_size, segment_pages };
                Ok(Self { bytes: bytes.to_vec(), format, sizes })
            }
            _ => Err(bad(format!(
                "pg_control claims segments of {segment_pages} pages of {page_bytes} bytes"
            ))),
        }
    }

    /// The major version of PostgreSQL that made the cluster.
    pub fn major_version(&self) -> u32 {
        let later = CATALOGS_OF_1300.iter().filter(|&&last| self.catalog_version() > last).count();
        self.format.major + if self.format.version == 1300 { later as u32 } else { 0 }
    }

    /// The catalog version, which is part of the name of the cluster's directory in a tablespace.
    pub fn catalog_version(&self) -> u32 {
        word(&self.bytes, CATALOG_AT)
    }

    /// The size of a page.
    pub fn page_size(&self) -> PageSize {
        self.sizes.page_size
    }

    /// The pages in a full segment file.
    pub fn segment_pages(&self) -> u32 {
        self.sizes.segment_pages
    }

    /// Whether every page has a checksum.
    pub fn checksums_enabled(&self) -> bool {
        word(&self.bytes, self.format.checksums_at) == 1
    }

    /// Whether the server, a primary or a standby, was shut down cleanly.
    pub fn is_shut_down(&self) -> bool {
        matches!(word(&self.bytes, STATE_AT), 1 | 2)
    }

    /// Whether the server was replaying WAL from an archive or a primary when it last ran.
    pub(crate) fn is_in_recovery(&self) -> bool {
        matches!(word(&self.bytes, STATE_AT), 2 | 5)
    }

    /// The number that `initdb` gave the cluster, and that its standbys and backups share.
    pub fn system_identifier(&self) -> u64 {
        long_word(&self.bytes, 0)
    }

    /// The LSN of the last checkpoint.
    pub(crate) fn checkpoint(&self) -> u64 {
        long_word(&self.bytes, self.format.time_at + 8)
    }

    pub(crate) fn sizes(&self) -> Sizes {
        self.sizes
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn is_writable(&self) -> bool {
        self.format.writable && word(&self.bytes, self.format.checksums_at) <= 1
    }

    /// The content with another checksum setting, the present time and a new CRC.
    pub(crate) fn with_checksums(&self, enabled: bool) -> Vec<u8> {
        let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs());
        let Format { time_at, checksums_at, crc_at, .. } = *self.format;
        let mut bytes = self.bytes.clone();
        bytes[time_at..][..8].copy_from_slice(&now.to_ne_bytes());
        bytes[checksums_at..][..4].copy_from_slice(&u32::from(enabled).to_ne_bytes());
        let crc = crc::of(&bytes[..crc_at]);
        bytes[crc_at..].copy_from_slice(&crc.to_ne_bytes());
        bytes
    }
}

/// `backupStartPoint`, `backupEndPoint` and `backupEndRequired`.
pub(crate) struct UnfinishedBackup {
    pub start: u64,
    /// It is known in advance only for a backup of a standby.
    pub end: Option<u64>,
    pub requires_end: bool,
}

/// These fields have been held against PostgreSQL 12 to 18.
impl ControlFile {
    /// The copy of the last checkpoint record.
    pub(crate) fn checkpoint_copy(&self) -> Checkpoint {
        let bytes = &self.bytes[self.format.time_at + 16..self.recovery_fields_at() - 8];
        Checkpoint::parse(bytes).expect("the layouts have room for a checkpoint")
    }

    /// How far recovery must replay before the cluster is consistent, and the timeline there. Both
    /// are 0 if the server has not been in recovery since its last checkpoint.
    pub(crate) fn min_recovery_point(&self) -> (u64, u32) {
        let at = self.recovery_fields_at();
        (long_word(&self.bytes, at), word(&self.bytes, at + 8))
    }

    /// Set from the moment when a server starts on a backup until it has replayed the backup's end.
    pub(crate) fn unfinished_backup(&self) -> Option<UnfinishedBackup> {
        let at = self.recovery_fields_at() + 8 + self.format.alignment;
        let (start, end) = (long_word(&self.bytes, at), long_word(&self.bytes, at + 8));
        let requires_end = self.bytes[at + 16] != 0;
        (start != 0).then(|| UnfinishedBackup {
            start,
            end: (end != 0).then_some(end),
            requires_end,
        })
    }

    pub(crate) fn has_minimal_wal(&self) -> bool {
        word(&self.bytes, self.recovery_fields_at() + 28 + self.format.alignment) == 0
    }

    pub(crate) fn wal_identity(&self) -> super::wal::page::Identity {
        let size = |offset| word(&self.bytes, self.format.page_size_at + offset);
        let (major, system) = (self.major_version(), self.system_identifier());
        super::wal::page::Identity { major, system, page_bytes: size(8), segment_bytes: size(12) }
    }

    /// The name of the cluster's directory in a tablespace.
    pub(crate) fn tablespace_directory(&self) -> String {
        format!("PG_{}_{}", self.major_version(), self.catalog_version())
    }

    /// The offset of `minRecoveryPoint`.
    fn recovery_fields_at(&self) -> usize {
        self.format.page_size_at - if self.format.alignment == 8 { 80 } else { 76 }
    }
}

fn crc_is_right(bytes: &[u8], format: &Format) -> bool {
    bytes.len() >= format.crc_at + 4
        && crc::of(&bytes[..format.crc_at]) == word(bytes, format.crc_at)
}

/// Whether any word is the CRC of all before it, as in a sound file of whatever layout.
fn has_some_crc(bytes: &[u8]) -> bool {
    let end = bytes.len().min(SECTOR_BYTES).saturating_sub(3);
    (STATE_AT..end).step_by(4).any(|at| crc::of(&bytes[..at]) == word(bytes, at))
}

fn unknown_version(bytes: &[u8], version: u32) -> Error {
    if FORMATS.iter().any(|format| format.version == version.swap_bytes()) {
        return byte_order::error("pg_control is");
    }
    if !has_some_crc(bytes) {
        let message = format!("pg_control has version {version} and no right CRC: it is corrupt");
        return Error::new(ErrorKind::Unsupported, message).because(ErrorReason::WrongCrc);
    }
    let message = format!(
        "pg_control is sound, but has the unknown version {version}: it is from a fork of \
         PostgreSQL, or not of 12 to 19"
    );
    Error::new(ErrorKind::Unsupported, message).because(ErrorReason::UnknownVersion)
}
