//! The transform as plain loops, level by level.

use std::array::from_fn;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use super::functions::Functions;
use super::roots::Root;
use crate::cpu::InstructionSet;
use crate::cpu::table::Rows;

const BASE: u64 = 100_000_000;
const GROUP_BASE: u32 = 10_000;
const LEAF_POINTS: usize = 4;
const SIN_60: f64 = 0.866_025_403_784_438_6;
/// A cube root of i, at 30 degrees, and its square. The other two are a third of a turn away.
const CUBE_ROOT: [Root; 2] = [Root { re: SIN_60, im: 0.5 }, Root { re: 0.5, im: SIN_60 }];

type Reals = [f64; LEAF_POINTS];

/// The points of one leaf.
#[derive(Clone, Copy)]
struct Points(Reals, Reals);

impl Points {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self(from_fn(|i| self.0[i] + other.0[i]), from_fn(|i| self.1[i] + other.1[i]))
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        Self(from_fn(|i| self.0[i] - other.0[i]), from_fn(|i| self.1[i] - other.1[i]))
    }

    #[inline(always)]
    fn times(self, Root { re, im }: Root) -> Self {
        let Self(x, y) = self;
        Self(from_fn(|i| x[i] * re - y[i] * im), from_fn(|i| x[i] * im + y[i] * re))
    }

    #[inline(always)]
    fn over(self, root: Root) -> Self {
        self.times(Root { im: -root.im, ..root })
    }

    #[inline(always)]
    fn scaled(self, factor: f64) -> Self {
        Self(from_fn(|i| self.0[i] * factor), from_fn(|i| self.1[i] * factor))
    }
}

/// The values of `a + b x + c x^2` at the three cube roots of one.
#[inline(always)]
fn at_thirds(a: Points, b: Points, c: Points) -> [Points; 3] {
    let (middle, side) = (a.minus(b.plus(c).scaled(0.5)), b.minus(c));
    let turned = Points(side.scaled(-SIN_60).1, side.scaled(SIN_60).0);
    [a.plus(b.plus(c)), middle.plus(turned), middle.minus(turned)]
}

/// The real parts of a residue's leaves, and their imaginary parts.
struct Residue<'a>(&'a mut [Reals], &'a mut [Reals]);

impl Residue<'_> {
    #[inline(always)]
    fn get(&self, at: usize) -> Points {
        Points(self.0[at], self.1[at])
    }

    #[inline(always)]
    fn put(&mut self, at: usize, points: Points) {
        Points(self.0[at], self.1[at]) = points;
    }

    /// Works on the two halves of each of `nodes` blocks.
    #[inline(always)]
    fn halves(
        &mut self,
        nodes: usize,
        roots: &[Root],
        work: impl Fn(Points, Points, Root) -> [Points; 2],
    ) {
        let size = self.0.len() / nodes;
        let blocks = self.0.chunks_exact_mut(size).zip(self.1.chunks_exact_mut(size));
        for ((re, im), &root) in blocks.zip(&roots[nodes..]) {
            let (re, im) = (re.split_at_mut(size / 2), im.split_at_mut(size / 2));
            for (low, high) in re.0.iter_mut().zip(im.0).zip(re.1.iter_mut().zip(im.1)) {
                [Points(*low.0, *low.1), Points(*high.0, *high.1)] =
                    work(Points(*low.0, *low.1), Points(*high.0, *high.1), root);
            }
        }
    }
}

