//! Whether handing cached work to an idle core pays. That depends on the consumer, the caches and
//! other programs, so it is tried: now and then the other way runs for a moment, and the faster
//! one stays.

use std::time::{Duration, Instant};

const LAP_TIME: Duration = Duration::from_millis(1);
const LAP_READS: u32 = 16;
/// Laps between challenges. They double while the same way keeps winning.
const MIN_REIGN: u32 = 16;
const MAX_REIGN: u32 = 256;
/// The laps in which a challenger must win one. The scheduler may take a few of its ticks to move
/// a worker to the idle core.
const OFFLOAD_LAPS: u32 = 12;
const INLINE_LAPS: u32 = 1;
const MARGIN: f64 = 1.05;

pub(super) struct Trial {
    offloading: bool,
    phase: Phase,
    reign: u32,
    /// The reigning way's pages per second, smoothed.
    rate_to_beat: f64,
    lap_start: Option<Instant>,
    lap_reads: u32,
    lap_pages: usize,
}

#[derive(Clone, Copy)]
enum Phase {
    Reigning { laps_left: u32 },
    Challenging { laps_left: u32 },
}

impl Trial {
    pub fn new() -> Self {
        Self {
            offloading: false,
            phase: Phase::Reigning { laps_left: 1 },
            reign: MIN_REIGN,
            rate_to_beat: 0.0,
            lap_start: None,
            lap_reads: 0,
            lap_pages: 0,
        }
    }

    pub fn offloading(&self) -> bool {
        self.offloading
    }

    /// Forgets the lap in progress, whose conditions have changed.
    pub fn pause(&mut self) {
        self.lap_start = None;
    }

    pub fn record(&mut self, now: Instant, pages: usize) {
        if let Some(start) = self.lap_start {
            self.lap_reads += 1;
            self.lap_pages += pages;
            if self.lap_reads < LAP_READS || now - start < LAP_TIME {
                return;
            }
            self.end_lap(self.lap_pages as f64 / (now - start).as_secs_f64());
        }
        (self.lap_start, self.lap_reads, self.lap_pages) = (Some(now), 0, 0);
    }

    fn end_lap(&mut self, rate: f64) {
        self.phase = match self.phase {
            Phase::Reigning { laps_left } => {
                // A lap can be slow by accident but hardly fast, so a fast one counts in full.
                self.rate_to_beat = rate.max((3.0 * self.rate_to_beat + rate) / 4.0);
                if laps_left > 1 {
                    Phase::Reigning { laps_left: laps_left - 1 }
                } else {
                    self.offloading = !self.offloading;
                    let laps_left = if self.offloading { OFFLOAD_LAPS } else { INLINE_LAPS };
                    Phase::Challenging { laps_left }
                }
            }
            Phase::Challenging { .. } if rate > MARGIN * self.rate_to_beat => {
                (self.rate_to_beat, self.reign) = (rate, 2 * MIN_REIGN);
                Phase::Reigning { laps_left: self.reign }
            }
            Phase::Challenging { laps_left: laps_left @ 2.. } => {
                Phase::Challenging { laps_left: laps_left - 1 }
            }
            Phase::Challenging { .. } => {
                self.offloading = !self.offloading;
                let laps_left = self.reign;
                self.reign = (2 * self.reign).min(MAX_REIGN);
                Phase::Reigning { laps_left }
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_faster_way_runs_nearly_all_the_time_and_a_change_is_noticed() {
        let (mut trial, mut now) = (Trial::new(), Instant::now());
        for (inline_micros, offloaded_micros) in [(20, 12), (20, 30), (20, 15)] {
            let mut faster = 0;
            for _ in 0..200_000 {
                let micros = if trial.offloading() { offloaded_micros } else { inline_micros };
                faster += u32::from(micros == inline_micros.min(offloaded_micros));
                now += Duration::from_micros(micros);
                trial.record(now, 32);
            }
            assert!(faster > 180_000, "{faster} with {offloaded_micros} µs");
        }
    }
}
