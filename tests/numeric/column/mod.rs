//! Columns on every kernel, against `Numeric` and against a real PostgreSQL 18.

mod aggregates;
mod allocation;
mod arithmetic;
mod bitmaps;
mod codecs;
mod interface;
mod samples;
mod select;
#[cfg(all(unix, not(pagesum_lean)))]
mod server;
