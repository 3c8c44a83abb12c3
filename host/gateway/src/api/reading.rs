//! An agent's request, translated into ours.

use crate::chat::Request;
use std::collections::BTreeSet;

#[derive(Debug, Default)]
pub struct Reading {
    pub request: Request,
    /// The names of what changes a model's behaviour, and has no place in `request`.
    pub lost: BTreeSet<String>,
}
