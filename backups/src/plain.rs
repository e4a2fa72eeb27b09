//! A directory that has one subdirectory for each backup, as pg_basebackup writes them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pagesum::cluster::{printable, read_backup_label};

use crate::catalog::{
    Archive, Backup, Catalog, Described, Fingerprint, Listing, Opened, Status, relate,
};
use crate::files::{Form, StoredFiles};
use crate::problem::Problem;
use crate::store::{Names, Store};

pub struct Directory {
    pub store: Arc<Store>,
    pub path: PathBuf,
    pub wal_dir: Option<PathBuf>,
}

fn has_name_with(names: &Names, start: &str) -> bool {
    names.keys().any(|name| name.as_encoded_bytes().starts_with(start.as_bytes()))
}

/// A cluster that was restored from a backup keeps the manifest, but has options of its own.
pub fn is_backup(names: &Names) -> bool {
    let has = |name| has_name_with(names, name);
    let has_label = names.contains_key(OsStr::new("backup_label"));
    has_label
        || has("base.tar")
        || has("backup_manifest") && !has("postmaster.") && !has("backup_label.old")
}

fn is_archive(name: &OsStr) -> bool {
    [".tar", ".tgz"].iter().any(|it| name.to_string_lossy().contains(it))
}

impl Directory {
    fn describe(
        &self,
        label: &str,
        path: &Path,
    ) -> (Backup, Option<pagesum::cluster::BackupLabel>) {
        let layout = Described::detect(self.store.clone(), path).ok();
        let read = layout.and_then(|layout| read_backup_label(&layout).ok()?);
        let mut backup = Backup::new(label, path.into(), Status::Complete);
        backup.archive = self.wal_dir.as_ref().map(|_| String::new());
        if read.as_ref().is_some_and(|it| it.builds_on.is_some()) {
            backup.kind = "incremental";
        }
        (backup, read)
    }
}

impl Catalog for Directory {
    fn list(&self) -> Result<Listing, Problem> {
        let names =
            self.store.names(&self.path).map_err(|it| Problem::of_listing(&self.path, &it))?;
        let (mut listing, mut found) = (Listing::default(), Vec::new());
        for (name, _) in
            names.iter().filter(|(name, is_directory)| !**is_directory && is_archive(name))
        {
            let detail =
                "it is not in a backup's directory, and was not checked; give it by its own path";
            listing.problems.push(Problem::error(&self.path.join(name), detail));
        }
        for (name, _) in
            names.into_iter().filter(|(name, is_directory)| *is_directory && name != "lost+found")
        {
            let (label, path) = (printable(&name), self.path.join(&name));
            let is_wal = |it: &PathBuf| self.store.canonical(it) == self.store.canonical(&path);
            match self.store.names(&path) {
                _ if self.wal_dir.as_ref().is_some_and(is_wal) => {}
                Ok(names) if is_backup(&names) => found.push(self.describe(&label, &path)),
                Ok(names)
                    if ["pg_wal.tar", "PG_VERSION", "global"]
                        .iter()
                        .any(|it| has_name_with(&names, it)) =>
                {
                    let problem = Problem::error(
                        &path,
                        "it has files of a cluster, but is not a whole backup",
                    );
                    found.push((Backup::new(&label, path, Status::Refused(problem)), None));
                }
                Ok(_) => listing
                    .problems
                    .push(Problem::warning(&path, "it is not a backup, and was left out")),
                Err(cause) => {
                    let status = Status::Refused(Problem::of_listing(&path, &cause));
                    found.push((Backup::new(&label, path, status), None));
                }
            }
        }
        // A backup without a readable label comes last, so that `latest` cannot pass over it.
        // LSNs do not order the backups of different clusters or timelines, so the time comes first.
        found.sort_by_key(|(_, label)| {
            (label.is_none(), label.as_ref().map(|it| (it.start_time.clone(), it.start)))
        });
        for (backup, label) in &found {
            let wanted = label.as_ref().and_then(|it| it.builds_on);
            let parent = found
                .iter()
                .rfind(|it| wanted.is_some() && it.1.as_ref().map(|it| it.start) == wanted);
            let mut backup =
                Backup { parent: parent.map(|it| it.0.label.clone()), ..backup.clone() };
            if wanted.is_some() && parent.is_none() {
                let detail = "the backup that it builds on is not in this directory, or its label cannot be read";
                backup.status = Status::Refused(Problem::error(&backup.path, detail));
            }
            listing.backups.push(backup);
        }
        relate(&mut listing.backups);
        Ok(listing)
    }

    fn open(&self, backup: &Backup) -> Result<Opened<'_>, Problem> {
        let path = backup.path.clone();
        let unlisted = |cause| Problem::of_listing(&path, &cause);
        let files = StoredFiles::new(&self.store, &path, Form::Backup).map_err(unlisted)?;
        let names = self.store.names(&path).map_err(unlisted)?;
        Ok(Opened {
            fingerprint: Fingerprint::of_directory(&self.store, &path),
            is_finished: has_name_with(&names, "backup_manifest")
                && !has_name_with(&names, "backup_manifest.tmp"),
            describe: Box::new(move |track| Described::detect(track(Arc::new(files)), &path)),
        })
    }

    fn open_archive(&self, _: &str) -> Result<Archive, Problem> {
        open_archive(&self.store, self.wal_dir.as_deref().unwrap_or(&self.path))
    }
}

pub fn open_archive(store: &Arc<Store>, path: &Path) -> Result<Archive, Problem> {
    let files =
        StoredFiles::new(store, path, Form::Backup).map_err(|it| Problem::of_listing(path, &it))?;
    Ok(Archive {
        files: Arc::new(files),
        path: path.into(),
        is_managed: false,
        problems: Vec::new(),
    })
}
