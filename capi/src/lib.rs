//! libpagesum. `include/pagesum.h` is the contract, and its names are used here as they stand.
//!
//! Pointers to one object arrive as `Option<&T>`, so that only `boundary` handles raw ones.
#![cfg(unix)]
#![allow(non_camel_case_types, unsafe_code)]

mod boundary;
mod checksum;
mod numeric;
mod options;
mod status;
mod stream;
