//! A server's directory of Barman, or its prefix of barman-cloud.
//!
//! | Path | Content |
//! |---|---|
//! | `meta/ID-backup.info`, or `base/ID/backup.info` | The record of a backup |
//! | `base/ID/data` | The data directory, or the archives that pg_basebackup wrote |
//! | `base/ID/OID` | A tablespace |
//! | `base/ID/data.tar`, `data_0001.tar`, `OID.tar` | The archives of barman-cloud, perhaps compressed |
//! | `wals` | The WAL archive. Only barman-cloud gives a compressed segment an ending |

mod archive;
pub mod index;
pub mod info;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pagesum::cluster::{Part, Storage};

use crate::catalog::{
    Archive, BEING_REMOVED, BEING_WRITTEN, Backup, Catalog, Described, Fingerprint, Listing,
    Opened, Status, Track, relate,
};
use crate::decode::read_at_most;
use crate::files::{Form, StoredFiles};
use crate::key::Key;
use crate::problem::{Problem, unsupported};
use crate::store::{Names, Store};
use info::Info;

const MAX_INFO_BYTES: u64 = 1 << 20;
const INFO_ENDING: &str = "-backup.info";

pub struct Server {
    pub store: Arc<Store>,
    pub path: PathBuf,
    /// Its `wals_directory`, if that is not the usual one.
    pub wal_dir: Option<PathBuf>,
}

/// Such as `20270101T033958`.
pub fn is_backup_id(name: &str) -> bool {
    let is_right =
        |(at, byte): (usize, u8)| if at == 8 { byte == b'T' } else { byte.is_ascii_digit() };
    name.len() == 15 && name.bytes().enumerate().all(is_right)
}

/// Whether the directory with these names is a server's. A data directory has a `base` too.
pub fn is_server(store: &Store, path: &Path, names: &Names) -> io::Result<bool> {
    let has = |name: &str| names.contains_key(OsStr::new(name));
    if has("global") || has("PG_VERSION") || !(has("base") || has("wals")) {
        return Ok(false);
    }
    let has_backup = || {
        Ok(store.names(&path.join("base"))?.keys().any(|it| it.to_str().is_some_and(is_backup_id)))
    };
    if has("wals") && (has("base") || has("meta") || has("incoming")) {
        Ok(true)
    } else {
        has_backup()
    }
}

impl Server {
    /// Also gives a key of the fields that matter. Barman rewrites the file when a child is added.
    fn read_info(&self, id: &str) -> Result<(Info, Key), Problem> {
        let in_meta = self.path.join(format!("meta/{id}{INFO_ENDING}"));
        let (path, file) = match self.store.read_all(&in_meta) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                let path = self.path.join(format!("base/{id}/backup.info"));
                let file = self.store.read_all(&path);
                let is_lost = file.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::NotFound);
                let has_meta = || self.store.examine(&self.path.join("meta")).is_ok();
                (if is_lost && has_meta() { in_meta } else { path }, file)
            }
            file => (in_meta, file),
        };
        let bytes = file.and_then(|it| {
            read_at_most(it, MAX_INFO_BYTES)?.ok_or_else(|| unsupported("it is too long"))
        });
        let info =
            bytes.and_then(|it| Info::parse(&it)).map_err(|it| Problem::of_file(&path, &it))?;
        let numbers = Vec::from_iter(info.tablespaces.iter().flat_map(|it| it.to_le_bytes()));
        let key = Key::of([&info.end_lsn.unwrap_or(0).to_le_bytes()[..], &numbers]);
        Ok((info, key))
    }

    fn names(&self, path: &Path) -> Result<Names, Problem> {
        self.store.names(path).map_err(|cause| Problem::of_listing(path, &cause))
    }
}

impl Catalog for Server {
    fn list(&self) -> Result<Listing, Problem> {
        let [base, meta] = ["base", "meta"].map(|name| self.names(&self.path.join(name)));
        let (base, meta) = (base?, meta?);
        let described = meta.keys().filter_map(|name| name.to_str()?.strip_suffix(INFO_ENDING));
        let ids: BTreeSet<_> = base
            .keys()
            .filter_map(|it| it.to_str())
            .chain(described)
            .filter(|it| is_backup_id(it))
            .collect();
        let mut listing = Listing::default();
        for id in ids {
            let path = self.path.join("base").join(id);
            let mut backup =
                Backup { archive: Some(String::new()), ..Backup::new(id, path, Status::Complete) };
            match self.read_info(id) {
                Ok((info, _)) => {
                    let is_deleted = meta.contains_key(OsStr::new(&format!("{id}-delete_this")));
                    let unfinished = info.unfinished.or(is_deleted.then_some(BEING_REMOVED));
                    backup.status = unfinished.map_or(Status::Complete, Status::Skipped);
                    backup.kind = if info.parent.is_some() { "incremental" } else { "full" };
                    backup.parent = info.parent;
                    listing.clusters.extend(info.system_identifier);
                }
                Err(_)
                    if base.contains_key(OsStr::new(id))
                        && self.names(&backup.path).is_ok_and(|it| it.is_empty()) =>
                {
                    backup.status = Status::Skipped(BEING_WRITTEN);
                }
                Err(problem) => {
                    (backup.status, backup.kind) = (Status::Refused(problem), "unknown")
                }
            }
            listing.backups.push(backup);
        }
        relate(&mut listing.backups);
        Ok(listing)
    }

