//! Presents a server's archived WAL as a restore would copy it.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::index::{self, WalName};
use crate::catalog::Archive;
use crate::decode::buffered;
use crate::files::{Files, Form, StoredFiles};
use crate::managed::{ManagedArchive, Rules};
use crate::problem::Problem;
use crate::store::{Names, Store};

/// Barman lists a file just after it has moved it into the archive.
const LISTING_DELAY: Duration = Duration::from_secs(60);
const ADVICE: &str = "run `barman rebuild-xlogdb`";

/// barman-cloud keeps no index, and Barman makes a lost one anew.
struct Index(Option<Vec<WalName>>);

impl Rules for Index {
    fn is_served(&self, name: &str) -> bool {
        let both = self.0.as_ref().zip(WalName::parse(name));
        both.is_none_or(|(listed, name)| listed.binary_search(&name).is_ok())
    }
}

pub fn open(store: &Arc<Store>, path: &Path) -> Result<Archive, Problem> {
    let unlisted = |cause| Problem::of_listing(path, &cause);
    let files = StoredFiles::new(store, path, Form::MaybeSnappy).map_err(unlisted)?;
    let top = store.names(path).map_err(unlisted)?;
    // Since version 3.12, the name begins with that of the server.
    let indexes = top.keys().filter(|name| name.as_encoded_bytes().ends_with(b"xlog.db"));
    let index = indexes.map(|name| path.join(name));
    let (mut listed, mut problems) = (None, Vec::new());
    if let Some(index) = index.max_by_key(|it| store.stamp(it).ok().map(|it| it.modified)) {
        let names = store.read_all(&index).and_then(|it| index::parse(buffered(it)));
        let names = names.map_err(|cause| {
            Problem::of_file(&index, &io::Error::new(cause.kind(), format!("{cause}; {ADVICE}")))
        })?;
        problems = compare(store, (path, &top), &index, &names).map_err(unlisted)?;
        listed = Some(names);
    }
    let files: Arc<dyn Files> = Arc::new(ManagedArchive::new(files, path, Index(listed)));
    Ok(Archive { files, path: path.into(), is_managed: true, problems })
}

/// Any other lost file leaves a hole, which is judged with the ranges of the backups.
fn compare(
    store: &Store,
    (archive, top): (&Path, &Names),
    index: &Path,
    listed: &[WalName],
) -> io::Result<Vec<Problem>> {
    let (mut newest, mut unlisted) = (None, None);
    // Retention takes the oldest segments off the list before it removes them.
    let oldest = listed.iter().find(|it| matches!(it, WalName::Segment(_)));
    for (name, is_directory) in top {
        let inner = is_directory.then(|| store.names(&archive.join(name))).transpose()?;
        let names = inner.iter().flat_map(|it| it.keys()).chain([name]);
        for name in names.filter_map(|it| WalName::parse(it.to_str()?)) {
            newest = newest.max(Some(name));
            let is_expired =
                matches!(name, WalName::Segment(_)) && oldest.is_some_and(|it| name < *it);
            if !is_expired && listed.binary_search(&name).is_err() {
                unlisted.get_or_insert(name);
            }
        }
    }
    let is_at_rest = store.stamp(index)?.modified.elapsed().is_ok_and(|it| it > LISTING_DELAY);
    let lacking = unlisted.filter(|_| is_at_rest).map(|name| {
        let detail =
            format!("it does not list {}, so a restore leaves that out; {ADVICE}", name.path());
        Problem::damage(index, detail)
    });
    let lost = listed.last().filter(|&&it| Some(it) > newest).map(|name| {
        Problem::damage(
            &archive.join(name.path()),
            "it is missing, although Barman has archived it",
        )
    });
    Ok(lacking.into_iter().chain(lost).collect())
}
