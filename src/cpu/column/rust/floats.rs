//! From `f64`, whose bits pass as 64-bit integers.

use super::rows::map;
use crate::cpu::column::job::Job;
use crate::words::float::{EXACT_POWERS, ROUNDS_ONCE};
use crate::words::{Dropped, Signed, Uint};

dispatched! {
    /// The server takes a float's first 15 digits, and rounds those.
    ///
    /// Rounding changes only at a whole number of half units. Under 10^14 units, such a number has
    /// at most 15 digits. Taking 15 digits moves a value by up to 5e-15 of itself, and always
    /// reaches such a number from within 5e-16. The product below adds an error of 1.2e-16. So a
    /// value within 3.5e-16 is that number, one beyond 6e-15 stays on its side of it, and only
    /// those in between are hard.
    pub(super) fn from_f64(job: &mut Job<'_>, scale: u32) {
        let (halves_per_one, rounding) = (2.0 * EXACT_POWERS[scale as usize], job.rounding);
        let floats = job.inputs[0].typed::<i64>();
        map(job, #[inline(always)] |row| {
            let bits = floats[row].get();
            let halves = f64::from_bits(bits as u64).abs() * halves_per_one;
            let nearest = (halves + 0.5) as i64;
            let excess = halves - nearest as f64;
            let off = excess.abs() > halves * 3.5e-16;
            if !(ROUNDS_ONCE && halves < 2e14) || (off && excess.abs() <= halves * 6e-15) {
                return None;
            }
            let quarters = (2 * nearest + i64::from(off) * excess.signum() as i64) as u64;
            let units = Signed { magnitude: Uint([quarters / 4, 0]), negative: bits < 0 };
            units.rounded(Dropped(quarters as u32 % 4), rounding).ok()
        });
    }
}
