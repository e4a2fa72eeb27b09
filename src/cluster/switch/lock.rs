//! Keeps servers and other runs of ours out of a cluster, in a way that survives `kill -9`.
//!
//! A server refuses to start while `postmaster.pid` names a process that it may signal, and
//! otherwise replaces the file. It also refuses, for good, if the file is empty or unreadable. So
//! the file appears whole and in the owner's name, and root lets the owner signal it.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::cluster::control::ControlFile;
use crate::cluster::error::{Context, Error, ErrorKind};
use crate::cluster::postmaster::{self, pid_file};
use crate::cluster::sys::{self, Signalable};
use crate::cluster::text::printable;

/// PostgreSQL's tools pass over this prefix, should a kill leave the file behind.
const DRAFT_NAME: &str = "pgsql_tmp_pagesum.pid";

/// Our `postmaster.pid`. The open file keeps its inode number from being used again.
pub(super) struct PidFile {
    path: PathBuf,
    identity: (u64, u64),
    _file: File,
}

impl PidFile {
    /// A server in another PID namespace takes our file for stale, so we look before each write.
    pub(super) fn ensure_held(&self) -> Result<(), Error> {
        match fs::symlink_metadata(&self.path) {
            Ok(metadata) if (metadata.dev(), metadata.ino()) == self.identity => Ok(()),
            _ => {
                let message = "the lock was taken away during the run, so a server may be running";
                Err(Error::at(ErrorKind::InUse, &self.path, message))
            }
        }
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        if self.ensure_held().is_ok() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// `pg_control`, open for writing. Its `flock` keeps other runs of ours out.
pub(super) struct LockedControl(pub File);

impl Drop for LockedControl {
    /// Closing is not enough: a child that another thread has just forked shares the lock.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// The fields are dropped in this order.
pub(super) struct Lock {
    pub pid_file: PidFile,
    _signalable: Signalable,
    pub control: LockedControl,
    pub owner: u32,
}

impl Lock {
    pub(super) fn take(data_dir: &Path) -> Result<Self, Error> {
        let folder = fs::metadata(data_dir).cannot("examine", data_dir)?;
        let owner = folder.uid();
        if ![0, owner].contains(&sys::effective_uid()) {
            let message = format!("run this as the cluster's owner (user {owner}), or as root");
            return Err(Error::at(ErrorKind::Options, data_dir, message));
        }
        let path = ControlFile::path_in(data_dir);
        let control = open_for_writing(&path, owner)?;
        match control.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                let message = "another pagesum is changing this cluster";
                return Err(Error::at(ErrorKind::InUse, data_dir, message));
            }
            Err(TryLockError::Error(cause)) => return Err(Error::io("lock", &path, &cause)),
        }
        let control = LockedControl(control);
        let signalable = Signalable::by(owner).cannot("act for the owner of", data_dir)?;
        let draft = data_dir.join(DRAFT_NAME);
        let pid_file = write_draft(&draft, data_dir, &folder, signalable.pid())
            .cannot("write", &draft)
            .and_then(|file| publish(file, &draft, data_dir));
        let _ = fs::remove_file(&draft);
        Ok(Self { pid_file: pid_file?, _signalable: signalable, control, owner })
    }
}

/// Root must not be led by a link to write to a file that the cluster's owner could not.
pub(super) fn open_for_writing(path: &Path, owner: u32) -> Result<File, Error> {
    let file = sys::open_regular(path, true).cannot("open for writing", path)?;
    if owner != sys::effective_uid() && file.metadata().cannot("examine", path)?.uid() != owner {
        let message = format!("it does not belong to the cluster's owner (user {owner})");
        return Err(Error::at(ErrorKind::Layout, path, message));
    }
    Ok(file)
}

/// Fails if a server runs, or may be starting.
pub(super) fn ensure_no_server(data_dir: &Path) -> Result<(), Error> {
    let Some(pid) = postmaster::recorded_pid(data_dir)? else { return Ok(()) };
    if postmaster::is_server(pid, data_dir) || postmaster::any_server_in(data_dir) {
        let message = format!("a server (process {pid}) is running; shut it down first");
        return Err(Error::at(ErrorKind::InUse, data_dir, message));
    }
    Ok(())
}

fn write_draft(draft: &Path, data_dir: &Path, folder: &fs::Metadata, pid: i64) -> io::Result<File> {
    let _ = fs::remove_file(draft);
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(draft)?;
    if folder.uid() != sys::effective_uid() {
        fchown(&file, Some(folder.uid()), Some(folder.gid()))?;
    }
    file.set_permissions(fs::Permissions::from_mode(0o600 | folder.mode() & 0o040))?;
    let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs());
    // The minus sign marks a single-user server, which `pg_ctl stop` leaves alone.
    let text = format!("-{pid}\n{}\n{now}\n", printable(std::path::absolute(data_dir)?));
    file.write_all(text.as_bytes())?;
    // After a power failure the file must not be there and empty.
    file.sync_all()?;
    Ok(file)
}

fn publish(file: File, draft: &Path, data_dir: &Path) -> Result<PidFile, Error> {
    let path = pid_file(data_dir);
    let metadata = file.metadata().cannot("examine", draft)?;
    let mut linked = fs::hard_link(draft, &path);
    if linked.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists) {
        ensure_no_server(data_dir)?;
        let _ = fs::remove_file(&path);
        linked = fs::hard_link(draft, &path);
    }
    linked.cannot("create", &path)?;
    Ok(PidFile { path, identity: (metadata.dev(), metadata.ino()), _file: file })
}
