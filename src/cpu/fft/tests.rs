//! The transform alone, at every size, and on the inputs that press its bound hardest.

use super::roots::{MIN_POINTS, root_of_unity};
use super::*;

const BASE: u32 = 100_000_000;

/// Each row that runs here, once.
fn rows() -> impl Iterator<Item = (&'static str, Fft)> {
    let tuned = Kernel::available().map(|kernel| (kernel.name(), Fft::of(kernel)));
    let plain = TABLE.check_as_portable(rust::PLAIN).unwrap();
    tuned.filter(|(_, row)| row.is_tuned()).chain([("plain", plain)])
}

fn sizes() -> impl Iterator<Item = usize> {
    std::iter::successors(Some(MIN_POINTS), |&last| {
        (last < MAX_POINTS).then(|| points_for(last + 1))
    })
}

/// Modulo two primes. Lanes count as limbs do.
fn residues(limbs: &[u32]) -> [u64; 2] {
    PRIMES.map(|prime| {
        limbs.iter().rev().fold(0, |rest, &limb| (rest * u64::from(BASE) + u64::from(limb)) % prime)
    })
}

const PRIMES: [u64; 2] = [4_294_967_291, 4_294_967_279];

fn check_product(name: &str, fft: Fft, a: &[u32], b: &[u32]) {
    let (product, settled) = fft.product(a, b, 1);
    let expected = [0, 1].map(|index| residues(a)[index] * residues(b)[index] % PRIMES[index]);
    let context = format!("{name}, {} by {} limbs", a.len(), b.len());
    assert_eq!(residues(&product), expected, "{context}");
    assert_eq!(settled, product.iter().all(|&limb| limb < BASE), "{context}");
    assert!(product.len() > a.len() + b.len(), "{context}");
}

#[test]
fn every_built_row_gives_the_known_answers() {
    for kernel in Kernel::available() {
        let refusal = TABLE.exactly(kernel.info()).err();
        assert!(!matches!(refusal, Some(crate::cpu::KernelError::WrongAnswer { .. })), "{kernel}");
    }
}

#[test]
fn each_broken_function_fails_the_known_answers() {
    use super::roots::Root;
    unsafe extern "C" fn split(groups: *mut f64, count: usize, _: *const u32, _: usize) {
        // SAFETY: the contract of `Functions`.
        unsafe { groups.write_bytes(0, count) }
    }
    extern "C" fn convolve(_: *mut f64, _: *mut f64, _: usize, _: usize, _: *const Root, _: usize) {
    }
    unsafe extern "C" fn join(limbs: *mut u32, count: usize, _: *const f64, _: f64) -> bool {
        // SAFETY: the contract of `Functions`.
        unsafe { limbs.write_bytes(0, count) };
        true
    }
    assert!(TABLE.check_as_portable(Functions { split, ..rust::PLAIN }).is_none());
    assert!(TABLE.check_as_portable(Functions { convolve, ..rust::PLAIN }).is_none());
    assert!(TABLE.check_as_portable(Functions { join, ..rust::PLAIN }).is_none());
}

#[test]
fn every_size_multiplies_and_squares() {
    let mut rng = fastrand::Rng::with_seed(1);
    let limbs: Vec<_> = (0..MAX_POINTS).map(|_| rng.u32(..BASE)).collect();
    for points in sizes() {
        let (a, b) = limbs[..points].split_at(rng.usize(1..points));
        let half = &limbs[..points / 2 - rng.usize(..points / 8)];
        for (name, fft) in rows() {
            check_product(name, fft, a, b);
            check_product(name, fft, half, half);
        }
    }
}

/// Nines have the greatest length, which is all that the bound depends on. The others gather the
/// energy in other leaves.
#[test]
fn the_worst_inputs_stay_within_the_proved_bound() {
    const BOUND: f64 = 260.0 * (f64::EPSILON / 2.0) * 1e8;
    const { assert!(BOUND * (MAX_POINTS as f64) < 0.19) };
    let patterns: [&[u32]; 4] = [&[BASE - 1], &[9999], &[BASE - 1, 0], &[BASE - 1, BASE - 1, 0]];
    for (pattern, points) in patterns.into_iter().zip([MAX_POINTS, 49_152].into_iter().cycle()) {
        let limbs: Vec<_> = pattern.iter().copied().cycle().take(points / 2).collect();
        for (name, fft) in rows() {
            check_product(name, fft, &limbs, &limbs.clone());
            let error = largest_error(fft, &limbs);
            assert!(0.0 < error && error < BOUND * points as f64, "{name}, {pattern:?}: {error}");
        }
    }
}

