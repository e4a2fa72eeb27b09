//! From all the facts of a target to its findings. Nothing here depends on the order in which the
//! facts came, so a directory, its tar, and that tar in parts get the same report.
//!
//! The [`metadata`] come first: what `pg_control`, the label and the manifest say. Under them a
//! [`case`] judges single pages and files. The rest needs the list of all files: gaps between
//! [`segments`], what the [`contents`] lack, and where they differ from the [`manifest`].

pub(super) mod case;
pub(super) mod conclusion;
mod contents;
pub(super) mod copies;
#[cfg(feature = "deep")]
pub(super) mod deep;
mod held;
mod inventory;
mod manifest;
pub(super) mod metadata;
mod second_look;
mod segments;
