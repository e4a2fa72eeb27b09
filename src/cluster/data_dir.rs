//! What a data directory on disk tells about itself: its `pg_control`, and whether a server runs.

use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, str};

use super::error::{Context, Error, ErrorKind};
use super::format::control::{ControlFile, SECTOR_BYTES};
use super::storage::interface::Storage;
use super::storage::local::LocalStorage;
use super::sys;

impl ControlFile {
    /// Reads `global/pg_control` in a data directory, even while a server rewrites it.
    ///
    /// # Errors
    /// The file cannot be read, is corrupt, or is of an unknown version.
    pub fn read(data_dir: impl AsRef<Path>) -> Result<Self, Error> {
        Self::read_from(&LocalStorage::default(), data_dir.as_ref())
    }

    pub(crate) fn read_from(storage: &dyn Storage, data_dir: &Path) -> Result<Self, Error> {
        let path = control_file(data_dir);
        let read = || {
            let mut bytes = Vec::new();
            let file = storage.open_regular(&path).cannot("open", &path)?.into_reader();
            file.take(SECTOR_BYTES as u64).read_to_end(&mut bytes).cannot("read", &path)?;
            Self::parse(&bytes).map_err(|error| error.with_path(&path))
        };
        for _ in 0..4 {
            match read() {
                Err(error) if error.kind() == ErrorKind::BadControlFile => {
                    std::thread::sleep(Duration::from_millis(10));
                }
                result => return result,
            }
        }
        read()
    }
}

/// It is generous, so that a cluster that has lost `pg_control` is reported as such.
pub(crate) fn is_data_directory(storage: &dyn Storage, path: &Path) -> bool {
    let has = |name: &str| storage.exists(&path.join(name));
    has("global/pg_control") || has("global") && has("base") || has("PG_VERSION") && has("base")
}

pub(crate) fn is_running(data_dir: &Path, control: Option<&ControlFile>) -> bool {
    match recorded_pid(data_dir) {
        Ok(None) => false,
        Ok(Some(pid)) if is_server(pid, data_dir) => true,
        _ => !control.is_some_and(ControlFile::is_shut_down) && any_server_in(data_dir),
    }
}

pub(crate) fn control_file(data_dir: &Path) -> PathBuf {
    data_dir.join("global/pg_control")
}

pub(crate) fn pid_file(data_dir: &Path) -> PathBuf {
    data_dir.join("postmaster.pid")
}

/// The process that `postmaster.pid` names, if the file is there.
pub(crate) fn recorded_pid(data_dir: &Path) -> Result<Option<i32>, Error> {
    let path = pid_file(data_dir);
    let file = match sys::open_regular(&path, false) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        result => result.cannot("open", &path)?,
    };
    let mut bytes = Vec::new();
    file.take(32).read_to_end(&mut bytes).cannot("read", &path)?;
    let line = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
    // A single-user server writes its number negated.
    let pid = str::from_utf8(line).ok().and_then(|line| line.parse::<i32>().ok()?.checked_abs());
    let message = "it names no process: a server is starting, or crashed as it did";
    pid.filter(|&pid| pid > 0).map(Some).ok_or_else(|| Error::at(ErrorKind::InUse, &path, message))
}

/// Whether this process may be a server on this data directory. A number alone proves little
/// after a reboot, so where `/proc` tells, it must also work in that directory, as servers do.
pub(crate) fn is_server(pid: i32, data_dir: &Path) -> bool {
    if !sys::process_exists(pid) {
        return false;
    }
    let process = PathBuf::from(format!("/proc/{pid}"));
    // A container gives out the same few numbers at each start, so a stale file may name us or our
    // shell. The server makes the same exception.
    if [std::process::id(), parent_id()].contains(&pid.unsigned_abs()) {
        return has_server_name(&process).unwrap_or(true);
    }
    match works_in(&process, data_dir) {
        Ok(same) => same,
        // A process without a working directory is dead, and only not yet reaped.
        Err(error) if error.kind() == io::ErrorKind::NotFound => !process.join("comm").exists(),
        Err(_) => has_server_name(&process).unwrap_or(true),
    }
}

/// Whether any process that we can see serves this data directory. It finds a server in a
/// container, whose `postmaster.pid` holds a number of another namespace.
pub(crate) fn any_server_in(data_dir: &Path) -> bool {
    processes_in(data_dir).any(|process| has_server_name(&process).unwrap_or(false))
}

/// The same where no `postmaster.pid` suggests a server. The name must then match exactly, as a
/// script such as `postgresql-setup` may work in the directory too.
pub(crate) fn any_unrecorded_server_in(data_dir: &Path) -> bool {
    processes_in(data_dir).any(|process| {
        let name = fs::read_to_string(process.join("comm")).unwrap_or_default();
        matches!(name.trim_end(), "postgres" | "postmaster") && !is_logger(&process)
    })
}

fn processes_in(data_dir: &Path) -> impl Iterator<Item = PathBuf> {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    processes.map(|entry| entry.path()).filter(|it| works_in(it, data_dir).unwrap_or(false))
}

/// The logging collector touches no data, and outlives its server while anything holds its pipe.
fn is_logger(process: &Path) -> bool {
    let title = fs::read_to_string(process.join("cmdline")).unwrap_or_default();
    title.starts_with("postgres: ") && title.trim_end_matches([' ', '\0']).ends_with(": logger")
}

fn works_in(process: &Path, directory: &Path) -> io::Result<bool> {
    let (theirs, ours) = (fs::metadata(process.join("cwd"))?, fs::metadata(directory)?);
    Ok((theirs.dev(), theirs.ino()) == (ours.dev(), ours.ino()))
}

fn has_server_name(process: &Path) -> io::Result<bool> {
    let name = fs::read_to_string(process.join("comm"))?;
    Ok(name.contains("postgres") || name.contains("postmaster"))
}
