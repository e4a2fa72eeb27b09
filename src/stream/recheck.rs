//! Tells a damaged page from one that is being written, by reading it again.
//!
//! A read that overlaps a write can return a part of the old page and a part of the new one. Such
//! a torn page is sound, or at least different, when it is read again, whereas a damaged page stays
//! as it is. Two equal reads prove little, however. The writer may have been descheduled in the
//! middle of its write, or may alternate between two images and tear the page in the same place.
//! A page therefore counts as damaged only if several reads over a period of time all agree.
//!
//! Waiting that long for each of thousands of damaged pages would take hours, so there are three
//! shortcuts. A file that nobody has written to lately needs no waiting. Neither does a page that
//! is already known to be damaged. And each source has a budget for waiting that did not end in a
//! sound page; while that is used up, the reads follow each other without a pause.

use std::hash::{DefaultHasher, Hasher};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::sys;

/// The fewest further reads of a page that stays the same, and of one that has changed.
const READS_IF_UNCHANGED: u32 = 4;
const READS_IF_CHANGED: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_micros(100);
/// A source may wait in vain for this many whole recheck times in a row. After that, it may spend
/// one part in `WAITING_SHARE` of the time on it.
const WAITS_IN_A_ROW: u64 = 4;
const WAITING_SHARE: u64 = 10;

/// Pauses grow quickly, but leave room for several reads within the recheck time.
pub(crate) fn next_pause(last: Duration, recheck_time: Duration) -> Duration {
    (last * 4).max(FIRST_PAUSE).min(recheck_time / 4)
}

/// A page that has failed verification, and what later reads have shown.
pub(crate) struct Suspect {
    pub block: u32,
    fingerprint: u64,
    same_since: Instant,
    has_changed: bool,
    was_sound: bool,
}

impl Suspect {
    pub(crate) fn new(block: u32, page: &[u8]) -> Self {
        let (fingerprint, same_since) = (fingerprint(block, page), Instant::now());
        Self { block, fingerprint, same_since, has_changed: false, was_sound: false }
    }

    /// Records another read, which began at `began`. Returns for how long the page has been the
    /// same, or `None` if it differs from the read before.
    pub(crate) fn compare(&mut self, page: &[u8], began: Instant) -> Option<Duration> {
        let fingerprint = fingerprint(self.block, page);
        if fingerprint == self.fingerprint {
            return Some(began.saturating_duration_since(self.same_since));
        }
        (self.fingerprint, self.same_since, self.has_changed) = (fingerprint, Instant::now(), true);
        None
    }

    pub(super) fn has_changed(&self) -> bool {
        self.has_changed
    }
}

fn fingerprint(block: u32, page: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write_u32(block);
    hasher.write(page);
    hasher.finish()
}

/// What a source remembers of its earlier rechecks. It takes no lock, as a forked child may use it.
#[derive(Default)]
pub(super) struct History {
    /// There are two budgets, so that pages that keep changing cannot make others pass as damaged.
    on_damaged_pages: WaitBudget,
    on_changing_pages: WaitBudget,
    /// The fingerprints of some pages that have stayed the same for a whole recheck time.
    damaged: [AtomicU64; 16],
}

impl History {
    fn slot(&self, suspect: &Suspect) -> &AtomicU64 {
        &self.damaged[suspect.fingerprint as usize % self.damaged.len()]
    }

    fn budget(&self, suspect: &Suspect) -> &WaitBudget {
        if suspect.has_changed { &self.on_changing_pages } else { &self.on_damaged_pages }
    }

    fn is_known_damage(&self, suspect: &Suspect) -> bool {
        !suspect.has_changed && self.slot(suspect).load(Relaxed) == suspect.fingerprint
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

/// The further reads of the failing pages of one combined read.
pub(super) struct Recheck<'a> {
    /// The pages that are still in doubt, by ascending block.
    pub suspects: Vec<Suspect>,
    history: &'a History,
    time: Duration,
    began: Instant,
    last_round_began: Instant,
    rounds: u32,
    pause: Duration,
    /// Whether a page has just been sound for the first time.
    must_confirm: bool,
}

impl<'a> Recheck<'a> {
    pub fn new(suspects: Vec<Suspect>, history: &'a History, time: Duration) -> Self {
        let began = Instant::now();
        Self {
            suspects,
            history,
            time,
            began,
            last_round_began: began,
            rounds: 0,
            pause: Duration::ZERO,
            must_confirm: false,
        }
    }

    /// Records another read of a suspect. True if the page can be delivered as sound.
    ///
    /// That takes two sound reads. One torn page in 65,535 has a matching checksum by chance, and
    /// reading it many times must not multiply that risk.
    pub fn accepts(&mut self, suspect: &mut Suspect, page: &[u8], is_sound: bool) -> bool {
        if is_sound && suspect.was_sound {
            return true;
        }
        suspect.compare(page, self.last_round_began);
        suspect.was_sound |= is_sound;
        self.must_confirm |= is_sound;
        false
    }

    /// Waits until the suspects are to be read again. False if they have been read often enough:
    /// those that have changed are then changing, and the others damaged.
    pub fn next_round(&mut self, is_file_idle: bool) -> bool {
        let any_changed = self.suspects.iter().any(Suspect::has_changed);
        let needed = match (any_changed, is_file_idle) {
            _ if self.suspects.is_empty() => return false,
            (true, _) => READS_IF_CHANGED,
            (false, false) => READS_IF_UNCHANGED,
            (false, true) if self.rounds > 0 => return false,
            (false, true) => 1,
        };
        if std::mem::take(&mut self.must_confirm) || self.rounds < needed {
            self.rounds += 1;
        } else if self.last_round_began - self.began >= self.time {
            self.remember();
            return false;
        } else if !self.pause.is_zero() || self.may_wait() {
            self.pause = next_pause(self.pause, self.time);
            std::thread::sleep(self.pause.min(self.time.saturating_sub(self.began.elapsed())));
        } else {
            return false;
        }
        self.last_round_began = Instant::now();
        true
    }

    fn may_wait(&self) -> bool {
        let now = sys::coarse_milliseconds();
        let mut unknown = self.suspects.iter().filter(|it| !self.history.is_known_damage(it));
        unknown.any(|suspect| self.history.budget(suspect).allows(self.time, now))
    }

    fn remember(&self) {
        for has_changed in [false, true] {
            if let Some(suspect) = self.suspects.iter().find(|it| it.has_changed == has_changed) {
                self.history.budget(suspect).charge(self.time, sys::coarse_milliseconds());
            }
        }
        for suspect in self.suspects.iter().filter(|suspect| !suspect.has_changed) {
            self.history.slot(suspect).store(suspect.fingerprint, Relaxed);
        }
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
