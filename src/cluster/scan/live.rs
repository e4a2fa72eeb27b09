//! Tells damage from a running server's writes, by looking again.
//!
//! The reasoning is that of [the stream](crate::stream::recheck), but a scan waits once for all the
//! failing pages of a file, and can be paced and cancelled meanwhile. A page's LSN proves nothing,
//! since damage can put anything there.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::file::FileInProgress;
use crate::checksum::Verdict;
use crate::cluster::check::contract::Extent;
use crate::cluster::error::Error;
use crate::cluster::report::meter::Meter;
use crate::cluster::storage::file_bytes::Reader;
use crate::stream::recheck::{Suspect, next_pause};
use crate::stream::{self, Source};

/// Once this much is damaged, waiting in full for the rest would take days and change nothing.
const HURRY_AFTER: usize = 64;
const HURRIED_TIME: Duration = Duration::from_millis(10);
/// A page that keeps changing and failing is given up after this many times the recheck time.
const UNDECIDED_AFTER: u32 = 4;

/// How long something must stay wrong in a running cluster to count.
pub(crate) struct RecheckPolicy<'a> {
    pub meter: &'a Meter<'a>,
    recheck_time: Duration,
    confirmed: AtomicUsize,
}

impl<'a> RecheckPolicy<'a> {
    pub(crate) fn new(meter: &'a Meter<'a>, recheck_time: Duration) -> Self {
        Self { meter, recheck_time, confirmed: 0.into() }
    }

    pub(crate) fn time(&self) -> Duration {
        let hurry = self.confirmed.load(Relaxed) >= HURRY_AFTER;
        self.recheck_time.min(if hurry { HURRIED_TIME } else { Duration::MAX })
    }

    pub(crate) fn note_confirmed(&self, count: usize) {
        self.confirmed.fetch_add(count, Relaxed);
    }
}

/// The pages of one file that have failed once.
#[derive(Default)]
pub(super) struct Suspects(Vec<Suspect>);

impl Suspects {
    /// Keeps the failing pages of an extent, and passes the others on to the checks.
    pub(super) fn sort_out(
        &mut self,
        file: &FileInProgress<'_>,
        first_block: u32,
        extent: Extent<'_>,
        verdicts: &[Verdict],
    ) {
        let page_bytes = extent.bytes.len() / verdicts.len();
        for (index, bytes) in extent.bytes.chunks_exact(page_bytes).enumerate() {
            if verdicts[index].is_sound() {
                let offset = extent.offset + (index * page_bytes) as u64;
                file.deliver(Extent {
                    offset,
                    bytes,
                    verdicts: verdicts.get(index..=index),
                    ..extent
                });
            } else {
                self.0.push(Suspect::new(first_block + index as u32, bytes));
            }
        }
    }

    /// Reads them again until each is sound, gone, lastingly wrong, or given up, and passes it on.
    ///
    /// They are read as at first, so a good copy in the cache cannot hide what a direct read saw.
    pub(super) fn recheck(
        mut self,
        file: &FileInProgress<'_>,
        source: &Source,
        reader: &Reader<'_>,
        recheck_policy: &RecheckPolicy<'_>,
    ) {
        let (began, time) = (Instant::now(), recheck_policy.time());
        let failure = |error| Error::of_stream(&file.path, error);
        let mut pause = Duration::from_millis(1);
        while !self.0.is_empty() {
            reader.meter.sleep(pause);
            if reader.meter.is_stopped() {
                break;
            }
            pause = next_pause(pause, time);
            file.location.get().inspect(|location| location.wait_for_writers());
            let now = Instant::now();
            let requests = std::mem::take(&mut self.0).into_iter().map(|it| (it.block, it));
            let mut stream = match reader.engine.stream(source, requests, &reader.stream) {
                Ok(stream) => stream,
                Err(error) => return file.fail(failure(error)),
            };
            while let Some(answer) = stream.next_page().transpose() {
                let page = match answer {
                    Ok(page) => page,
                    Err(stream::Error::PastEnd { .. }) => {
                        file.note_change();
                        continue;
                    }
                    Err(error) => {
                        file.collector.error(failure(error));
                        continue;
                    }
                };
                let (bytes, verdict) = (page.bytes(), page.verdict().expect("a check was set"));
                let mut suspect = page.into_value();
                reader.meter.pace(bytes.len() as u64);
                let same_for = suspect.compare(bytes, now);
                let keeps_changing = same_for.is_none();
                if verdict.is_sound() {
                    file.collector.builder.lock().rewritten_pages += 1;
                } else if same_for.map_or(now - began < time * UNDECIDED_AFTER, |it| it < time) {
                    self.0.push(suspect);
                    continue;
                } else {
                    recheck_policy.note_confirmed(usize::from(!keeps_changing));
                }
                let offset = u64::from(suspect.block) * bytes.len() as u64;
                file.deliver(Extent { offset, bytes, verdicts: Some(&[verdict]), keeps_changing });
            }
        }
    }
}
