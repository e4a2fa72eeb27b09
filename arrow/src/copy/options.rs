//! What a caller allows to happen to a value that its Arrow type cannot hold.

use pagesum::numeric::Rounding;

/// The options of [`from_wire`](super::from_wire). By default, a value that cannot be converted
/// exactly is an error.
#[derive(Clone, Copy, Debug)]
pub struct ReadOptions {
    pub(super) rounding: Rounding,
    pub(super) null_on_error: bool,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self { rounding: Rounding::Exact, null_on_error: false }
    }
}

impl ReadOptions {
    /// Rounds a value that has more decimal places than its Arrow type.
    /// [`Rounding::HalfAwayFromZero`] rounds as the server does.
    #[must_use]
    pub fn rounding(self, rounding: Rounding) -> Self {
        Self { rounding, ..self }
    }

    /// Reads a null in place of NaN, an infinity, or a value that is too large for its Arrow type.
    /// Invalid bytes and a lost decimal place are still errors.
    #[must_use]
    pub fn null_on_error(self) -> Self {
        Self { null_on_error: true, ..self }
    }
}
