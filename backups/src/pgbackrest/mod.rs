//! One stanza of a pgBackRest repository.
//!
//! `backup/STANZA/backup.info` lists the backups. Each has a directory with a manifest, which says for
//! every file in which backup it is stored, and how. `archive/STANZA/archive.info` lists the clusters,
//! each of which has a directory of WAL. Every one of these three files has a copy beside it. In an
//! encrypted repository, each holds the passphrase of the files that it describes.

mod archive;
pub mod block_map;
mod blocks;
mod cipher;
mod directory;
mod encoding;
pub mod info;
pub mod manifest;
mod view;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use pagesum::cluster::Part;

use crate::catalog::{
    Archive, BEING_WRITTEN, Backup, Catalog, Described, Fingerprint, Listing, Opened, Status, Track,
};
use crate::decode::{Bytes, decoded, read_at_most};
use crate::files::{Form, StoredFiles};
use crate::key::Key;
use crate::managed::ManagedArchive;
use crate::problem::{Problem, Severity, unsupported};
use crate::store::Store;
use crate::sync::lock;
use archive::ArchiveRules;
use cipher::{Decryptor, MAGIC};
use directory::Directory;
use info::StanzaInfo;
use manifest::Manifest;
pub use manifest::is_label;
use view::BackupView;

const MAX_INFO_BYTES: u64 = 64 << 20;

pub struct Stanza {
    store: Arc<Store>,
    backups: PathBuf,
    archives: PathBuf,
    passphrases: Vec<Vec<u8>>,
    known: Mutex<Known>,
}

/// What holds until the next listing.
#[derive(Default)]
struct Known {
    manifest_passphrase: Option<String>,
    labels: Vec<String>,
    /// Those of the backups that the last one to be opened may refer to.
    directories: HashMap<String, Arc<Directory>>,
}

/// Whether the second is the same backup as the first, or an earlier one with the same full backup.
fn may_refer_to(label: &str, other: &str) -> bool {
    other <= label && other.split('_').next() == label.split('_').next()
}

/// Reads a file or, failing that, its copy. The loss of one of them is only a warning.
fn load_either<T>(
    path: &Path,
    load: impl Fn(&Path) -> io::Result<T>,
    checks_copy: bool,
) -> Result<(T, Vec<Problem>), Problem> {
    let mut copy = path.to_owned();
    copy.as_mut_os_string().push(".copy");
    let warning = |problem: Problem| {
        Problem::warning(
            &problem.path,
            format!("{}; pgBackRest uses the other copy", problem.detail),
        )
    };
    let load = |path: &Path| load(path).map_err(|cause| Problem::of_file(path, &cause));
    match load(path) {
        Ok(value) => Ok((
            value,
            checks_copy.then(|| load(&copy).err()).flatten().map(warning).into_iter().collect(),
        )),
        Err(first) => match load(&copy) {
            Ok(value) => Ok((value, vec![warning(first)])),
            Err(_) if first.severity == Severity::Error => Err(first),
            Err(second) if second.severity == Severity::Error => Err(second),
            Err(_) => Err(Problem::damage(
                path,
                format!("{}, and its copy is of no use either", first.detail),
            )),
        },
    }
}

impl Stanza {
    pub fn new(store: &Arc<Store>, root: &Path, name: &OsStr, passphrases: &[Vec<u8>]) -> Self {
        Self {
            store: Arc::clone(store),
            backups: root.join("backup").join(name),
            archives: root.join("archive").join(name),
            passphrases: passphrases.into(),
            known: Mutex::default(),
        }
    }

    /// A wrong passphrase cannot be told from a corrupt file, so neither proves damage.
    fn load_info(&self, path: &Path) -> Result<(StanzaInfo, Vec<Problem>), Problem> {
        let load = |path: &Path| {
            let bytes = read_at_most(self.store.read_all(path)?, MAX_INFO_BYTES)?;
            let bytes = bytes.ok_or_else(|| unsupported("it is too long"))?;
            if !bytes.starts_with(MAGIC) {
                return StanzaInfo::parse(&bytes[..]);
            }
            let decrypt = |passphrase: &Vec<u8>| {
                let stored = Box::new(io::Cursor::new(bytes.clone()));
                match StanzaInfo::parse(Decryptor::new(stored, passphrase, true)) {
                    Err(cause) if cause.kind() != io::ErrorKind::Unsupported => None,
                    result => Some(result),
                }
            };
            self.passphrases.iter().find_map(decrypt).unwrap_or_else(|| {
                Err(unsupported(match self.passphrases.len() {
                    0 => "it is encrypted; set PGBACKREST_REPO1_CIPHER_PASS, or give --passphrase-file",
                    _ => "it cannot be decrypted, so the passphrase is wrong or the file is corrupt",
                }))
            })
        };
        load_either(path, load, true)
    }

    fn load_manifest(&self, directory: &Path) -> Result<(Manifest, Vec<Problem>), Problem> {
        let passphrase = lock(&self.known).manifest_passphrase.clone();
        let load = |path: &Path| {
            let stored = self.store.read_all(path)?;
            Manifest::parse(match &passphrase {
                Some(it) => decoded(stored, |stored| {
                    Box::new(Decryptor::new(stored, it.as_bytes(), true)) as Bytes
                }),
                None => stored,
            })
        };
        load_either(&directory.join("backup.manifest"), load, false)
    }

