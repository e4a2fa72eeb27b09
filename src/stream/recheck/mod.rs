//! Tells a damaged page from one that is being written, by reading it again.
//!
//! A read that overlaps a write can return a part of the old page and a part of the new one. Such
//! a torn page is sound, or at least different, when it is read again, whereas a damaged page stays
//! as it is. Two equal reads prove little, however. The writer may have been descheduled in the
//! middle of its write, or may alternate between two images and tear the page in the same place.
//! A page therefore counts as damaged only if several reads over a period of time all agree.
//!
//! Nothing replaces that wait. A modification time does not, because writes through a mapping or to
//! a block device need not change it, and a file server's clock may be wrong. Nor does other damage
//! in the same file say anything about this page. To keep a badly damaged file from taking hours,
//! a source remembers the damage that it has proved, and proves it for many pages in one wait.

mod history;
mod suspect;

use std::time::{Duration, Instant};

pub(super) use history::History;
pub(crate) use suspect::Suspect;

/// The fewest further reads of a page that stays the same, and of one that has changed.
const READS_IF_UNCHANGED: u32 = 4;
const READS_IF_CHANGED: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_micros(100);

/// Pauses grow quickly, but leave room for several reads within the recheck time.
pub(crate) fn next_pause(last: Duration, recheck_time: Duration) -> Duration {
    (last * 4).max(FIRST_PAUSE).min(recheck_time / 4)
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
    /// Whether a whole wait has ended with a damaged page that was not known before.
    pub has_found_damage: bool,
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
            has_found_damage: false,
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
    pub fn next_round(&mut self) -> bool {
        let any_changed = self.suspects.iter().any(Suspect::has_changed);
        let is_unproved = |suspect: &Suspect| {
            !suspect.has_changed && !self.history.is_known_damage(suspect, self.time)
        };
        let any_unproved = self.suspects.iter().any(is_unproved);
        let needed = match (any_changed, any_unproved) {
            _ if self.suspects.is_empty() => return false,
            (true, _) => READS_IF_CHANGED,
            (false, true) => READS_IF_UNCHANGED,
            (false, false) => 1,
        };
        if std::mem::take(&mut self.must_confirm) || self.rounds < needed {
            self.rounds += 1;
        } else if self.last_round_began - self.began >= self.time {
            if any_changed {
                self.history.note_wait_for_changes(self.time);
            }
            self.history.remember_damage(&self.suspects, self.time);
            self.has_found_damage = any_unproved;
            return false;
        } else if any_unproved || any_changed && self.may_wait_for_changes() {
            self.pause = next_pause(self.pause, self.time);
            std::thread::sleep(self.pause.min(self.time.saturating_sub(self.began.elapsed())));
        } else {
            return false;
        }
        self.last_round_began = Instant::now();
        true
    }

    /// This wait has a budget, since "changing" is a true answer with or without it.
    fn may_wait_for_changes(&self) -> bool {
        !self.pause.is_zero() || self.history.may_wait_for_changes(self.time)
    }
}