/// How far any sum of a square lies from an integer.
fn largest_error(fft: Fft, limbs: &[u32]) -> f64 {
    let Functions { split, convolve, leaf_points, .. } = *fft.functions();
    let points = 2 * limbs.len();
    let mut memory = vec![0.0_f64; 2 * points + ALIGNMENT / 8];
    let start = memory.as_ptr().addr().wrapping_neg() % ALIGNMENT / 8;
    let (sums, leaves) = (&mut memory[start..][..2 * points], points / leaf_points);
    let (first, top_node) = (sums.as_mut_ptr(), usize::from(points.is_power_of_two()));
    // SAFETY: as in `Fft::product`.
    unsafe {
        split(first, 2 * points, limbs.as_ptr(), limbs.len());
        convolve(first, first, points, points, roots::of_tree(leaves).as_ptr(), top_node);
    }
    let sums = sums.iter().map(|sum| sum / leaves as f64);
    sums.map(|sum| (sum - sum.round()).abs()).fold(0.0, f64::max)
}

#[test]
fn roots_are_the_nearest_doubles() {
    use std::f64::consts::{FRAC_1_SQRT_2, TAU};
    let parts = |angle, turn| {
        let root = root_of_unity(angle, turn);
        [root.re, root.im]
    };
    assert_eq!(parts(3, 8), [-FRAC_1_SQRT_2, FRAC_1_SQRT_2]);
    assert_eq!(parts(1, 12), [0.75_f64.sqrt(), 0.5]);
    for angle in 0..6144 {
        let (sin, cos) = (TAU * angle as f64 / 12_288.0).sin_cos();
        let [re, im] = parts(angle, 12_288);
        assert!((re - cos).abs().max((im - sin).abs()) < 4.0 * f64::EPSILON, "{angle}");
        // The system's sine is too coarse to judge the last place, which the length shows.
        let square = |part: f64| ((part * 2_f64.powi(62)) as i128).pow(2);
        assert!((square(re) + square(im) - (1 << 124)).abs() < 13 << 68, "{angle}");
    }
}

/// An access outside an operand, or a write to an input, is a segmentation fault here.
#[cfg(unix)]
#[test]
fn between_guard_pages() {
    use crate::cpu::guard_pages::{Edge, Guarded};
    let cases = rows().flat_map(|row| [(row, Edge::Start), (row, Edge::End)]);
    for ((name, fft), edge) in cases {
        let Functions { split, convolve, join, leaf_points, .. } = *fft.functions();
        for len in (1..=40).chain([64, 95, 96, 128, 192, 1024, 3072]) {
            let limbs = Guarded::read_only(&vec![12_345_678; len], edge);
            let (points, count) = (points_for(2 * len), (2 * len).next_multiple_of(JOIN_LIMBS));
            let roots = Guarded::read_only(roots::of_tree(points / leaf_points), edge);
            let [mut a, mut b] = [(); 2].map(|()| Guarded::new(&vec![f64::NAN; 2 * points], edge));
            let mut product = Guarded::new(&vec![u32::MAX; count], edge);
            let (a, b, top_node) = (a.as_mut_ptr(), b.as_mut_ptr(), points.is_power_of_two());
            // SAFETY: as in `Fft::product`. Both ends of the doubles are aligned.
            unsafe {
                split(a, 2 * points, limbs.as_ptr(), len);
                split(b, 2 * points, limbs.as_ptr(), len);
                convolve(a, b, points, points, roots.as_ptr(), top_node.into());
                join(product.as_mut_ptr(), count, a, 1.0 / roots.len() as f64);
            }
            assert_eq!(*product, fft.product(&limbs, &limbs, 0).0, "{name}, {len} limbs");
        }
    }
}
