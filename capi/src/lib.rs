//! libpagesum. `include/pagesum.h` is the contract, and its names are used here as they stand.
//!
//! Pointers to one object arrive as `Option<&T>`, so that only `boundary` handles raw ones.
#![cfg(unix)]
#![allow(non_camel_case_types, unsafe_code)]
#![cfg_attr(not(feature = "full"), allow(dead_code, reason = "helpers of the other calls"))]

#[cfg(feature = "full")]
mod accumulator;
#[cfg(feature = "full")]
mod accumulator_state;
mod boundary;
mod checksum;
#[cfg(feature = "full")]
mod column;
#[cfg(feature = "full")]
mod column_arguments;
#[cfg(feature = "full")]
mod conversions;
mod float_environment;
#[cfg(feature = "full")]
mod functions;
#[cfg(feature = "full")]
mod keys;
mod last_error;
#[cfg(feature = "full")]
mod numeric;
#[cfg(feature = "full")]
mod options;
#[cfg(feature = "full")]
mod queue;
#[cfg(not(feature = "full"))]
mod quiet_panic;
mod status;
#[cfg(feature = "full")]
mod stream;