dispatched! {
    fn forward(residue: &mut Residue<'_>, roots: &[Root]) {
        let mut nodes = roots.len() >> roots.len().trailing_zeros();
        let third = if nodes == 3 { roots.len() / 3 } else { 0 };
        for at in 0..third {
            let (b, c) = (residue.get(third + at), residue.get(2 * third + at));
            let [x, y, z] = at_thirds(residue.get(at), b.times(CUBE_ROOT[0]), c.times(CUBE_ROOT[1]));
            residue.put(at, x);
            residue.put(third + at, y);
            residue.put(2 * third + at, z);
        }
        while nodes < roots.len() {
            residue.halves(nodes, roots, |low, high, root| {
                [low.plus(high.times(root)), low.minus(high.times(root))]
            });
            nodes *= 2;
        }
    }

    /// With no other factor, it squares.
    fn multiply_leaves(residue: &mut Residue<'_>, other: Option<&Residue<'_>>, roots: &[Root]) {
        for leaf in 0..roots.len() {
            let Root { re, im } = roots[(roots.len() + leaf) / 2];
            let root = if leaf % 2 == 0 { Root { re, im } } else { Root { re: -re, im: -im } };
            let (a, b) = (residue.get(leaf), other.unwrap_or(residue).get(leaf));
            // What passes the top comes in below, times the root.
            let wrapped = b.times(root);
            let (re, im) = ([wrapped.0, b.0], [wrapped.1, b.1]);
            let mut sum = b.times(Root { re: a.0[0], im: a.1[0] });
            for row in 1..LEAF_POINTS {
                let moved = |parts: [Reals; 2]| from_fn(|i| parts.as_flattened()[LEAF_POINTS + i - row]);
                sum = sum.plus(Points(moved(re), moved(im)).times(Root { re: a.0[row], im: a.1[row] }));
            }
            residue.put(leaf, sum);
        }
    }

    fn backward(residue: &mut Residue<'_>, roots: &[Root]) {
        let mut nodes = roots.len();
        while nodes.is_multiple_of(2) {
            nodes /= 2;
            residue.halves(nodes, roots, |low, high, root| [low.plus(high), low.minus(high).over(root)]);
        }
        let third = if nodes == 3 { roots.len() / 3 } else { 0 };
        for at in 0..third {
            let [a, c, b] = at_thirds(residue.get(at), residue.get(third + at), residue.get(2 * third + at));
            residue.put(at, a);
            residue.put(third + at, b.over(CUBE_ROOT[0]));
            residue.put(2 * third + at, c.over(CUBE_ROOT[1]));
        }
    }

    fn split_limbs(groups: &mut [[f64; 2]], limbs: &[u32]) {
        for (groups, limb) in groups.iter_mut().zip(limbs) {
            *groups = [limb % GROUP_BASE, limb / GROUP_BASE].map(|group| f64::from(group as i32));
        }
    }
}

fn join_sums(limbs: &mut [u32], sums: &[[f64; 2]], factor: f64) {
    // The integer part of a sum lands in the low bits of this double.
    let nearest = |sum: f64| (sum * factor + ((1_u64 << 44) as f64 + 0.5)).to_bits() << 12 >> 20;
    let mut carry = 0;
    for (limb, &[low, high]) in limbs.iter_mut().zip(sums) {
        let column = nearest(low) + nearest(high) * u64::from(GROUP_BASE) + carry;
        (*limb, carry) = ((column % BASE) as u32, column / BASE);
    }
}

unsafe extern "C" fn split(groups: *mut f64, group_count: usize, limbs: *const u32, len: usize) {
    // SAFETY: the contract of `Functions`. The groups are cleared before they are borrowed.
    unsafe {
        groups.write_bytes(0, group_count);
        split_limbs(from_raw_parts_mut(groups.cast(), len), from_raw_parts(limbs, len));
    }
}

unsafe extern "C" fn convolve(
    a: *mut f64,
    b: *mut f64,
    im_offset: usize,
    points: usize,
    roots: *const Root,
    _top_node: usize,
) {
    let leaves = points / LEAF_POINTS;
    // SAFETY: the contract of `Functions`. The same points are not borrowed twice.
    let (mut residue, mut other, roots) = unsafe {
        let part = |start: *mut f64| from_raw_parts_mut(start.cast(), leaves);
        let residue = |re: *mut f64| Residue(part(re), part(re.add(im_offset)));
        (residue(a), (a != b).then(|| residue(b)), from_raw_parts(roots, leaves))
    };
    other.iter_mut().chain([&mut residue]).for_each(|factor| forward(factor, roots));
    multiply_leaves(&mut residue, other.as_ref(), roots);
    backward(&mut residue, roots);
}

unsafe extern "C" fn join(limbs: *mut u32, count: usize, sums: *const f64, factor: f64) -> bool {
    // SAFETY: the contract of `Functions`. The limbs are cleared before they are borrowed.
    unsafe {
        limbs.write_bytes(0, count);
        join_sums(from_raw_parts_mut(limbs, count), from_raw_parts(sums.cast(), count), factor);
    }
    true
}

pub(super) const PLAIN: Functions =
    Functions { split, convolve, join, leaf_points: LEAF_POINTS, tuned: false };

pub(super) const ROWS: Rows<Functions> = &[(InstructionSet::Portable, PLAIN)];
