//! Stands in for the embedded sandbox on systems that have no namespaces.

use crate::blueprint::Blueprint;
use crate::error::SandboxError;
use crate::sandbox::Sandbox;
use std::ffi::OsString;
use std::sync::Arc;

const FIX: &str = "the embedded sandbox needs Linux";

pub fn serve_if_asked(_: &[OsString]) {}

pub async fn probe() -> Result<(), String> {
    Err(FIX.into())
}

pub async fn start(_: Blueprint) -> Result<Arc<dyn Sandbox>, SandboxError> {
    Err(SandboxError::Unavailable(FIX.into()))
}