    /// It covers every directory that may hold a file of the backup, so the manifest need not be read.
    fn fingerprint(&self, label: &str) -> Result<Fingerprint, Problem> {
        let Known { labels, directories, .. } = &mut *lock(&self.known);
        directories.retain(|other, _| may_refer_to(label, other));
        let mut all = Fingerprint::default();
        for other in labels.iter().filter(|other| may_refer_to(label, other)) {
            if !directories.contains_key(other) {
                let path = self.backups.join(other);
                let examined = Directory::examine(&self.store, &path)
                    .map_err(|it| Problem::of_listing(&path, &it))?;
                directories.insert(other.clone(), Arc::new(examined));
            }
            all.key.include(Key::of([other.as_bytes(), &directories[other].fingerprint.key.0]));
        }
        Ok(all)
    }

    fn describe(&self, backup: &Backup, track: Track<'_>) -> Result<Described, Problem> {
        let (manifest, mut warnings) = self.load_manifest(&backup.path)?;
        if manifest.label != backup.label {
            let detail = format!("it has the manifest of {}", manifest.label);
            return Err(Problem::damage(&backup.path, detail));
        }
        if let Some(other) = manifest.labels.iter().find(|it| !may_refer_to(&backup.label, it)) {
            let detail = format!("it refers to {other}, which is not an earlier backup of its set");
            return Err(Problem::error(&backup.path, detail));
        }
        let end_lsn = manifest.end_lsn;
        let offline = "it was taken with --no-online, so a restore uses no archived WAL, and none was \
                       checked for it";
        warnings.extend(end_lsn.is_none().then(|| Problem::warning(&backup.path, offline)));
        let directory_of =
            |label| lock(&self.known).directories.get(label).cloned().unwrap_or_default();
        let directories = manifest.labels.iter().map(directory_of).collect();
        let is_of_set = |label: &&String| label.starts_with(&backup.base);
        let set = lock(&self.known).labels.iter().filter(is_of_set).cloned().collect();
        let view = BackupView::new(&self.store, &self.backups, manifest, directories, set);
        let path = view.root.clone();
        let parts = vec![Part::data_directory(track(Arc::new(view)), &path)];
        Ok(Described { path, parts, end_lsn, verifies_files: true, warnings })
    }
}

impl Catalog for Stanza {
    fn list(&self) -> Result<Listing, Problem> {
        lock(&self.known).directories.clear();
        let names = self
            .store
            .names(&self.backups)
            .map_err(|it| Problem::of_listing(&self.backups, &it))?;
        let (info, mut problems) = self.load_info(&self.backups.join("backup.info"))?;
        if let Some((id, current)) = info.clusters.last_key_value()
            && !info.backups.is_empty()
            && info.backups.values().all(|it| it.cluster != *id)
        {
            let detail = format!(
                "the stanza has been upgraded to a cluster of PostgreSQL {}, which has no backup yet",
                current.version
            );
            problems.push(Problem::error(&self.backups, detail));
        }
        let unlisted = |label: &str| {
            let status = Status::Skipped(BEING_WRITTEN);
            (label.to_owned(), Backup::new(label, self.backups.join(label), status))
        };
        let on_disk = names.keys().filter_map(|name| name.to_str()).filter(|name| is_label(name));
        let mut backups: BTreeMap<_, _> = on_disk.map(unlisted).collect();
        for (label, entry) in info.backups {
            let backup = Backup {
                relatives: entry.prior.into_iter().collect(),
                archive: info
                    .clusters
                    .get(&entry.cluster)
                    .map(|it| format!("{} {}", it.version, it.system_identifier)),
                ..Backup::new(&label, self.backups.join(&label), Status::Complete)
            };
            backups.insert(label, backup);
        }
        for (label, backup) in &mut backups {
            backup.base = label.split('_').next().unwrap_or_default().into();
            backup.kind = match label.as_bytes().last() {
                Some(b'D') => "differential",
                Some(b'I') => "incremental",
                _ => "full",
            };
            backup.relatives.extend((backup.base != *label).then(|| backup.base.clone()));
        }
        let labels = backups.keys().cloned().collect();
        *lock(&self.known) =
            Known { manifest_passphrase: info.passphrase, labels, ..Known::default() };
        let mut backups = Vec::from_iter(backups.into_values());
        // A label ends with the time at which its backup began.
        backups.sort_by_key(|it| it.label.rsplit('_').next().map(str::to_owned));
        let clusters = info.clusters.values().map(|it| it.system_identifier.to_string()).collect();
        Ok(Listing { backups, clusters, problems })
    }

    fn open(&self, backup: &Backup) -> Result<Opened<'_>, Problem> {
        let (fingerprint, backup) = (self.fingerprint(&backup.label)?, backup.clone());
        let describe = Box::new(move |track: Track<'_>| self.describe(&backup, track));
        Ok(Opened { fingerprint, is_finished: true, describe })
    }

    /// The two info files may number their clusters differently.
    fn open_archive(&self, name: &str) -> Result<Archive, Problem> {
        let info_path = self.archives.join("archive.info");
        let (info, warnings) = self.load_info(&info_path)?;
        let found = info
            .clusters
            .iter()
            .rfind(|(_, it)| format!("{} {}", it.version, it.system_identifier) == name);
        let (id, cluster) = found
            .ok_or_else(|| Problem::damage(&info_path, "it does not list the backup's cluster"))?;
        let path = self.archives.join(format!("{}-{id}", cluster.version));
        let stored = StoredFiles::new(&self.store, &path, Form::Backup)
            .map_err(|it| Problem::of_listing(&path, &it))?;
        let rules = ArchiveRules::new(&self.store, info.passphrase);
        let files = Arc::new(ManagedArchive::new(stored, &path, rules));
        Ok(Archive { files, path, is_managed: true, problems: warnings })
    }
}
