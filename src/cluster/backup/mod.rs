//! The files that `pg_basebackup` adds to a copy of a cluster.

mod incremental;
mod manifest;

use std::io::Read;
use std::path::Path;

use super::error::{Context, Error, ErrorKind};
use super::{names, sys};

#[cfg(feature = "archive")]
pub(crate) use incremental::Incremental;
pub(crate) use incremental::{FOREIGN_INCREMENTAL, HEAD_BYTES, Head};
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

/// The OIDs in the text of `tablespace_map`.
pub(crate) fn parse_tablespace_map(text: &[u8]) -> Vec<u32> {
    let lines = text.split(|&byte| byte == b'\n');
    lines.filter_map(|line| names::oid(line.split(|&byte| byte == b' ').next()?)).collect()
}

fn read_text(path: &Path) -> Result<Vec<u8>, Error> {
    let mut text = Vec::new();
    let file = sys::open_regular(path, false).cannot("open", path)?;
    file.take(MAX_TEXT_BYTES).read_to_end(&mut text).cannot("read", path)?;
    Ok(text)
}

pub(crate) fn read_label(data_dir: &Path) -> Result<u64, Error> {
    let path = data_dir.join("backup_label");
    parse_label(&read_text(&path)?, &path)
}

/// An unpacked `base.tar` has no links to its tablespaces until a server starts on it.
pub(crate) fn ensure_tablespaces_are_linked(data_dir: &Path) -> Result<(), Error> {
    let text = match read_text(&data_dir.join("tablespace_map")) {
        Err(error) if error.is_not_found() => return Ok(()),
        text => text?,
    };
    let link = |oid| data_dir.join(format!("pg_tblspc/{oid}"));
    let mut links = parse_tablespace_map(&text).into_iter().map(link);
    let message =
        "tablespace_map lists it, but it is not there; link it to the unpacked tablespace";
    let missing = links.find(|link| link.symlink_metadata().is_err());
    missing.map_or(Ok(()), |link| Err(Error::at(ErrorKind::BadBackup, &link, message)))
}

fn parse_lsn(text: &str) -> Option<u64> {
    let (high, low) = text.split_once('/')?;
    let half = |text| u32::from_str_radix(text, 16).ok().map(u64::from);
    Some(half(high)? << 32 | half(low)?)
}
