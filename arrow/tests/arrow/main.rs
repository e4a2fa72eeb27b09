//! Every function against arrow-rs itself, and COPY against a real PostgreSQL 18.

mod copy;
mod drop_in;
mod generate;
#[cfg(unix)]
mod server;
