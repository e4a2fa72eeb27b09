//! Whether a catalog row is alive once the WAL has been replayed.

use super::replay::Replay;
use super::server_files::{ServerFile, ServerFiles};
use super::target::Judge;
use crate::cluster::format::checkpoint::{Checkpoint, precedes};
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::heap::{self, Status, Visibility};
use crate::cluster::format::slru::Slru;

#[derive(Clone, Copy)]
pub(crate) struct Transactions<'a> {
    pub files: &'a ServerFiles<'a>,
    pub replay: &'a Replay,
    pub page_bytes: u64,
    /// The first transaction that began after the checkpoint. `pg_xact` need not have it.
    pub next_xid: u32,
    /// A running server may have committed what its files do not show yet.
    pub is_running: bool,
}

impl<'a> Transactions<'a> {
    pub(crate) fn new(
        judge: &Judge<'_>,
        control: &ControlFile,
        checkpoint: Option<Checkpoint>,
        files: &'a ServerFiles<'a>,
        replay: &'a Replay,
    ) -> Self {
        let next_xid = checkpoint.unwrap_or_else(|| control.checkpoint_copy()).next_xid;
        let (page_bytes, is_running) = (judge.metadata.sizes.page_bytes(), judge.is_running());
        Self { files, replay, page_bytes, next_xid, is_running }
    }

    /// `None` if that cannot be told.
    pub(super) fn is_alive(&self, row: Visibility) -> Option<bool> {
        row.is_alive(|xid| self.has_committed(xid))
    }

    /// Whether a prepared transaction has created the row, so that its files must be there too.
    pub(super) fn is_alive_if_prepared_commit(&self, row: Visibility) -> bool {
        let is_prepared = |xid: u32| {
            let name = format!("{xid:08X}");
            self.files.under("pg_twophase").any(|(path, _)| path.ends_with(name.as_bytes()))
        };
        row.is_alive(|xid| if is_prepared(xid) { Some(true) } else { self.has_committed(xid) })
            == Some(true)
    }

    fn file_of(&self, xid: u32) -> Option<ServerFile<'a>> {
        self.files.get(&Slru::Xact.locate(xid, self.page_bytes).0)
    }

    fn has_committed(&self, xid: u32) -> Option<bool> {
        if self.replay.commits(xid) {
            return Some(true);
        }
        let bytes = self.file_of(xid).map_or(Some(&[][..]), ServerFile::bytes)?;
        match heap::status(xid, bytes, self.page_bytes as usize) {
            Status::Committed => Some(true),
            _ if self.is_running => None,
            Status::NotCommitted => Some(false),
            Status::Unclear | Status::Lost => (!precedes(xid, self.next_xid)).then_some(false),
        }
    }

    /// The files of `pg_xact` that would decide about a row, and that there was no room to keep.
    pub(super) fn unread_files(&self, row: Visibility) -> impl Iterator<Item = ServerFile<'a>> {
        let xids = row.references().filter(|(log, _)| *log == Slru::Xact);
        xids.filter_map(|(_, xid)| self.file_of(xid)).filter(|file| file.bytes().is_none())
    }
}
