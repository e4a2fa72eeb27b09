//! The policy alone: tables of situations, and a virtual clock.

use super::super::policy::Cache::{Bypassed, Missed, Unknown, Untried};
use super::super::policy::{LookAhead, Policy, Read, Route, Settings};
use super::*;

const LARGE: usize = 256 << 10;
pub(super) const AUTO: Settings = Settings {
    method: Method::Auto,
    placement: Placement::Auto,
    strict: false,
    depth: 16,
    pushed: false,
    in_order: true,
};
/// A dense read ahead of a caller that waits.
const AHEAD: Read = Read {
    cache: Untried,
    may_block: true,
    is_next: false,
    is_alone: false,
    is_sparse: false,
    is_open: true,
    has_ring: true,
};
const NEXT: Read = Read { is_next: true, ..AHEAD };
const SPARSE: Read = Read { is_sparse: true, ..AHEAD };
const POLLED: Read = Read { may_block: false, ..NEXT };

fn busy(settings: Settings) -> Policy {
    let mut policy = Policy::new(settings);
    (0..10).for_each(|_| policy.saw_read(Some(false), LARGE));
    policy.saw_idle_cores(Instant::now(), 0);
    policy
}

fn idle(settings: Settings) -> Policy {
    let mut policy = busy(settings);
    policy.saw_idle_cores(Instant::now(), 1);
    policy
}

fn cold(settings: Settings) -> Policy {
    let mut policy = idle(settings);
    policy.saw_miss();
    policy
}

fn check(table: &[(Policy, Read, Route)]) {
    for (row, (policy, read, route)) in table.iter().enumerate() {
        assert_eq!(policy.route(*read), *route, "row {row}: {read:?} under {policy:?}");
    }
}

#[test]
fn auto_routes_each_read_by_what_is_known_of_it() {
    let unordered = Settings { pushed: true, in_order: false, ..AUTO };
    check(&[
        (busy(AUTO), NEXT, Route::Cache),
        (busy(AUTO), AHEAD, Route::Later),
        (idle(AUTO), AHEAD, Route::IdleCore),
        (idle(AUTO), NEXT, Route::Cache),
        (busy(AUTO), Read { cache: Unknown, ..NEXT }, Route::Backend),
        (cold(AUTO), AHEAD, Route::Cache),
        (cold(AUTO), Read { cache: Missed, ..NEXT }, Route::Backend),
        (cold(AUTO), Read { cache: Missed, ..SPARSE }, Route::Advise),
        (cold(AUTO), Read { cache: Missed, ..AHEAD }, Route::Worker),
        (cold(AUTO), Read { cache: Bypassed, ..AHEAD }, Route::Ring),
        (cold(AUTO), Read { cache: Bypassed, ..SPARSE }, Route::Ring),
        (cold(AUTO), Read { cache: Bypassed, has_ring: false, ..AHEAD }, Route::Worker),
        (cold(AUTO), Read { cache: Unknown, ..SPARSE }, Route::Worker),
        (busy(unordered), Read { cache: Unknown, ..NEXT }, Route::Worker),
        (cold(unordered), Read { cache: Missed, ..SPARSE }, Route::Ring),
        (cold(unordered), Read { cache: Bypassed, ..NEXT }, Route::Ring),
        (cold(unordered), Read { cache: Bypassed, is_alone: true, ..NEXT }, Route::Backend),
        (idle(AUTO), POLLED, Route::Cache),
        (idle(AUTO), Read { is_open: false, ..POLLED }, Route::Worker),
        (idle(AUTO), Read { cache: Unknown, ..POLLED }, Route::Worker),
        (cold(AUTO), Read { cache: Missed, is_alone: true, ..POLLED }, Route::Ring),
    ]);
}

#[test]
fn a_named_choice_adapts_unless_it_is_strict() {
    let named = |method, placement| Settings { method, placement, ..AUTO };
    let strict = |settings| Settings { strict: true, ..settings };
    let (sync, pool) = (named(Method::Sync, Placement::Auto), named(Method::Sync, Placement::Pool));
    let (worker, ring) =
        (named(Method::Worker, Placement::Auto), named(Method::IoUring, Placement::Auto));
    let in_worker = named(Method::Auto, Placement::Worker);
    check(&[
        (idle(sync), AHEAD, Route::Later),
        (idle(pool), AHEAD, Route::Cache),
        (busy(pool), AHEAD, Route::Later),
        (busy(strict(pool)), AHEAD, Route::Cache),
        (cold(sync), Read { cache: Unknown, ..SPARSE }, Route::Advise),
        (cold(sync), Read { cache: Missed, ..AHEAD }, Route::Later),
        (cold(sync), Read { cache: Bypassed, ..SPARSE }, Route::Later),
        (cold(sync), Read { cache: Missed, ..POLLED }, Route::Worker),
        (busy(worker), AHEAD, Route::Later),
        (idle(worker), AHEAD, Route::IdleCore),
        (cold(worker), Read { cache: Missed, ..SPARSE }, Route::Worker),
        (cold(worker), Read { cache: Missed, ..NEXT }, Route::Backend),
        (busy(strict(worker)), NEXT, Route::IdleCore),
        (busy(strict(pool)), Read { cache: Unknown, ..AHEAD }, Route::Later),
        (busy(strict(worker)), POLLED, Route::Worker),
        (cold(strict(worker)), NEXT, Route::Worker),
        (cold(in_worker), Read { cache: Bypassed, ..AHEAD }, Route::Worker),
        (busy(strict(in_worker)), NEXT, Route::IdleCore),
        (busy(ring), NEXT, Route::Ring),
        (cold(ring), Read { cache: Bypassed, has_ring: false, ..AHEAD }, Route::Worker),
    ]);
    for (policy, for_next, for_later) in [
        (busy(pool), false, false),
        (idle(pool), false, true),
        (cold(pool), false, true),
        (busy(strict(pool)), true, true),
        (idle(strict(sync)), false, false),
    ] {
        assert_eq!([true, false].map(|next| policy.verifies_in_pool(next)), [for_next, for_later]);
    }
}

