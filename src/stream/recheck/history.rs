//! What a source remembers of its earlier rechecks.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use super::suspect::Suspect;
use crate::stream::sys;

/// A whole segment of 8 kB pages. The table then takes about 8 MB.
const MAX_DAMAGED_PAGES: usize = 1 << 17;
/// After this many waits that ended in a damaged page, a source expects more damage.
const WAITS_BEFORE_SURVEY: u32 = 4;
/// A source may wait for pages that keep changing for this many whole recheck times in a row. After
/// that, it may spend one part in `WAITING_SHARE` of the time on it.
const WAITS_IN_A_ROW: u64 = 4;
const WAITING_SHARE: u64 = 10;

/// For each block, the fingerprint of its damaged page, and for how long that stayed the same.
type DamagedPages = HashMap<u32, (u64, Duration)>;

/// No lock is waited for, as it may stay locked in a forked child. Losing an entry costs only time.
#[derive(Default)]
pub(in crate::stream) struct History {
    damaged: Mutex<DamagedPages>,
    waits_for_damage: AtomicU32,
    surveying: Mutex<()>,
    waits_for_changes: WaitBudget,
}

impl History {
    fn damaged(&self) -> Option<MutexGuard<'_, DamagedPages>> {
        (0..100).find_map(|_| self.damaged.try_lock().map_err(|_| std::thread::yield_now()).ok())
    }

    /// Whether these very bytes have stayed the same for `time` before.
    pub fn is_known_damage(&self, suspect: &Suspect, time: Duration) -> bool {
        let known = self.damaged().and_then(|pages| pages.get(&suspect.block).copied());
        known.is_some_and(|(bytes, same_for)| bytes == suspect.fingerprint && same_for >= time)
    }

    /// Whether damage has been proved in every one of these blocks, whatever they hold now.
    pub fn covers(&self, blocks: &Range<u32>, time: Duration) -> bool {
        self.damaged().is_some_and(|pages| {
            blocks.clone().all(|block| pages.get(&block).is_some_and(|known| known.1 >= time))
        })
    }

    /// Records the suspects that have not changed, after they were watched for `time`.
    pub fn remember_damage(&self, suspects: &[Suspect], time: Duration) {
        // The lock is held briefly, so that other threads do not give up on it.
        for suspect in suspects.iter().filter(|suspect| !suspect.has_changed) {
            let Some(mut pages) = self.damaged() else { return };
            if pages.len() >= MAX_DAMAGED_PAGES {
                pages.clear();
            }
            pages.insert(suspect.block, (suspect.fingerprint, time));
        }
    }

    /// Counts a wait that has ended in a damaged page. If there have been several, and no other
    /// thread is doing so, it calls `survey`, which returns whether it has found more damage.
    pub fn survey_if_due(&self, survey: impl FnOnce() -> bool) {
        if self.waits_for_damage.fetch_add(1, Relaxed) >= WAITS_BEFORE_SURVEY - 1
            && let Ok(_turn) = self.surveying.try_lock()
            && !survey()
        {
            self.waits_for_damage.store(0, Relaxed);
        }
    }

    pub(super) fn may_wait_for_changes(&self, time: Duration) -> bool {
        self.waits_for_changes.allows(time, sys::coarse_milliseconds())
    }

    pub(super) fn note_wait_for_changes(&self, time: Duration) {
        self.waits_for_changes.charge(time, sys::coarse_milliseconds());
    }
}

/// A leaky bucket, kept as the time in milliseconds at which it will be empty again.
#[derive(Default)]
struct WaitBudget(AtomicU64);

impl WaitBudget {
    fn cost(wait: Duration) -> u64 {
        wait.as_millis() as u64 * WAITING_SHARE
    }

    fn allows(&self, wait: Duration, now: u64) -> bool {
        self.0.load(Relaxed) <= now + (WAITS_IN_A_ROW - 1) * Self::cost(wait)
    }

    /// Waits that overlapped cannot fill it beyond its size.
    fn charge(&self, wait: Duration, now: u64) {
        let cost = Self::cost(wait);
        let add = |until: u64| Some((until.max(now) + cost).min(now + WAITS_IN_A_ROW * cost));
        let _ = self.0.fetch_update(Relaxed, Relaxed, add);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_in_vain_takes_a_few_waits_and_then_a_tenth_of_the_time() {
        let (budget, wait) = (WaitBudget::default(), Duration::from_millis(200));
        let (mut now, mut waits) = (5000, Vec::new());
        while now < 105_000 {
            if budget.allows(wait, now) {
                waits.push(now);
                now += 200;
                budget.charge(wait, now);
            }
            now += 1;
        }
        assert_eq!(waits[..4], [5000, 5201, 5402, 5603]);
        assert!(waits[4] > 7000 && (50..=54).contains(&waits.len()), "{waits:?}");
    }
}
