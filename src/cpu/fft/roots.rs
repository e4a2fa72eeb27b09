//! The sizes of transform, and their roots of unity.
//!
//! The proof needs each root to within half a unit of a double's last place, which no system
//! promises of its sine. So the roots come from series in integers.

use std::sync::OnceLock;

/// The C kernels need blocks of at least four leaves, which they have from this size on.
pub(super) const MIN_POINTS: usize = 128;
/// The most for which the bound on the error is stated.
pub(crate) const MAX_POINTS: usize = 1 << 16;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Root {
    pub re: f64,
    pub im: f64,
}

/// The least size, `2^k` or `3 * 2^k`, that holds a product of this many limbs.
pub(crate) fn points_for(limbs: usize) -> usize {
    assert!(limbs <= MAX_POINTS, "no NUMERIC has so long a product");
    let power = limbs.max(MIN_POINTS).next_power_of_two();
    if power > MIN_POINTS && limbs <= power / 4 * 3 { power / 4 * 3 } else { power }
}

/// For each node above the leaves, the `r` by which it splits into `x^m - r` and `x^m + r`.
///
/// Those two are the nodes `2k` and `2k + 1`. The top is node 1, or the nodes 3 to 5 after a split
/// in three. A size's table is made at its first use, and kept: 16 bytes a leaf.
pub(super) fn of_tree(leaves: usize) -> &'static [Root] {
    static TABLES: [OnceLock<Box<[Root]>>; 2 * MAX_POINTS.ilog2() as usize] =
        [const { OnceLock::new() }; _];
    let top_nodes = if leaves.is_power_of_two() { 1 } else { 3 };
    TABLES[2 * leaves.ilog2() as usize + top_nodes / 2].get_or_init(|| {
        // The angles of each node's `r^2`, as parts of a turn. At the top they are i's roots.
        let turn = 4 * leaves;
        let mut angles = vec![0; 2 * leaves];
        let mut roots = vec![Root::default(); leaves];
        for top in 0..top_nodes {
            angles[top_nodes + top] = (turn / 4 + top * turn) / top_nodes;
        }
        for node in top_nodes..leaves {
            let half = angles[node] / 2;
            (angles[2 * node], angles[2 * node + 1]) = (half, half + turn / 2);
            roots[node] = root_of_unity(half, turn);
        }
        roots.into()
    })
}

/// For an angle under half a turn. Each part errs by under 2^-58 before it is rounded.
pub(super) fn root_of_unity(angle: usize, turn: usize) -> Root {
    const ONE: u64 = 1 << 62;
    const HALF_PI: u128 = 0x6487_ED51_10B4_611A;
    let quarter = turn / 4;
    let within = angle % quarter;
    let reduced = within.min(quarter - within);
    let x = HALF_PI * reduced as u128 / quarter as u128;
    let square = (x * x) >> 62;
    // Horner's rule for 1 - x^2/(k (k + 1)) (1 - ...), from k = 1 for the cosine or 2 for sin(x)/x.
    let series = |first: u64| {
        let divisors = (0..10).rev().map(|term| first + 2 * term).map(|k| k * (k + 1));
        divisors.fold(ONE, |sum, divisor| ONE - ((square * u128::from(sum)) >> 62) as u64 / divisor)
    };
    let sine = ((x * u128::from(series(2))) >> 62) as u64;
    let [cos, sin] = [series(1), sine].map(|part| part as f64 / ONE as f64);
    let (re, im) = if reduced == within { (cos, sin) } else { (sin, cos) };
    if angle < quarter { Root { re, im } } else { Root { re: -im, im: re } }
}