#[test]
fn a_caller_that_may_not_wait_is_never_made_to() {
    for (method, placement) in cells() {
        for (cache, state) in [Untried, Missed, Unknown, Bypassed].into_iter().flat_map(|cache| {
            [busy as fn(Settings) -> Policy, idle, cold].map(|state| (cache, state))
        }) {
            for bits in 0..128 {
                let [strict, in_order, is_next, is_alone, is_sparse, is_open, has_ring] =
                    std::array::from_fn(|bit| bits >> bit & 1 == 1);
                let policy = state(Settings { method, placement, strict, in_order, ..AUTO });
                let read = Read {
                    cache,
                    may_block: false,
                    is_next,
                    is_alone,
                    is_sparse,
                    is_open,
                    has_ring,
                };
                let route = policy.route(read);
                assert!(
                    !matches!(route, Route::Backend | Route::Advise | Route::Later),
                    "{read:?}"
                );
                assert!(is_open || route != Route::Cache, "{read:?}");
            }
        }
    }
}

#[test]
fn the_depth_doubles_with_each_miss_and_outlasts_sparse_ones() {
    let mut policy = Policy::new(Settings { depth: 12, ..AUTO });
    assert_eq!(policy.look_ahead().window, 1);
    for depth in [2, 4, 8, 12, 12] {
        policy.saw_read(Some(true), 8192);
        (0..127).for_each(|_| policy.saw_read(Some(false), 8192));
        assert_eq!(policy.look_ahead(), LookAhead { window: 4 * depth, depth });
    }
    policy.saw_read(Some(false), 8192);
    assert_eq!(policy.look_ahead().window, 1);
    assert_eq!(cold(Settings { pushed: true, ..AUTO }).look_ahead().depth, 16);
}

#[test]
fn threads_stay_awake_only_for_a_fast_device_and_on_an_idle_core() {
    for (micros, idle_cores, expected) in [(100, 1, true), (100, 0, false), (1000, 1, false)] {
        let mut policy = cold(AUTO);
        policy.saw_idle_cores(Instant::now(), idle_cores);
        policy.saw_wait(Duration::from_micros(micros));
        assert_eq!(policy.stays_awake_for_ring(), expected);
    }
}

#[test]
fn lone_reads_are_trusted_only_in_a_long_row_of_hits_and_still_sampled() {
    let trusted = |policy: &mut Policy| {
        let mut trusts = |_: &u32| (policy.saw_read(Some(false), 8192), policy.trusts_cache()).1;
        (0..128).filter(&mut trusts).count()
    };
    let mut policy = Policy::new(AUTO);
    assert_eq!([trusted(&mut policy), trusted(&mut policy)], [0, 126]);
    policy.saw_miss();
    assert_eq!(trusted(&mut policy), 0);
    let mut strict = Policy::new(Settings { method: Method::Worker, strict: true, ..AUTO });
    assert_eq!([trusted(&mut strict), trusted(&mut strict)], [0, 0]);
}

#[test]
fn a_miss_is_assumed_only_for_a_few_reads_that_would_be_announced() {
    let mut policy = cold(AUTO);
    assert!(!policy.assumes_miss(SPARSE));
    policy.saw_try_miss();
    assert!([AHEAD, NEXT, POLLED].into_iter().all(|read| !policy.assumes_miss(read)));
    assert_eq!((0..20).filter(|_| policy.assumes_miss(SPARSE)).count(), 7);
}

/// A scan at 20 µs a read, on a machine that others fill from 100 ms to 200 ms.
#[test]
fn a_scan_follows_the_idle_cores_and_seldom_asks_for_them() {
    let start = Instant::now();
    for (bytes, expected_changes, expected_asks) in
        [(LARGE, &[0, 100, 200][..], 75), (8192, &[2, 102, 202], 75)]
    {
        let (mut policy, mut changes, mut asks, mut handed_over) =
            (Policy::new(AUTO), vec![], 0, false);
        for micros in (0..300_000).step_by(20) {
            let now = start + Duration::from_micros(micros);
            policy.saw_read(Some(false), bytes);
            if policy.needs_idle_cores(now) {
                policy.saw_idle_cores(now, usize::from(!(100_000..200_000).contains(&micros)));
                asks += 1;
            }
            if handed_over != (policy.route(AHEAD) == Route::IdleCore) {
                handed_over = !handed_over;
                changes.push(micros / 1000);
            }
        }
        assert_eq!((&changes[..], asks), (expected_changes, expected_asks));
    }
}
