//! The Rust half of the server extension: the library behind the calls in `c/library.h`.
//!
//! The server leaves a function by `longjmp`, and Rust by unwinding. Neither may cross the other's
//! frames. So nothing here raises an error or calls what could: each call gives a status, and the
//! C half reports it.

#[cfg(panic = "abort")]
compile_error!("a panic must unwind: an abort would restart every backend");

// These call the C half, which unit tests are not linked with.
#[cfg(not(test))]
mod aggregates;
#[cfg(not(test))]
mod batch;
#[cfg(not(test))]
mod boundary;
#[cfg(not(test))]
mod expressions;
#[cfg(not(test))]
mod heap;
#[cfg(not(test))]
mod host;
#[cfg(not(test))]
mod pages;

mod parse;
mod partial;
mod program;
mod reserve;
