//! Keeps servers and other runs of ours out of a cluster, in a way that survives `kill -9`.
//!
//! A server refuses to start while `postmaster.pid` names a process that it may signal, and
//! otherwise replaces the file. It also refuses, for good, if the file is empty or unreadable. So
//! the file appears whole and in the owner's name, and root lets the owner signal it.
//!
//! Start scripts may remove that file, so there is a second lock in [shared memory](super::shmem).

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::shmem::{Interlock, Search};
use crate::cluster::data_dir::{self, control_file, pid_file};
use crate::cluster::error::{Context, Error, ErrorKind};
use crate::cluster::sys::{self, Signalable};
use crate::cluster::text::printable;

/// PostgreSQL's tools pass over this prefix, should a kill leave the file behind.
const DRAFT_NAME: &str = "pgsql_tmp_pagesum.pid";
const STALE_NAME: &str = "pgsql_tmp_pagesum.stale";
/// `pg_ctl stop` returns when `postmaster.pid` is gone, which is before the server has exited.
const EXIT_TIME: Duration = Duration::from_secs(3);

/// Our `postmaster.pid`. The open file keeps its inode number from being used again.
struct PidFile {
    path: PathBuf,
    identity: (u64, u64),
    _file: File,
}

impl PidFile {
    /// A server in another PID namespace takes our file for stale, so we look before each write.
    fn ensure_held(&self) -> Result<(), Error> {
        match fs::symlink_metadata(&self.path) {
            Ok(metadata) if identity(&metadata) == self.identity => Ok(()),
            _ => {
                let message = "the lock was taken away during the run, so a server may be starting";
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
    interlock: Interlock,
    pid_file: PidFile,
    _signalable: Signalable,
    pub control: LockedControl,
    owner: u32,
}

/// What a job needs to write under the lock.
#[derive(Clone, Copy)]
pub(super) struct Writer<'a> {
    interlock: &'a Interlock,
    pid_file: &'a PidFile,
    pub owner: u32,
}

impl Writer<'_> {
    pub(super) fn ensure_held(&self) -> Result<(), Error> {
        self.interlock.ensure_held()?;
        self.pid_file.ensure_held()
    }
}

impl Lock {
    pub(super) fn writer(&self) -> Writer<'_> {
        Writer { interlock: &self.interlock, pid_file: &self.pid_file, owner: self.owner }
    }

    pub(super) fn take(data_dir: &Path, major_version: u32) -> Result<Self, Error> {
        let directory = fs::metadata(data_dir).cannot("examine", data_dir)?;
        let owner = directory.uid();
        if ![0, owner].contains(&sys::effective_uid()) {
            let message = format!("run this as the cluster's owner (user {owner}), or as root");
            return Err(Error::at(ErrorKind::Options, data_dir, message));
        }
        let path = control_file(data_dir);
        let control = open_for_writing(&path, owner)?;
        match control.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                let message = "another pagesum is changing this cluster";
                return Err(Error::at(ErrorKind::InUse, data_dir, message));
            }
            Err(TryLockError::Error(cause)) => return Err(Error::io("lock", &path, cause)),
        }
        let control = LockedControl(control);
        let signalable = Signalable::by(owner).cannot("act for the owner of", data_dir)?;
        let draft = data_dir.join(DRAFT_NAME);
        let write = |path: &Path| write_pid_file(path, data_dir, &directory, signalable.pid());
        let _ = fs::remove_file(&draft);
        let pid_file = (write(&draft).cannot("write", &draft))
            .and_then(|file| publish(file, &draft, data_dir, write));
        let _ = fs::remove_file(&draft);
        let pid_file = pid_file?;
        let interlock = Interlock::take(Search::new(data_dir, &directory, major_version))?;
        ensure_no_server_process(data_dir)?;
        Ok(Self { interlock, pid_file, _signalable: signalable, control, owner })
    }
}

pub(super) fn open_for_writing(path: &Path, owner: u32) -> Result<File, Error> {
    let file = sys::open_regular(path, true).cannot("open for writing", path)?;
    if owner != sys::effective_uid() && file.metadata().cannot("examine", path)?.uid() != owner {
        return Err(Error::not_owned(path, owner));
    }
    Ok(file)
}

/// Fails if a server runs, or may be starting.
pub(super) fn ensure_no_server(data_dir: &Path, major_version: u32) -> Result<(), Error> {
    ensure_no_recorded_server(data_dir)?;
    let directory = fs::metadata(data_dir).cannot("examine", data_dir)?;
    Search::new(data_dir, &directory, major_version).ensure_no_server()?;
    ensure_no_server_process(data_dir)
}

