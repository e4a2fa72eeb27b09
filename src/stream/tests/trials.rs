//! The choice among the ways of reading once, on a virtual device and a virtual clock.

use super::super::policy::{Policy, Settings, Uncached, Way};
use super::super::trials::Trials;
use super::policy::AUTO;
use super::*;

const READ_BYTES: usize = 1 << 20;

/// Reads for a minute, and returns the speed as a share of the fastest way's.
fn share_of_best(
    trials: &mut Trials,
    now: &mut Instant,
    rates: [f64; 3],
    rng: &mut fastrand::Rng,
) -> f64 {
    let (end, mut bytes) = (*now + Duration::from_secs(60), 0.0);
    while *now < end {
        let way = trials.way();
        let noise = 0.5 + rng.f64();
        *now += Duration::from_secs_f64(READ_BYTES as f64 / rates[way as usize] * noise);
        trials.saw_read(way, READ_BYTES, *now);
        bytes += READ_BYTES as f64;
    }
    bytes / 60.0 / rates.into_iter().fold(0.0, f64::max)
}

#[test]
fn the_fastest_way_is_found_and_found_again_when_the_device_changes() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        let (mut trials, mut now) = (Trials::default(), Instant::now());
        let best = 1e9 * (1.0 + 2.0 * rng.f64());
        for _ in 0..3 {
            let mut rates = [best, best * 0.6, best * 0.4];
            rng.shuffle(&mut rates);
            let share = share_of_best(&mut trials, &mut now, rates, &mut rng);
            assert!(share > 0.9, "{share} with {rates:?}");
        }
    }
}

#[test]
fn small_files_neither_decide_a_trial_nor_prolong_one() {
    let (mut trials, mut now) = (Trials::default(), Instant::now());
    let mut other_ways = 0;
    for step in 0..20_000 {
        now += Duration::from_millis(1);
        // Small files begin when the first trial is over.
        if step % 10 == 0 && (other_ways > 0 || trials.way() != Way::Direct) {
            now += Duration::from_millis(20);
            trials.saw_small_file(now);
        }
        other_ways += usize::from(trials.way() != Way::Direct);
        trials.saw_read(trials.way(), READ_BYTES, now);
    }
    assert!((1..2000).contains(&other_ways), "{other_ways}");
    assert_eq!(trials.way(), Way::Direct);
}

#[test]
fn a_direct_read_skips_no_dirty_page_and_no_long_cached_run() {
    let cold = Uncached { gaps: 1, is_whole: true, has_dirty_pages: false, may_be_direct: true };
    let patchy = Uncached { gaps: 20, is_whole: false, ..cold };
    let choice = Policy::new(AUTO).way_choice(Way::Direct);
    for (read, expected) in [
        (cold, Way::Direct),
        (patchy, Way::Direct),
        (Uncached { may_be_direct: false, ..cold }, Way::DontCache),
        (Uncached { gaps: 1, ..patchy }, Way::DontCache),
        (Uncached { has_dirty_pages: true, ..patchy }, Way::DontCache),
    ] {
        assert_eq!(choice.way(read), expected, "{read:?}");
    }
    // Many small gaps are slow to fill in any way that goes through the cache.
    for (method, expected) in [(Method::Auto, Way::Direct), (Method::Sync, Way::Advice)] {
        let choice = Policy::new(Settings { method, ..AUTO }).way_choice(Way::Advice);
        assert_eq!([cold, patchy].map(|it| choice.way(it)), [Way::Advice, expected]);
    }
}
