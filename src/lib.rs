//! SIMD kernels for PostgreSQL's page checksum and NUMERIC arithmetic, and a read pipeline that
//! delivers verified pages. The checksum algorithm and all formats are PostgreSQL's.
//!
//! | Module | Feature | What it does |
//! |---|---|---|
//! | [`checksum`] | always | Computes, verifies and stamps page checksums. |
//! | [`cpu`] | always | Lists the kernels, and says which one runs. |
//! | `numeric` | `numeric` | PostgreSQL's NUMERIC, to the last digit. |
//! | `column` | `column` | Converts and computes whole columns of decimals. |
//! | `stream` | `stream` (Unix) | Reads pages ahead of their use, and verifies them. |
//! | `cluster` | `cluster` (Unix) | Checks clusters and backups; turns checksums on and off. |
//!
//! Those features are on by default, and so is `c-kernels`, which keeps the kernels fast in a debug
//! build. `async` gives the stream futures. `archive` lets `cluster` read tar files, and `zstd`,
//! `bzip2` and `xz` add decoders to it. `postgres-types`, `sqlx`, `serde`,
//! `serde_json`, `num-traits`, `rust_decimal` and `bigdecimal` make `Numeric` work with those crates.
//!
//! # Stamp and verify a page
//!
//! ```
//! use pagesum::checksum::{self, Verdict};
//!
//! // An empty heap page: pd_lower, pd_upper and pd_special.
//! let mut page = vec![0; 8192];
//! page[12..18].copy_from_slice([24_u16, 8192, 8192].map(u16::to_ne_bytes).as_flattened());
//!
//! checksum::stamp(&mut page, 7)?;
//! assert_eq!(checksum::verify(&page, 7)?, Verdict::Valid);
//! page[5000] ^= 1;
//! assert!(!checksum::verify(&page, 7)?.is_sound());
//! # Ok::<(), checksum::Error>(())
//! ```
//!
//! # See which kernel runs
//!
//! ```
//! use pagesum::cpu::{self, Kernel};
//!
//! assert_eq!(Kernel::available().next(), Some(Kernel::best()));
//! cpu::build_warnings().iter().for_each(|warning| eprintln!("pagesum is slow: {warning}"));
//! ```
//!
#![cfg_attr(
    feature = "numeric",
    doc = r#"
# Compute as the server does

```
use pagesum::numeric::{Accumulator, Numeric, numeric};

let third = numeric!(1.00) / 3;
assert_eq!(third.to_string(), "0.33333333333333333333");

let mut prices = Accumulator::new();
for price in ["19.90", "0.1"] {
    prices.add_wire(&price.parse::<Numeric>()?.to_wire())?;
}
assert_eq!(prices.sum()?.unwrap().to_string(), "20.00");
# Ok::<(), pagesum::numeric::Error>(())
```
"#
)]
#![cfg_attr(
    all(feature = "stream", unix, target_endian = "little"),
    doc = r#"
# Read verified pages

```
use pagesum::stream::{Engine, EngineOptions, Source, SourceOptions, StreamOptions};

let engine = Engine::new(&EngineOptions::default())?;
let table = Source::relation("sample/cluster/base/5/16384", &SourceOptions::default())?;
let mut stream = engine.stream(&table, [9, 2, 3], &StreamOptions::default())?;
// A damaged page is an error.
while let Some(page) = stream.next_page()? {
    println!("block {} has {} bytes", page.block(), page.bytes().len());
}
assert_eq!(stream.stats().pages_delivered, 3);
# Ok::<(), pagesum::stream::Error>(())
```
"#
)]
#![cfg_attr(
    all(feature = "cluster", unix, target_endian = "little"),
    doc = r#"
# Check a cluster or a backup

```
use pagesum::cluster::{Outcome, VerifyOptions, verify};

let report = verify(["sample/cluster"], &VerifyOptions::default())?;
report.damaged.iter().for_each(|damage| println!("{damage}"));
assert_eq!(report.outcome(), Outcome::Sound);
# Ok::<(), pagesum::cluster::Error>(())
```
"#
)]
// On docs.rs, this marks each item with the features that it needs.
#![cfg_attr(docsrs, feature(doc_cfg))]

pub mod checksum;
#[cfg(all(feature = "cluster", unix))]
pub mod cluster;
#[cfg(feature = "column")]
pub mod column;
pub mod cpu;
#[cfg(feature = "numeric")]
pub mod numeric;
#[cfg(all(feature = "stream", unix))]
pub mod stream;
#[cfg(feature = "numeric")]
mod words;

/// The manual's examples are tests too. The sample that they read is little-endian.
#[cfg(all(doctest, unix, target_endian = "little", feature = "column", feature = "stream"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/column.md")]
#[doc = include_str!("../docs/linking.md")]
#[doc = include_str!("../docs/numeric.md")]
#[doc = include_str!("../docs/numeric-engines.md")]
#[doc = include_str!("../docs/numeric-functions.md")]
#[doc = include_str!("../docs/stream.md")]
mod manual {}
