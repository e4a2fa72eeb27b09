//! Reads a backup's label without checking the backup, so that backups can be put in order.

use std::io::Read;
use std::os::unix::ffi::OsStrExt;

use crate::cluster::error::{Context, Error};
use crate::cluster::format::label::parse_label;
use crate::cluster::format::names::{archive_stem, archive_tablespace, split_path};
use crate::cluster::layout::parts::Parts;
use crate::cluster::storage::archive;
use crate::cluster::storage::file_bytes::Reader;

const MAX_BYTES: u64 = 1 << 20;
/// pg_basebackup writes the label first.
const MAX_ENTRIES: usize = 8;

/// What a `backup_label` says about a backup's place among others. Each position is a timeline and
/// an LSN.
///
/// Needs the feature `cluster`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BackupLabel {
    /// Where the backup began.
    pub start: (u32, u64),
    /// When it began, as `2027-01-01 03:39:58` in the server's time zone. It is empty if the label
    /// does not say.
    pub start_time: String,
    /// For an incremental backup, where the one that it builds on began.
    pub builds_on: Option<(u32, u64)>,
}

pub(super) fn read(reader: &Reader<'_>, parts: &Parts) -> Result<Option<BackupLabel>, Error> {
    let mut text = Vec::new();
    if let Some((part, directory)) = parts.data_dir() {
        let path = directory.join("backup_label");
        text = part.storage.read_start(&path, MAX_BYTES).cannot("read", &path)?;
    }
    for tar in &parts.tars {
        let stem = archive_stem(tar.path.as_os_str().as_bytes());
        if !text.is_empty() || stem == b"pg_wal" || archive_tablespace(stem).is_some() {
            continue;
        }
        let mut volume = archive::tar(reader, &*tar.storage, &tar.path);
        for _ in 0..MAX_ENTRIES {
            let Some(entry) = volume.next_entry()? else { break };
            if let (b"backup_label", Some(content)) = (split_path(&entry.path).1, volume.content())
            {
                content.take(MAX_BYTES).read_to_end(&mut text).cannot("read", &tar.path)?;
                break;
            }
        }
    }
    let time = text
        .split(|&byte| byte == b'\n')
        .find_map(|it| it.strip_prefix(b"START TIME: ")?.get(..19));
    Ok(parse_label(&text).map(|label| BackupLabel {
        start: (label.timeline.unwrap_or(1), label.start),
        start_time: String::from_utf8_lossy(time.unwrap_or_default()).into(),
        builds_on: label.builds_on.map(|(lsn, timeline)| (timeline.unwrap_or(1), lsn)),
    }))
}
