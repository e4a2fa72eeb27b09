//! The checksum module.
