//! Checks a spec as a run would, and draws it.

use crate::plugin::{PluginConfig, Registry};
use crate::report::Printout;
use crate::spec::{Format, draw};
use crate::study::load_harness;
use harnest_base::error::Result;
use std::path::Path;

/// `harnest graph`: checks the spec in a file, and draws it. The JSON is the spec, with every edge written out.
pub async fn graph(spec: impl AsRef<Path>, format: Format) -> Result<Printout> {
    let mut registry = Registry::new(&PluginConfig::default()).await?;
    let harness = load_harness(spec.as_ref(), &mut registry, None).await?;
    let mut json = serde_json::json!(harness.spec);
    (json["id"], json["edges"]) = (harness.id.as_str().into(), harness.spec.edges.clone().into());
    Ok(Printout::new(draw(&harness.spec, harness.graph(), format), json))
}
