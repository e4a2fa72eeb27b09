//! Tells damage from a running server's writes, by looking again.
//!
//! A read may see half of a write. That page is sound, or at least different, a moment later, while
//! a damaged one stays as it is. Its LSN proves nothing, since damage can put anything there.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::vec;

use super::Run;
use super::pages::PageCheck;
use crate::cluster::chunks::Chunk;
use crate::cluster::damage::Damage;
use crate::cluster::error::Error;
use crate::cluster::names::RelationFile;
use crate::cluster::sys;
use crate::stream::{self, Stream};

/// Once this much is damaged, waiting in full for the rest would take days and change nothing.
const HURRY_AFTER: usize = 64;
const HURRIED_TIME: Duration = Duration::from_millis(10);
/// A page that keeps changing and failing is given up after this many times the recheck time.
const UNDECIDED_AFTER: u32 = 4;
/// Dropping a relation leaves a gap for as long as it takes to delete a segment.
const GAP_TIME_FACTOR: u32 = 10;

pub(super) struct Suspect {
    damage: Damage,
    fingerprint: u32,
    same_since: Instant,
}

impl Suspect {
    pub(super) fn new(damage: Damage, page: &[u8]) -> Self {
        Self { damage, fingerprint: crc32c::crc32c(page), same_since: Instant::now() }
    }
}

pub(super) struct Live<'a> {
    run: &'a Run<'a>,
    pages: PageCheck<'a>,
    confirmed: AtomicUsize,
}

impl<'a> Live<'a> {
    pub(super) fn new(run: &'a Run<'a>, pages: PageCheck<'a>) -> Self {
        Self { run, pages, confirmed: 0.into() }
    }

    fn patience(&self) -> Duration {
        let hurry = self.confirmed.load(Ordering::Relaxed) >= HURRY_AFTER;
        self.run.options.recheck_time.min(if hurry { HURRIED_TIME } else { Duration::MAX })
    }

    /// Reads failing pages again until each is sound, gone, lastingly wrong, or given up.
    ///
    /// They are read as at first, so a good copy in the cache cannot hide what a direct read saw.
    pub(super) fn recheck(
        &self,
        chunk: &Chunk,
        mut suspects: Vec<Suspect>,
        open: impl Fn(Vec<u32>) -> Result<Stream<vec::IntoIter<u32>>, stream::Error>,
    ) -> Result<(), stream::Error> {
        let (file, tally, patience) = (chunk.file(), self.pages.tally, self.patience());
        let began = Instant::now();
        let mut pause = Duration::from_millis(1);
        while !suspects.is_empty() {
            self.run.meter.sleep(pause);
            if self.run.meter.is_cancelled() {
                break;
            }
            pause = (pause * 4).min(patience / 4);
            if let Ok(handle) = sys::open_regular(&file.path, false) {
                sys::wait_for_writers(&handle);
            }
            let now = Instant::now();
            let mut stream = open(suspects.iter().map(|it| it.damage.block).collect())?;
            for suspect in std::mem::take(&mut suspects) {
                let page = match stream.next_page() {
                    Ok(page) => page.expect("one page per block"),
                    Err(stream::Error::PastEnd { .. }) => {
                        tally.report().changed_files += u64::from(chunk.mark_file());
                        continue;
                    }
                    Err(error @ stream::Error::Read { .. }) => {
                        tally.error(Error::of_stream(&file.path, &error));
                        continue;
                    }
                    Err(error) => return Err(error),
                };
                let (bytes, verdict) = (page.bytes(), page.verdict().expect("a check was set"));
                self.run.meter.pace(bytes.len() as u64);
                if verdict.is_sound() {
                    tally.report().rewritten_pages += 1;
                } else if crc32c::crc32c(bytes) != suspect.fingerprint {
                    let block = suspect.damage.block;
                    let damage = Damage::of_page(file, self.pages.sizes, block, bytes, verdict);
                    if now - began >= patience * UNDECIDED_AFTER {
                        tally.undecided(damage);
                    } else {
                        suspects.push(Suspect::new(damage, bytes));
                    }
                } else if now.saturating_duration_since(suspect.same_since) >= patience {
                    self.confirmed.fetch_add(1, Ordering::Relaxed);
                    tally.damage(suspect.damage);
                } else {
                    suspects.push(suspect);
                }
            }
        }
        Ok(())
    }

    /// The faults in a file's length that outlast what a server does to extend or drop a relation.
    pub(super) fn lasting_faults(
        &self,
        listed: &RelationFile,
        faults_of: impl Fn(&RelationFile) -> Vec<Damage>,
    ) -> Vec<Damage> {
        let began = Instant::now();
        let mut faults = faults_of(listed);
        while !faults.is_empty() {
            let factor =
                if faults.iter().all(|it| it.kind.is_page()) { 1 } else { GAP_TIME_FACTOR };
            let is_last = began.elapsed() >= self.patience() * factor;
            let len = listed.path.metadata().map_or(0, |metadata| metadata.len());
            let present = faults_of(&RelationFile { len, ..listed.clone() });
            faults.retain(|fault| present.contains(fault) && !self.run.meter.is_cancelled());
            if faults.is_empty() {
                self.pages.tally.report().changed_files += 1;
            } else if is_last {
                self.confirmed.fetch_add(faults.len(), Ordering::Relaxed);
                break;
            } else {
                self.run.meter.sleep(self.patience() / 10);
            }
        }
        faults
    }
}
