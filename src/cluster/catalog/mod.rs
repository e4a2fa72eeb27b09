//! Reads the catalogs from their files, with no server.
//!
//! [`files`] finds them in a directory or in archives, and [`tables`] gives their living rows. On that,
//! [`names`] tells whose file a finding is in, and [`select`] which files a name stands for.
//!
//! A row counts only if its page is sound and it is certainly alive. So what is damaged or unclear
//! costs a name, and never gives a wrong one.

mod database;
mod encoding;
pub(super) mod files;
pub(super) mod names;
pub(super) mod select;
pub(super) mod tables;
