//! The numeric module.
