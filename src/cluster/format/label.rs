//! `backup_label` and `tablespace_map`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::names;

/// The LSN at which the backup began.
pub(crate) fn parse_label(text: &[u8]) -> Option<u64> {
    let text = String::from_utf8_lossy(text);
    parse_lsn(text.strip_prefix("START WAL LOCATION: ")?.split(' ').next()?)
}

/// The OID of each tablespace, and where it lay on the server.
pub(crate) fn parse_tablespace_map(text: &[u8]) -> Vec<(u32, PathBuf)> {
    let parse_line = |line: &[u8]| {
        let mut fields = line.trim_ascii_end().splitn(2, |&byte| byte == b' ');
        Some((
            names::oid(fields.next()?)?,
            OsStr::from_bytes(fields.next().unwrap_or_default()).into(),
        ))
    };
    text.split(|&byte| byte == b'\n').filter_map(parse_line).collect()
}

pub(crate) fn parse_lsn(text: &str) -> Option<u64> {
    let (high, low) = text.split_once('/')?;
    let half = |text| u32::from_str_radix(text, 16).ok().map(u64::from);
    Some(half(high)? << 32 | half(low)?)
}

pub(crate) fn show_lsn(lsn: u64) -> String {
    format!("{:X}/{:X}", lsn >> 32, lsn as u32)
}
