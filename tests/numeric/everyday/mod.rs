//! The everyday Rust interface.
