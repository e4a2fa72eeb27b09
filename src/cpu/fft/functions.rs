//! What both families provide for the transform.

use super::roots::Root;

/// The bytes to which the doubles are aligned: the widest vector.
pub(super) const ALIGNMENT: usize = 64;

/// `join` writes a multiple of this many limbs.
pub(super) const JOIN_LIMBS: usize = 16;

/// Each needs its instruction set, and aligned doubles of a size that `points_for` gives.
pub(crate) struct Functions {
    /// Writes the groups of the limbs, then zeros.
    pub(super) split:
        unsafe extern "C" fn(groups: *mut f64, group_count: usize, limbs: *const u32, len: usize),
    /// Makes `a` the product of the two residues, times the number of leaves, and spoils `b`, which
    /// may be `a`. Imaginary parts lie `im_offset` after the real ones. The top node is 1 for a
    /// power of two, and else 0.
    pub(super) convolve: unsafe extern "C" fn(
        a: *mut f64,
        b: *mut f64,
        im_offset: usize,
        points: usize,
        roots: *const Root,
        node: usize,
    ),
    /// Scales and rounds two sums for each limb, and carries. Returns whether all became limbs.
    pub(super) join:
        unsafe extern "C" fn(limbs: *mut u32, count: usize, sums: *const f64, factor: f64) -> bool,
    pub(super) leaf_points: usize,
    pub(super) tuned: bool,
}
