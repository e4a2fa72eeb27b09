//! What a check tells its caller: during the run through an observer, and at the end.

pub(super) mod builder;
pub(super) mod coverage;
pub(super) mod damage;
pub(super) mod discrepancy;
pub(super) mod meter;
pub(super) mod named;
pub(super) mod names;
pub(super) mod observer;
pub(super) mod recovery;
pub(super) mod result;
pub(super) mod target;
pub(super) mod warning;
