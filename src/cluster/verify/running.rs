//! A running server creates and drops files all the time, so what its directories show counts only
//! if it lasts. This looks at them again.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use crate::cluster::catalog::tables::{Catalogs, Doubt, MapFault};
use crate::cluster::format::control::ControlFile;
use crate::cluster::format::paths::Place;
use crate::cluster::judge::suspect::{Observation, Suspect};
use crate::cluster::judge::target::Judge;
use crate::cluster::scan::live::RecheckPolicy;
use crate::cluster::storage::interface::{FileKind, Storage};

/// Dropping a relation leaves a gap for as long as it takes to delete a segment.
const FILE_TIME_FACTOR: u32 = 10;

/// Confirms each suspect whose observations stay true for long enough, and dismisses the others.
pub(super) fn confirm_lasting(
    judge: &Judge<'_>,
    policy: &RecheckPolicy<'_>,
    storage: &dyn Storage,
    catalogs: Option<&Catalogs<'_>>,
) {
    let (mut suspects, began) = (judge.take_suspects(), Instant::now());
    while !suspects.is_empty() && !policy.meter.is_stopped() {
        let waited = began.elapsed();
        catalogs.inspect(|catalogs| catalogs.forget_transactions());
        let mut look = Look { storage, catalogs, named: BTreeMap::new() };
        let before = suspects.len();
        suspects.retain(|suspect| suspect.observations.iter().all(|it| look.holds(it)));
        judge.builder.lock().changed_files += (before - suspects.len()) as u64;
        let has_lasted = |suspect: &mut Suspect| {
            waited >= policy.time() * if suspect.is_about_one_page() { 1 } else { FILE_TIME_FACTOR }
        };
        suspects.extract_if(.., has_lasted).for_each(|suspect| judge.confirm(suspect));
        if !suspects.is_empty() {
            policy.meter.sleep(policy.time() / 10);
        }
    }
}

/// One look at the files as they are now.
struct Look<'a> {
    storage: &'a dyn Storage,
    catalogs: Option<&'a Catalogs<'a>>,
    /// The files of each database that has been asked about.
    named: BTreeMap<Place, BTreeSet<(Place, u32)>>,
}

impl Look<'_> {
    fn holds(&mut self, observation: &Observation) -> bool {
        match *observation {
            Observation::Absent(ref path) => self
                .storage
                .examine(path)
                .is_err_and(|it| it.kind() == std::io::ErrorKind::NotFound),
            Observation::Length(ref path, len) => {
                self.storage.examine(path).is_ok_and(|it| it.len == len)
            }
            Observation::Present(ref path) => match self.storage.examine(path) {
                Ok(info) => info.kind != FileKind::File || info.len > 0,
                Err(_) => self.storage.exists(path),
            },
            Observation::LastCheckpoint(ref data_dir, lsn) => {
                ControlFile::read_from(self.storage, data_dir)
                    .is_ok_and(|it| it.checkpoint() == lsn)
            }
            Observation::CorruptMap(place) => {
                self.catalogs.is_some_and(|it| matches!(it.map(place), Err(MapFault::Corrupt)))
            }
            Observation::Named { home, place, filenode } => {
                let read = || {
                    let mut files = BTreeSet::new();
                    self.catalogs.inspect(|catalogs| {
                        catalogs.relations(home, &mut Doubt::default(), |relation, _| {
                            files.extend(relation.filenode.map(|it| (relation.place, it)));
                        })
                    });
                    files
                };
                self.named.entry(home).or_insert_with(read).contains(&(place, filenode))
            }
        }
    }
}
