//! `backup_label` and `tablespace_map`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::names;

/// What `backup_label` says. Tools that write their own may leave out all but the start.
#[derive(Clone, Default)]
pub(crate) struct Label {
    /// The LSN at which the backup began.
    pub start: u64,
    pub checkpoint: Option<u64>,
    pub timeline: Option<u32>,
    pub is_from_standby: bool,
    /// For an incremental backup, the start and the timeline of the one before it.
    pub builds_on: Option<(u64, Option<u32>)>,
}

pub(crate) fn parse_label(text: &[u8]) -> Option<Label> {
    let text = String::from_utf8_lossy(text);
    let start = parse_lsn(text.strip_prefix("START WAL LOCATION: ")?.split(' ').next()?)?;
    // The user's own LABEL may hold any text. It follows the first of these, and precedes the others.
    let values = |key: &'static str| text.lines().filter_map(move |line| line.strip_prefix(key));
    let number = |key| values(key).next_back()?.parse().ok();
    let after_label = text.rfind("\nSTART TIMELINE: ").map_or("", |at| &text[at..]);
    let earlier = after_label
        .lines()
        .find_map(|line| parse_lsn(line.strip_prefix("INCREMENTAL FROM LSN: ")?));
    Some(Label {
        start,
        checkpoint: values("CHECKPOINT LOCATION: ").next().and_then(parse_lsn),
        timeline: number("START TIMELINE: "),
        is_from_standby: values("BACKUP FROM: ").next() == Some("standby"),
        builds_on: earlier.map(|lsn| (lsn, number("INCREMENTAL FROM TLI: "))),
    })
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