/// Finds a server that has lost its `postmaster.pid`, and whose shared memory we cannot see: it has
/// none yet, is in another IPC namespace, or uses a key that we do not expect.
fn ensure_no_server_process(data_dir: &Path) -> Result<(), Error> {
    let deadline = Instant::now() + EXIT_TIME;
    while data_dir::any_unrecorded_server_in(data_dir) {
        if Instant::now() >= deadline {
            let message = "a server is running without postmaster.pid; shut it down first";
            return Err(Error::at(ErrorKind::InUse, data_dir, message));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}

fn ensure_no_recorded_server(data_dir: &Path) -> Result<(), Error> {
    let Some(pid) = data_dir::recorded_pid(data_dir)? else { return Ok(()) };
    if data_dir::is_server(pid, data_dir) || data_dir::any_server_in(data_dir) {
        let message = format!("a server (process {pid}) is running; shut it down first");
        return Err(Error::at(ErrorKind::InUse, data_dir, message));
    }
    Ok(())
}

fn write_pid_file(
    path: &Path,
    data_dir: &Path,
    directory: &Metadata,
    pid: i64,
) -> io::Result<File> {
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    let filled = fill_pid_file(&mut file, data_dir, directory, pid);
    filled.map(|()| file).inspect_err(|_| drop(fs::remove_file(path)))
}

fn fill_pid_file(
    file: &mut File,
    data_dir: &Path,
    directory: &Metadata,
    pid: i64,
) -> io::Result<()> {
    if directory.uid() != sys::effective_uid() {
        fchown(&*file, Some(directory.uid()), Some(directory.gid()))?;
    }
    // A share may have fixed modes, and the file is its owner's to read in any case.
    let _ = file.set_permissions(fs::Permissions::from_mode(0o600 | directory.mode() & 0o040));
    let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs());
    // The minus sign marks a single-user server, which `pg_ctl stop` leaves alone.
    let text = format!("-{pid}\n{}\n{now}\n", printable(std::path::absolute(data_dir)?));
    file.write_all(text.as_bytes())?;
    // After a power failure the file must not be there and empty.
    file.sync_all()
}

/// Makes the draft the lock. Without hard links, as on an SMB share, it writes the lock in place
/// as the server does; a kill in that moment leaves an empty file to be removed by hand.
fn publish(
    draft_file: File,
    draft: &Path,
    data_dir: &Path,
    write: impl Fn(&Path) -> io::Result<File>,
) -> Result<PidFile, Error> {
    let path = pid_file(data_dir);
    let is_taken = |error: &io::Error| error.kind() == io::ErrorKind::AlreadyExists;
    let create = || match fs::hard_link(draft, &path) {
        Ok(()) => draft_file.try_clone(),
        Err(error) if is_taken(&error) => Err(error),
        Err(_) => write(&path),
    };
    let mut created = create();
    if created.as_ref().is_err_and(is_taken) {
        remove_if_stale(data_dir)?;
        created = create();
    }
    if created.as_ref().is_err_and(is_taken) {
        return Err(taken_meanwhile(&path));
    }
    let file = created.cannot("create", &path)?;
    let identity = identity(&file.metadata().cannot("examine", &path)?);
    Ok(PidFile { path, identity, _file: file })
}

/// Another program may find the same file stale, and put its own in its place before we remove it.
/// So it is moved aside, which only one can do, and put back if it is not the one that was judged.
fn remove_if_stale(data_dir: &Path) -> Result<(), Error> {
    let (path, aside) = (pid_file(data_dir), data_dir.join(STALE_NAME));
    let is_gone = |error: &io::Error| error.kind() == io::ErrorKind::NotFound;
    // While it is open, no new file can get its number.
    let judged = match sys::open_regular(&path, false) {
        Err(error) if is_gone(&error) => return Ok(()),
        file => file.cannot("open", &path)?,
    };
    let stale = identity(&judged.metadata().cannot("examine", &path)?);
    let is_stale = |path: &Path| fs::metadata(path).is_ok_and(|it| identity(&it) == stale);
    ensure_no_recorded_server(data_dir)?;
    match is_stale(&path).then(|| fs::rename(&path, &aside)) {
        None => return Ok(()),
        Some(Err(error)) if is_gone(&error) => return Ok(()),
        Some(moved) => moved.cannot("remove", &path)?,
    }
    if is_stale(&aside) {
        return fs::remove_file(&aside).cannot("remove", &aside);
    }
    fs::rename(&aside, &path).cannot("put back", &path)?;
    Err(taken_meanwhile(&path))
}

fn taken_meanwhile(path: &Path) -> Error {
    Error::at(ErrorKind::InUse, path, "a server or another program has just locked the cluster")
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}
