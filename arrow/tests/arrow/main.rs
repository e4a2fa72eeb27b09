//! Every function against arrow-rs itself, and COPY against a real PostgreSQL 18.

mod copy;
mod drop_in;
#[cfg(unix)]
mod examples;
mod generate;
#[cfg(unix)]
mod server;
mod versions;
