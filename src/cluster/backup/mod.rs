//! The files that `pg_basebackup` adds to a copy of a cluster.

mod incremental;
mod manifest;

use std::io::Read;
use std::path::Path;

use super::error::{Context, Error, ErrorKind};
use super::sys;

pub(crate) use incremental::{HEAD_BYTES, Head, Incremental};
pub(crate) use manifest::{Inventory, Manifest};

/// No `backup_label` or `tablespace_map` comes near this.
pub(crate) const MAX_TEXT_BYTES: u64 = 1 << 20;

/// The LSN at which the backup began, from the text of `backup_label`.
pub(crate) fn parse_label(text: &[u8], path: &Path) -> Result<u64, Error> {
    let text = String::from_utf8_lossy(text);
    let rest = text.strip_prefix("START WAL LOCATION: ");
    rest.and_then(|rest| parse_lsn(rest.split(' ').next()?))
        .ok_or_else(|| Error::at(ErrorKind::BadBackup, path, "it names no start of the WAL"))
}

/// Reads `backup_label`, if the data directory has one.
pub(crate) fn read_label(data_dir: &Path) -> Option<Result<u64, Error>> {
    let path = data_dir.join("backup_label");
    let read = || {
        let mut text = Vec::new();
        let file = sys::open_regular(&path, false).cannot("open", &path)?;
        file.take(MAX_TEXT_BYTES).read_to_end(&mut text).cannot("read", &path)?;
        parse_label(&text, &path)
    };
    path.exists().then(read)
}

fn parse_lsn(text: &str) -> Option<u64> {
    let (high, low) = text.split_once('/')?;
    let half = |text| u32::from_str_radix(text, 16).ok().map(u64::from);
    Some(half(high)? << 32 | half(low)?)
}
