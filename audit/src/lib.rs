//! Reads programs, libraries, objects and archives for x86-64 and aarch64, and tells how wide the
//! vectors of their loops are. It runs nothing from them. `pagesum audit` is built on it.
//!
//! ```no_run
//! use pagesum_audit::Binary;
//!
//! let bytes = std::fs::read("/usr/lib/postgresql/18/bin/postgres")?;
//! for found in Binary::parse(&bytes)?.postgres_loops().loops {
//!     println!("{}: {} bits", found.name, found.vector_bits());
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # How it works
//!
//! | Step | Module |
//! |---|---|
//! | Find the functions, by their symbols, their unwind tables or their own branches | `elf` |
//! | Turn each instruction into steps that both architectures share | `code` |
//! | Find a function's loops, and follow each value through one turn | `code::loops`, `search::values` |
//! | Know a loop by what it computes, and take the width of just those instructions | `search` |
//! | Read how the file was built, and name the flags that would help | `build_record`, `advice` |

mod advice;
mod binary;
mod build_record;
mod code;
mod compare;
mod elf;
mod error;
mod names;
mod report;
mod search;

pub use advice::Advice;
pub use binary::Binary;
pub use error::Error;
pub use report::{Architecture, Comparison, Findings, InstructionSet, Loop, Regression, Variant};
