//! SIMD kernels for PostgreSQL's page checksum and NUMERIC arithmetic, and a read pipeline that
//! delivers verified pages.
//!
//! | Module | Feature | What it does |
//! |---|---|---|
//! | [`checksum`] | always | Computes, verifies and stamps page checksums. |
//! | [`cpu`] | always | Lists the kernels, and says which one runs. |
//! | `numeric` | `numeric` | PostgreSQL's NUMERIC, to the last digit. |
//! | `stream` | `stream` (Unix) | Reads pages ahead of their use, and verifies them. |
//! | `cluster` | `cluster` (Unix) | Checks clusters and backups; turns checksums on and off. |
//!
//! The checksum algorithm and all formats are PostgreSQL's.

pub mod checksum;
#[cfg(all(feature = "cluster", unix))]
pub mod cluster;
pub mod cpu;
#[cfg(feature = "numeric")]
pub mod numeric;
#[cfg(all(feature = "stream", unix))]
pub mod stream;

/// The manual's examples are tests too.
#[cfg(all(doctest, unix, feature = "numeric", feature = "stream"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/linking.md")]
#[doc = include_str!("../docs/numeric.md")]
#[doc = include_str!("../docs/stream.md")]
mod manual {}