    fn open(&self, backup: &Backup) -> Result<Opened<'_>, Problem> {
        let ((info, key), path) = (self.read_info(&backup.label)?, backup.path.clone());
        let names = self.names(&path)?;
        let names = Vec::from_iter(names.keys().filter_map(|it| it.to_str()).map(str::to_owned));
        let tars = Vec::from_iter(names.iter().filter(|name| name.contains(".tar")).cloned());
        let form = if tars.iter().any(|it| it.ends_with(".snappy")) {
            Form::MaybeSnappy
        } else {
            Form::Backup
        };
        let files = StoredFiles::new(&self.store, &path, form)
            .map_err(|it| Problem::of_listing(&path, &it))?;
        let mut fingerprint = Fingerprint::of_directory(&self.store, &path);
        fingerprint.key.include(key);
        let has_data = names.iter().any(|name| name == "data");
        let describe = move |track: Track<'_>| {
            let storage = track(Arc::new(files));
            let described = match has_data {
                true => describe_directory(storage, &path, &info),
                false => describe_archives(storage, &path, &tars, &info.tablespaces),
            };
            Ok(Described { end_lsn: info.end_lsn, ..described? })
        };
        Ok(Opened { fingerprint, is_finished: true, describe: Box::new(describe) })
    }

    fn open_archive(&self, _: &str) -> Result<Archive, Problem> {
        archive::open(&self.store, &self.wal_dir.clone().unwrap_or(self.path.join("wals")))
    }
}

fn describe_directory(
    storage: Arc<dyn Storage>,
    path: &Path,
    info: &Info,
) -> Result<Described, Problem> {
    let data = path.join("data");
    let mut described = Described::detect(Arc::clone(&storage), &data)?;
    // With compression, the tablespaces are archives beside the main one.
    let is_plain = ["global", "base"].iter().any(|name| storage.examine(&data.join(name)).is_ok());
    // Without its label a server would start from the wrong checkpoint, and without its manifest
    // pg_combinebackup refuses an incremental backup.
    let needed = [("backup_label", is_plain), ("backup_manifest", info.parent.is_some())];
    for path in needed.iter().filter(|it| it.1).map(|it| data.join(it.0)) {
        storage.examine(&path).map_err(|cause| Problem::of_file(&path, &cause))?;
    }
    for &oid in info.tablespaces.iter().filter(|_| is_plain) {
        let link = data.join(format!("pg_tblspc/{oid}"));
        if info.parent.is_some() && storage.read_link(&link).is_some() {
            let [target, own] =
                [&link, &path.join(oid.to_string())].map(|it| storage.local_path(it));
            let detail = "it leads out of the backup, as after a move of Barman's home; Barman cannot \
                          restore an incremental backup until the link is corrected";
            described.warnings.extend((target != own).then(|| Problem::warning(&link, detail)));
        }
        let tablespace = path.join(oid.to_string());
        let is_in_place = || storage.read_link(&link).is_none() && storage.examine(&link).is_ok();
        match storage.examine(&tablespace) {
            _ if is_in_place() => {}
            Ok(_) => described.parts.push(Part::tablespace(Arc::clone(&storage), tablespace, oid)),
            Err(cause) => return Err(Problem::of_file(&tablespace, &cause)),
        }
    }
    Ok(described)
}

/// The parts of an archive are numbered, so only the loss of its last ones leaves no gap.
fn describe_archives(
    storage: Arc<dyn Storage>,
    path: &Path,
    tars: &[String],
    tablespaces: &[u32],
) -> Result<Described, Problem> {
    let stems = BTreeSet::from_iter(tars.iter().filter_map(|name| name.split('.').next()));
    let earlier = stems.iter().filter_map(|stem| {
        let (name, number) = stem.split_once('_')?;
        Some(match number.parse::<u32>().ok()? {
            ..=1 => name.to_owned(),
            number => format!("{name}_{:04}", number - 1),
        })
    });
    let mut needed = ["data".to_owned()]
        .into_iter()
        .chain(tablespaces.iter().map(u32::to_string))
        .chain(earlier);
    if let Some(lost) = needed.find(|stem| !stems.contains(&stem[..])) {
        let name = if tars.is_empty() { lost } else { format!("{lost}.tar") };
        return Err(Problem::damage(&path.join(name), "it is missing"));
    }
    let mut parts =
        Vec::from_iter(tars.iter().map(|name| Part::tar(Arc::clone(&storage), path.join(name))));
    parts.push(Part::manifest_directory(storage, path));
    Ok(Described { path: path.into(), parts, ..Described::default() })
}
