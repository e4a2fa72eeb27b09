//! The long product, by a fast Fourier transform in doubles.
//!
//! # The method
//!
//! A factor is a polynomial whose coefficients are its groups of four digits. A product of up to
//! `2n` groups is whole modulo `x^2n + 1`. Since it is real, it is known from its residue modulo
//! `x^n - i`: `n` complex *points*, with the low groups as real parts and the high ones as
//! imaginary parts. So `n` points hold `n` limbs.
//!
//! A residue modulo `x^2m - r^2` splits into those modulo `x^m - r` and `x^m + r`. These *nodes*
//! form a tree, which starts with a split in three if `n` is `3 * 2^k`. At its *leaves*, of up to
//! eight points, the factors are multiplied as on paper. The way back joins the residues again.
//!
//! # Why it is exact
//!
//! Let `u = 2^-53`, and let `|a|` be a factor's Euclidean length.
//!
//! 1. A stored root is within `u` of the true one, a complex product errs by at most `3u` of its
//!    size, fused or not, and a sum by `u`. So a split or join in two errs by at most `5u`, and one
//!    in three by less than three times that.
//! 2. Up to a constant factor, a split keeps lengths. With at most 65,536 points and leaves of two
//!    or more, a transform counts as 16 splits, and so errs by `80u` of its length.
//! 3. A leaf's coefficient is a sum of at most 8 products, and errs by `16u` of the product of the
//!    two leaves' lengths.
//! 4. A result is the mean over all leaves of one coefficient times a root, and each term passes
//!    through 16 joins. By Cauchy and Schwarz, the terms' mean size is at most `|a| |b|`.
//!
//! So, with `2u` for the scaling, a result errs by under `(3 * 80 + 16 + 2) u |a| |b|`, and by under
//! `260u |a| |b|` with the terms of higher order. The factors have at most `2n` groups together,
//! each under 10^4, so `|a| |b| < 10^8 n`, and the error is under 0.19. The nearest integer is
//! right, even if a caller in C rounds in one direction and so doubles `u`. NUMERIC needs at most
//! 49,152 points. Balanced digits would quarter the bound, but cost a pass and are not needed.
#![allow(unsafe_code)]

mod c;
mod functions;
mod roots;
mod rust;
#[cfg(test)]
mod tests;

use functions::{ALIGNMENT, Functions, JOIN_LIMBS};
pub(crate) use roots::{MAX_POINTS, points_for};

use super::Kernel;
use super::table::{Runnable, Table};

// SAFETY: build.rs compiles the C rows for the table's features, and multiversion detects its own.
static TABLE: Table<Functions> =
    unsafe { Table::new("fft", c::ROWS, rust::ROWS, gives_known_answers) };

/// The transform of one kernel.
pub(crate) type Fft = Runnable<Functions>;

impl Fft {
    #[inline]
    pub(crate) fn of(kernel: Kernel) -> Self {
        TABLE.best_for(kernel.info())
    }

    /// Whether this is the C family's, and not the plain loops.
    #[inline]
    pub(crate) fn is_tuned(self) -> bool {
        self.functions().tuned
    }

    /// The product, under at least `spare` zero limbs. The flag is false where some limbs are lanes
    /// that still owe a carry.
    ///
    /// The factors have at most `MAX_POINTS` limbs together. A square takes a transform less.
    pub(crate) fn product(self, a: &[u32], b: &[u32], spare: usize) -> (Vec<u32>, bool) {
        let Functions { split, convolve, join, leaf_points, .. } = *self.functions();
        let len = a.len() + b.len();
        let (points, count) = (points_for(len), len.next_multiple_of(JOIN_LIMBS));
        let (leaves, square) = (points / leaf_points, std::ptr::eq(a, b));
        let roots = roots::of_tree(leaves);
        let mut memory =
            Vec::<f64>::with_capacity(if square { 2 } else { 4 } * points + ALIGNMENT / 8);
        let mut limbs = Vec::with_capacity(count.max(len + spare));
        let first = memory.as_mut_ptr().map_addr(|address| address.next_multiple_of(ALIGNMENT));
        let second = if square { first } else { first.wrapping_add(2 * points) };
        let top_node = usize::from(points.is_power_of_two());
        // SAFETY: a `Runnable` proves the instruction set. Each factor has `2 * points` aligned
        // doubles, which `split` fills. The roots are those of this size, and `count`, which is at
        // most `points`, is what `join` writes.
        let settled = unsafe {
            split(first, 2 * points, a.as_ptr(), a.len());
            if !square {
                split(second, 2 * points, b.as_ptr(), b.len());
            }
            convolve(first, second, points, points, roots.as_ptr(), top_node);
            let settled = join(limbs.as_mut_ptr(), count, first, 1.0 / leaves as f64);
            limbs.set_len(count);
            settled
        };
        limbs.resize(count.max(len + spare), 0);
        (limbs, settled)
    }
}

/// The sizes reach every kind of split, at every width of vector.
fn gives_known_answers(fft: Fft) -> bool {
    super::residue::confirms_products(&[(200, 170), (200, 51)], |a, b| fft.product(a, b, 0))
}
