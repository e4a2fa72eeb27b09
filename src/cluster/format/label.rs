//! `backup_label` and `tablespace_map`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::digest::{Digest, ManifestChecksum};
use super::{crc, names};

/// What `backup_label` says. Tools that write their own may leave out all but the start.
#[derive(Clone)]
pub(crate) struct Label {
    /// The LSN at which the backup began.
    pub start: u64,
    pub checkpoint: Option<u64>,
    pub timeline: Option<u32>,
    pub is_from_standby: bool,
    /// pg_rewind leaves a label, so that the server replays from the last common checkpoint.
    pub is_from_rewind: bool,
    /// Whether it has pg_basebackup's default title.
    pub is_from_basebackup: bool,
    /// Why a server would refuse the file.
    pub flaw: Option<&'static str>,
    /// The file's length and CRC, by which a manifest knows it.
    pub len: u64,
    pub digest: Digest,
    /// For an incremental backup, the start and the timeline of the one before it.
    pub builds_on: Option<(u64, Option<u32>)>,
}

pub(crate) fn parse_label(bytes: &[u8]) -> Option<Label> {
    let text = String::from_utf8_lossy(bytes);
    let start = parse_lsn(text.strip_prefix("START WAL LOCATION: ")?.split(' ').next()?)?;
    // The user's own LABEL may hold any text. It follows the first of these, and precedes the others.
    let values = |key: &'static str| text.lines().filter_map(move |line| line.strip_prefix(key));
    let number = |key| values(key).next_back()?.parse().ok();
    let after_label = text.rfind("\nSTART TIMELINE: ").map_or("", |at| &text[at..]);
    let earlier = after_label
        .lines()
        .find_map(|line| parse_lsn(line.strip_prefix("INCREMENTAL FROM LSN: ")?));
    // The server takes the timeline from the name of the first segment.
    let mut lines = text.split_inclusive('\n');
    let segment = lines.next()?.split_once(" (file ").map(|(_, name)| name);
    let timeline = segment.and_then(|name| u32::from_str_radix(name.get(..8)?, 16).ok());
    let checkpoint = lines.next().and_then(|line| {
        parse_lsn(line.strip_prefix("CHECKPOINT LOCATION: ")?.strip_suffix('\n')?)
    });
    let stated_timeline = number("START TIMELINE: ");
    let flaw = match () {
        () if text.lines().next().is_some_and(|first| text[first.len()..].starts_with('\r')) => {
            Some("its lines end in carriage returns")
        }
        () if timeline.is_none() => Some("it does not name the first segment of WAL"),
        () if checkpoint.is_none() => Some("it does not name a checkpoint"),
        () if stated_timeline.is_some() && stated_timeline != timeline => {
            Some("it names two different timelines")
        }
        () => None,
    };
    Some(Label {
        start,
        checkpoint,
        timeline: timeline.or(stated_timeline),
        is_from_rewind: values("BACKUP METHOD: ").next() == Some("pg_rewind"),
        is_from_basebackup: values("LABEL: ").next() == Some("pg_basebackup base backup"),
        flaw,
        len: bytes.len() as u64,
        digest: Digest::new(ManifestChecksum::Crc32c, &crc::of(bytes).to_ne_bytes()),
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

/// Reads an LSN as PostgreSQL prints it, such as `0/3000158`.
///
/// Needs the feature `cluster`.
pub fn parse_lsn(text: &str) -> Option<u64> {
    let (high, low) = text.split_once('/')?;
    let half = |text| u32::from_str_radix(text, 16).ok().map(u64::from);
    Some(half(high)? << 32 | half(low)?)
}

pub(crate) fn show_lsn(lsn: u64) -> String {
    format!("{:X}/{:X}", lsn >> 32, lsn as u32)
}
