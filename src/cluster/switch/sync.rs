//! Makes files durable on threads of its own, while the jobs go on.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{SendError, SyncSender, sync_channel};
use std::sync::{Mutex, OnceLock};
use std::thread;

use super::options::SyncMethod;
use crate::cluster::error::{Context, Error};
use crate::cluster::format::names::RelationName;
use crate::cluster::format::paths::place_of_directory;
use crate::cluster::sys::{self, lock};

/// Syncs that wait side by side share one commit of the file system's journal.
const MAX_THREADS: usize = 16;
const MAX_QUEUED: usize = 32;

/// The first error of a run, at which all threads stop.
#[derive(Default)]
pub(super) struct Failure(OnceLock<Error>);

impl Failure {
    pub(super) fn note(&self, result: Result<(), Error>) {
        if let Err(error) = result {
            let _ = self.0.set(error);
        }
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        self.0.get().cloned().map_or(Ok(()), Err)
    }
}

pub(super) struct Syncer<'a> {
    method: SyncMethod,
    queue: Option<SyncSender<(File, PathBuf)>>,
    /// For `syncfs`: the first file seen on each device, open since before the writes to it.
    devices: Mutex<HashMap<u64, (File, PathBuf)>>,
    pub failure: &'a Failure,
}

/// Runs `work`, and returns once every file that it submitted is durable.
///
/// A failed sync is final: the system may have dropped the data, and will not say so twice.
pub(super) fn with_syncer(method: SyncMethod, work: impl FnOnce(&Syncer<'_>)) -> Result<(), Error> {
    let failure = Failure::default();
    let share = sys::spare_descriptors() / 8;
    let (sender, receiver) = sync_channel::<(File, PathBuf)>(share.min(MAX_QUEUED));
    let receiver = Mutex::new(receiver);
    let next = || lock(&receiver).recv().ok();
    let serve = || {
        while let Some((file, path)) = next() {
            if failure.check().is_ok() {
                failure.note(sync_file(&file, &path));
            }
        }
    };
    thread::scope(|scope| {
        let wanted = if method == SyncMethod::Fsync { share.min(MAX_THREADS) } else { 0 };
        let builder = || thread::Builder::new().name("pagesum-sync".into());
        let threads = (0..wanted).flat_map(|_| builder().spawn_scoped(scope, serve)).count();
        let queue = (threads > 0).then_some(sender);
        let syncer = Syncer { method, queue, devices: Mutex::default(), failure: &failure };
        work(&syncer);
        for (file, path) in lock(&syncer.devices).values().take_while(|_| failure.check().is_ok()) {
            failure.note(sys::sync_file_system(file).cannot("sync the file system", path));
        }
    });
    failure.check()
}

fn sync_file(file: &File, path: &Path) -> Result<(), Error> {
    match file.sync_all() {
        // Some file systems cannot sync a directory.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput && path.is_dir() => Ok(()),
        result => result.cannot("sync", path),
    }
}

impl Syncer<'_> {
    /// Takes the descriptor that wrote, because one opened later may not hear of a failed write.
    pub(super) fn submit(&self, file: File, path: &Path) -> Result<(), Error> {
        match (self.method, &self.queue) {
            (SyncMethod::None, _) => Ok(()),
            (SyncMethod::Syncfs, _) => {
                let device = file.metadata().cannot("examine", path)?.dev();
                lock(&self.devices).entry(device).or_insert_with(|| (file, path.to_owned()));
                Ok(())
            }
            (SyncMethod::Fsync, Some(queue)) => queue
                .send((file, path.to_owned()))
                .or_else(|SendError((file, _))| sync_file(&file, path)),
            (SyncMethod::Fsync, None) => sync_file(&file, path),
        }
    }

    /// Submits all directories and files under a data directory, with or without the relations. Links
    /// are followed where PostgreSQL has them: at `pg_wal` and in `pg_tblspc`.
    pub(super) fn submit_tree(&self, data_dir: &Path, with_relations: bool) -> Result<(), Error> {
        self.submit_directory(data_dir, Path::new(""), with_relations)
    }

    fn submit_directory(
        &self,
        path: &Path,
        inner: &Path,
        with_relations: bool,
    ) -> Result<(), Error> {
        let Some(entries) = unless_denied(fs::read_dir(path)).cannot("list", path)? else {
            return Ok(());
        };
        let skips_relations =
            !with_relations && place_of_directory(inner.as_os_str().as_bytes()).is_some();
        for entry in entries {
            self.failure.check()?;
            let entry = entry.cannot("list", path)?;
            let (path, name) = (entry.path(), entry.file_name());
            let kind = entry.file_type().cannot("examine", &path)?;
            let is_done = skips_relations && RelationName::parse(name.as_bytes()).is_some();
            let below = inner.join(name);
            let may_link = inner == Path::new("pg_tblspc") || below == Path::new("pg_wal");
            if kind.is_dir() || may_link && path.is_dir() {
                self.submit_directory(&path, &below, with_relations)?;
            } else if kind.is_file() && !is_done {
                let file = unless_denied(sys::open_regular(&path, false)).cannot("open", &path)?;
                file.map_or(Ok(()), |file| self.submit(file, &path))?;
            }
        }
        self.submit(File::open(path).cannot("open", path)?, path)
    }
}

/// What the owner may not read, such as `lost+found`, is not the server's either.
fn unless_denied<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(None),
        result => result.map(Some),
    }
}
