//! A server's directory of Barman, or its prefix of barman-cloud.
//!
//! | Path | Content |
//! |---|---|
//! | `meta/ID-backup.info`, or `base/ID/backup.info` | Lines of `name=value`, with Python's values |
//! | `base/ID/data` | The data directory, or the archives that pg_basebackup wrote |
//! | `base/ID/OID` | A tablespace |
//! | `base/ID/data.tar`, `data_0001.tar`, `OID.tar` | The archives of barman-cloud, perhaps compressed |
//! | `wals` | The WAL archive. Only barman-cloud gives a compressed segment an ending |

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pagesum::cluster::{Part, Storage};

use crate::catalog::{
    Archive, BEING_REMOVED, BEING_WRITTEN, Backup, Catalog, Described, Fingerprint, Listing,
    Opened, Status, parse_lsn, relate,
};
use crate::decode::read_at_most;
use crate::files::{Form, StoredFiles};
use crate::key::Key;
use crate::plain::open_archive;
use crate::problem::{Problem, corrupt, unsupported};
use crate::store::{Names, Store};

const MAX_INFO_BYTES: u64 = 1 << 20;
const INFO_ENDING: &str = "-backup.info";

pub struct Server {
    pub store: Arc<Store>,
    pub path: PathBuf,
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

/// What a `backup.info` says.
#[derive(Debug)]
pub struct Info {
    /// Why Barman would not restore it.
    unfinished: Option<&'static str>,
    end_lsn: Option<u64>,
    parent: Option<String>,
    system_identifier: Option<String>,
    tablespaces: Vec<u32>,
}

impl Info {
    pub fn parse(bytes: &[u8]) -> io::Result<Self> {
        let text = str::from_utf8(bytes).map_err(|_| corrupt("it is not text"))?;
        let lines = text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
        let fields: Option<BTreeMap<_, _>> = lines.map(|line| line.split_once('=')).collect();
        let fields = fields.ok_or_else(|| corrupt("a line is not a name with a value"))?;
        let field = |name| fields.get(name).map(|it| it.trim()).filter(|it| *it != "None");
        let lacks = |name| corrupt(format!("it has no valid {name}"));
        let unfinished = match field("status").ok_or_else(|| lacks("status"))? {
            "DONE" => None,
            "FAILED" => Some("Barman has marked it as failed"),
            "WAITING_FOR_WALS" => Some("Barman is waiting for its WAL"),
            "EMPTY" | "STARTED" | "SYNCING" => Some(BEING_WRITTEN),
            other => return Err(unsupported(format!("its status {other} is not known"))),
        };
        let info = Self {
            unfinished,
            end_lsn: field("end_xlog").and_then(parse_lsn),
            parent: field("parent_backup_id").map(Into::into),
            system_identifier: field("systemid").map(Into::into),
            tablespaces: field("tablespaces").map(oids_in).unwrap_or_default(),
        };
        let is_tested = matches!(field("mode"), None | Some("postgres" | "rsync-concurrent"));
        let refusal = match () {
            () if unfinished.is_some() => return Ok(info),
            () if info.end_lsn.is_none() => return Err(lacks("end_xlog")),
            () if field("version").is_none() => return Err(lacks("version")),
            () if field("snapshots_info").is_some() => "consists of disk snapshots",
            () if field("encryption").is_some() => "is encrypted",
            () if !is_tested => "was taken with a method other than rsync or postgres",
            () => return Ok(info),
        };
        Err(unsupported(format!(
            "the backup {refusal}, which is not read; restore it, and check that"
        )))
    }
}

/// The numbers outside the strings of a list such as `[('space', 16384, '/srv/space')]`.
fn oids_in(list: &str) -> Vec<u32> {
    let (mut outside, mut quote, mut characters) = (String::new(), None, list.chars());
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None, '\'' | '"') => quote = Some(character),
            (None, _) => outside.push(character),
            (Some(_), '\\') => _ = characters.next(),
            (Some(open), _) => quote = quote.filter(|_| character != open),
        }
    }
    outside.split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse().ok()).collect()
}

impl Server {
    /// Also gives a key of the fields that matter. Barman rewrites the file when a child is added.
    fn read_info(&self, id: &str) -> Result<(Info, Key), Problem> {
        let in_meta = self.path.join(format!("meta/{id}{INFO_ENDING}"));
        let (path, file) = match self.store.read_all(&in_meta) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                let path = self.path.join(format!("base/{id}/backup.info"));
                let file = self.store.read_all(&path);
                (path, file)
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
                Err(problem) => backup.status = Status::Refused(problem),
            }
            listing.backups.push(backup);
        }
        relate(&mut listing.backups);
        Ok(listing)
    }

    fn open(&self, backup: &Backup) -> Result<Opened, Problem> {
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
        let describe = move |storage: Arc<dyn Storage>| {
            let described = match has_data {
                true => describe_directory(storage, &path, &info.tablespaces),
                false => describe_archives(storage, &path, &tars, &info.tablespaces),
            };
            Ok(Described { end_lsn: info.end_lsn, ..described? })
        };
        let (files, describe) = (Arc::new(files), Box::new(describe));
        Ok(Opened { files, fingerprint, is_finished: true, warnings: Vec::new(), describe })
    }

    fn open_archive(&self, _: &str) -> Result<Archive, Problem> {
        open_archive(&self.store, &self.path.join("wals"), Form::MaybeSnappy)
    }
}

fn describe_directory(
    storage: Arc<dyn Storage>,
    path: &Path,
    tablespaces: &[u32],
) -> Result<Described, Problem> {
    let data = path.join("data");
    let mut described = Described::detect(Arc::clone(&storage), &data)?;
    // With compression, the tablespaces are archives beside the main one.
    let is_plain = ["global", "base"].iter().any(|name| storage.examine(&data.join(name)).is_ok());
    for &oid in tablespaces.iter().filter(|_| is_plain) {
        let tablespace = path.join(oid.to_string());
        let is_in_place = || {
            storage.read_link(&data.join(format!("pg_tblspc/{oid}"))).is_none()
                && storage.examine(&data.join(format!("pg_tblspc/{oid}"))).is_ok()
        };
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
