//! `backup_manifest`: the WAL range, and how much relation data the backup should hold.
//!
//! The server writes each file and each range on a line of its own, so a manifest of any size is
//! read a line at a time. One that is laid out otherwise counts as absent.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::parse_lsn;
use crate::cluster::error::{Context, Error, ErrorKind};
use crate::cluster::names::{Place, RelationName, split_path};
use crate::cluster::sys;

const MAX_LINE_BYTES: u64 = 16 << 10;
const MAX_TABLESPACES: usize = 10_000;

/// An amount of relation data.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Inventory {
    files: u64,
    bytes: u64,
}

impl Inventory {
    pub(crate) fn add_file(&mut self, bytes: u64) {
        self.files += 1;
        self.bytes = self.bytes.saturating_add(bytes);
    }

    #[cfg(feature = "archive")]
    pub(crate) fn is_empty(self) -> bool {
        self.files == 0
    }

    /// A file that is gone leaves no failing page behind, so only the manifest can tell.
    pub(crate) fn must_cover(self, listed: Self, backup: &Path) -> Result<(), Error> {
        if self.files >= listed.files && self.bytes >= listed.bytes {
            return Ok(());
        }
        let message = format!(
            "it holds {} relation files of {} bytes, but backup_manifest lists {} of {} bytes; \
             pg_verifybackup names those that differ",
            self.files, self.bytes, listed.files, listed.bytes
        );
        Err(Error::at(ErrorKind::BadBackup, backup, message))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Manifest {
    pub start: u64,
    pub end: u64,
    /// By tablespace, with `None` for the data directory itself.
    listed: BTreeMap<Option<u32>, Inventory>,
}

impl Manifest {
    /// Reads the manifest in a folder, if there is one.
    pub(crate) fn read_in(folder: &Path) -> Result<Option<Self>, Error> {
        let path = folder.join("backup_manifest");
        match sys::open_regular(&path, false) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            file => file.and_then(Self::parse).cannot("read", &path),
        }
    }

    pub(crate) fn parse(reader: impl Read) -> io::Result<Option<Self>> {
        let mut reader = BufReader::new(reader);
        let mut manifest = Self { start: u64::MAX, end: 0, listed: BTreeMap::new() };
        let mut line = Vec::new();
        while (&mut reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
            manifest.add_line(&String::from_utf8_lossy(&line));
            line.clear();
        }
        Ok((manifest.start <= manifest.end).then_some(manifest))
    }

    fn add_line(&mut self, line: &str) -> Option<()> {
        if let Some(rest) = line.strip_prefix(r#"{ "Path": ""#) {
            let (path, rest) = rest.split_once(r#"", "Size": "#)?;
            let bytes = rest.split(',').next()?.parse().ok()?;
            let (folder, name) = split_path(path.as_bytes());
            let place = RelationName::parse(name).and(Place::of_folder(folder))?;
            let tablespace = place.tablespace.filter(|_| path.starts_with("pg_tblspc/"));
            let at_top = path.starts_with("base/") || path.starts_with("global/");
            if (at_top || tablespace.is_some()) && self.listed.len() < MAX_TABLESPACES {
                self.listed.entry(tablespace).or_default().add_file(bytes);
            }
        } else if line.starts_with(r#"{ "Timeline": "#) {
            let lsn = |key| parse_lsn(line.split_once(key)?.1.split('"').next()?);
            let (start, end) = (lsn(r#""Start-LSN": ""#)?, lsn(r#""End-LSN": ""#)?);
            (self.start, self.end) = (self.start.min(start), self.end.max(end));
        }
        Some(())
    }

    #[cfg(feature = "archive")]
    pub(crate) fn listed_in(&self, tablespace: Option<u32>) -> Inventory {
        self.listed.get(&tablespace).copied().unwrap_or_default()
    }

    pub(crate) fn listed(&self) -> Inventory {
        self.listed.values().fold(Inventory::default(), |sum, part| Inventory {
            files: sum.files + part.files,
            bytes: sum.bytes.saturating_add(part.bytes),
        })
    }
}
