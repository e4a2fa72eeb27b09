//! Finding loops by what they compute, and measuring them.

pub mod any_function;
mod calls;
pub mod checksum;
pub mod dispatch;
mod measure;
pub mod numeric;
mod values;
