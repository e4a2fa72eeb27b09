//! To and from `f64`, whose bits pass as 64-bit integers.

use super::rows::{POWERS, map, rounded};
use crate::cpu::column::job::Job;

/// The x87 unit rounds twice, so there every row is left to exact arithmetic.
const ROUNDS_ONCE: bool = cfg!(any(not(target_arch = "x86"), target_feature = "sse2"));

dispatched! {
    /// A double holds both the value, under 2^53, and the unit exactly. So their quotient rounds
    /// once.
    pub(super) fn to_f64(job: &mut Job<'_>, scale: u32) {
        let unit = POWERS[scale as usize] as f64;
        map(job, |[a]| {
            let exact = ROUNDS_ONCE && (-(1 << 53)..1 << 53).contains(&a);
            exact.then(|| ((a as i64 as f64 / unit).to_bits() as i64).into())
        });
    }

    /// The server takes a float's first 15 digits, and rounds those.
    ///
    /// Rounding changes only at a whole number of half units. Under 10^14 units, such a number has
    /// at most 15 digits. Taking 15 digits moves a value by up to 5e-15 of itself, and always
    /// reaches such a number from within 5e-16. The product below adds an error of 1.2e-16. So a
    /// value within 3.5e-16 is that number, one beyond 6e-15 stays on its side of it, and only
    /// those in between are hard.
    pub(super) fn from_f64(job: &mut Job<'_>, scale: u32) {
        let (halves_per_one, direction) = (2.0 * POWERS[scale as usize] as f64, job.direction);
        map(job, |[bits]| {
            let halves = f64::from_bits(bits as u64).abs() * halves_per_one;
            let nearest = (halves + 0.5) as i64;
            let excess = halves - nearest as f64;
            let off = excess.abs() > halves * 3.5e-16;
            if !(ROUNDS_ONCE && halves < 2e14) || (off && excess.abs() <= halves * 6e-15) {
                return None;
            }
            let quarters = (2 * nearest + i64::from(off) * excess.signum() as i64) as u64;
            rounded(((quarters / 4).into(), quarters % 4), 4, bits < 0, direction)
        });
    }
}
