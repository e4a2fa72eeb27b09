//! `global/pg_control`: the cluster's sizes, state and checksum setting.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::control_format::{FORMATS, Format};
use super::error::{Context, Error, ErrorKind};
use super::{byte_order, sys};
use crate::checksum::PageSize;

const VERSION_AT: usize = 8;
const CATALOG_AT: usize = 12;
const STATE_AT: usize = 16;
/// The server keeps all fields within one sector, so that a write of them is atomic.
const SECTOR_BYTES: u64 = 512;

/// 13 to 16 share a format. These are the last catalog versions of 13, 14 and 15.
const CATALOGS_OF_1300: [u32; 3] = [202_007_201, 202_107_181, 202_209_061];

/// The sizes that turn a file name and an offset into a block number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sizes {
    pub page_size: PageSize,
    pub segment_pages: u32,
}

impl Sizes {
    /// PostgreSQL's segments are 1 GiB unless it was built otherwise.
    pub(crate) fn assume(page_size: Option<PageSize>, segment_pages: Option<u32>) -> Self {
        let page_size = page_size.unwrap_or(PageSize::DEFAULT);
        let segment_pages = segment_pages.unwrap_or((1 << 30) / page_size.bytes() as u32);
        Self { page_size, segment_pages }
    }

    pub(crate) fn page_bytes(self) -> u64 {
        self.page_size.bytes() as u64
    }

    pub(crate) fn segment_bytes(self) -> u64 {
        self.page_bytes() * u64::from(self.segment_pages)
    }
}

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
    /// Reads `global/pg_control` in a data directory, even while a server rewrites it.
    ///
    /// # Errors
    /// The file cannot be read, is corrupt, or is of an unknown version.
    pub fn read(data_dir: impl AsRef<Path>) -> Result<Self, Error> {
        let path = Self::path_in(data_dir.as_ref());
        let read = || {
            let mut bytes = Vec::new();
            let file = sys::open_regular(&path, false).cannot("open", &path)?;
            file.take(SECTOR_BYTES).read_to_end(&mut bytes).cannot("read", &path)?;
            Self::parse(&bytes).map_err(|error| error.with_path(&path))
        };
        for _ in 0..4 {
            match read() {
                Err(error) if error.kind() == ErrorKind::BadControlFile => {
                    std::thread::sleep(Duration::from_millis(10));
                }
                result => return result,
            }
        }
        read()
    }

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
        let usual = formats().next().ok_or_else(|| unknown_version(version))?;
        let Some(format) = formats().find(|format| crc_is_right(bytes, format)) else {
            return Err(match bytes.len() < usual.crc_at + 4 {
                true => cut_short(),
                false => {
                    bad("pg_control has a wrong CRC: it is corrupt, or from a modified PostgreSQL"
                        .into())
                }
            });
        };
        // This machine's rules for a page's header would fail that cluster's sequences.
        if format.alignment < align_of::<f64>() {
            let message = "pg_control is from a 32-bit x86 machine; check it with a build for one";
            return Err(Error::foreign(message));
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

    /// The catalog version, which is part of the name of the cluster's folder in a tablespace.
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

    /// Whether every page has a checksum. It is false while PostgreSQL 19 is switching them.
    pub fn checksums_enabled(&self) -> bool {
        word(&self.bytes, self.format.checksums_at) == 1
    }

    /// Whether the server, a primary or a standby, was shut down cleanly.
    pub fn is_shut_down(&self) -> bool {
        matches!(word(&self.bytes, STATE_AT), 1 | 2)
    }

    pub(crate) fn path_in(data_dir: &Path) -> PathBuf {
        data_dir.join("global/pg_control")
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

    /// Whether a folder in a tablespace is this cluster's, and not another version's.
    pub(crate) fn owns_tablespace_folder(&self, name: &[u8]) -> bool {
        super::names::tablespace_catalog(name) == Some(self.catalog_version())
    }

    /// The content with another checksum setting, the present time and a new CRC.
    pub(crate) fn with_checksums(&self, enabled: bool) -> Vec<u8> {
        let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs());
        let Format { time_at, checksums_at, crc_at, .. } = *self.format;
        let mut bytes = self.bytes.clone();
        bytes[time_at..][..8].copy_from_slice(&now.to_ne_bytes());
        bytes[checksums_at..][..4].copy_from_slice(&u32::from(enabled).to_ne_bytes());
        let crc = crc32c::crc32c(&bytes[..crc_at]);
        bytes[crc_at..].copy_from_slice(&crc.to_ne_bytes());
        bytes
    }
}

fn crc_is_right(bytes: &[u8], format: &Format) -> bool {
    bytes.len() >= format.crc_at + 4
        && crc32c::crc32c(&bytes[..format.crc_at]) == word(bytes, format.crc_at)
}

fn unknown_version(version: u32) -> Error {
    if FORMATS.iter().any(|format| format.version == version.swap_bytes()) {
        return byte_order::error("pg_control is");
    }
    let message =
        format!("pg_control has version {version}: it is corrupt, or not of PostgreSQL 12 to 19");
    Error::new(ErrorKind::Unsupported, message)
}

/// The native-endian `u32` at an offset.
pub(crate) fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_ne_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}
