//! What a scan is given: its volumes, and what it is to do with their files.

use std::path::Path;

use crate::cluster::check::contract::Check;
use crate::cluster::filter::Filter;
use crate::cluster::format::manifest::Manifest;
use crate::cluster::format::names::RelationName;
use crate::cluster::format::paths::{Place, Position};
use crate::cluster::storage::interface::Storage;
use crate::cluster::storage::volume::Volume;

/// What all volumes of a target are asked for.
#[derive(Clone, Copy)]
pub(crate) struct Selection<'a> {
    pub checks: &'a [&'a dyn Check],
    pub filter: &'a Filter,
    /// The cluster's catalog version, if it is known beforehand.
    pub catalog: Option<u32>,
    pub is_live: bool,
    /// Whether the checks are offered the files that are not relations.
    pub takes_others: bool,
    /// With a manifest, every directory is entered, and not only those that a server needs.
    pub manifest: Option<&'a Manifest>,
    /// The files outside the filter that are offered as well, because they may be catalogs.
    pub may_be_catalog: &'a (dyn Fn(Place, RelationName) -> bool + Sync),
    /// The tablespaces that are volumes of their own, so that their links are not followed.
    pub separate_tablespaces: &'a [u32],
    /// Whether the storage vouches for every file, all of which are then read.
    pub storage_verifies: bool,
    /// It is there if summaries that were made by the same checks may stand in for files.
    pub signature: Option<Signature<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Signature<'a> {
    /// A description of the checks.
    pub checks: &'a [u8],
    /// Whether the files have had a first pass, whose summaries must stay.
    pub is_second_pass: bool,
}

impl<'a> Selection<'a> {
    pub(crate) fn new(checks: &'a [&'a dyn Check], filter: &'a Filter) -> Self {
        Self {
            checks,
            filter,
            catalog: None,
            is_live: false,
            takes_others: false,
            manifest: None,
            may_be_catalog: &|_, _| false,
            separate_tablespaces: &[],
            storage_verifies: false,
            signature: None,
        }
    }
}

/// A volume that is to be read, and what is known about it.
pub(crate) struct Input<'a> {
    pub volume: Box<dyn Volume<'a> + 'a>,
    /// A pipe has none.
    pub storage: Option<&'a dyn Storage>,
    /// What its entries' paths are appended to.
    pub path: &'a Path,
    pub top: Top,
}

#[derive(Clone, Copy)]
pub(crate) enum Top {
    /// A directory of a cluster, and what a compressor has added to its files' names.
    At(Position, &'static str),
    /// An archive, in which only the paths tell where the cluster begins.
    Unknown,
    /// None of its files is a relation, whatever its name.
    OtherFiles,
}
