//! The caller's code runs on the engine's threads too: readers, frames, their destructors, wakers.
//! A panic there would reach nobody, and must not end a thread that other streams wait for.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// `None` if `work` panicked.
#[inline]
pub(super) fn contain<R>(work: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}
