//! Presents a cluster's files and its WAL on a storage. Nothing here reads a page.
//!
//! A [`Layout`](interface::Layout) names the parts of one cluster or backup. [`detect`] finds the
//! layouts that paths stand for, and [`parts`] sorts a layout's parts for the pipeline.

pub(super) mod detect;
pub(super) mod interface;
pub(super) mod parts;
