//! `bundle.json`: the bundle's format, the release that made it, and a digest of each of its parts.

use super::files::{lines, read_json};
use crate::plugin::MAX_COMPONENT_BYTES;
use harnest_base::error::{Error, Result};
use harnest_base::files;
use serde::{Deserialize, Serialize};
use sha2::Digest;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const FILE: &str = "bundle.json";
/// A new optional field keeps the number. Anything that an earlier release would misread raises it.
pub const FORMAT: u32 = 2;

pub type Digests = BTreeMap<String, String>;

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// The release that ran the study.
    pub harnest: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timing: Option<u64>,
    /// Calls and results, by path.
    pub files: Digests,
    /// The user's components, by path.
    pub plugins: Digests,
    /// By name.
    pub built_ins: Digests,
    /// The path and digest of each component of the built-ins, in the order that they are loaded.
    #[serde(default)]
    pub built_in_files: Vec<(String, String)>,
    /// The number of the search and gate that gave the verdict.
    #[serde(default = "first_method")]
    pub method: u32,
    /// By name.
    pub tasks: Digests,
    /// It holds no tasks, since they are the starter's, which harnest has built in. The published results say so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub starter_tasks: bool,
    /// The id of each Docker image that trials ran in, by name.
    #[serde(default, skip_serializing_if = "Digests::is_empty")]
    pub images: Digests,
    /// Part of their tasks, though git keeps none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub empty_folders: Vec<PathBuf>,
    /// What the export left out. `tasks` are the digests of what it kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub absent: Vec<String>,
    /// So much is absent that no trial can run again, and only the gate can be computed anew.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gate_only: bool,
}

/// That of format 1, which named none.
pub fn first_method() -> u32 {
    1
}

impl Manifest {
    pub fn read(dir: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            format: u32,
        }
        let path = dir.join(FILE);
        if !path.is_file() {
            return Err(Error::in_file(dir, format!("holds no {FILE}; name the folder that `harnest export` wrote")));
        }
        match read_json::<Head>(&path)?.format {
            ..=FORMAT => read_json(&path),
            format => Err(Error::newer_format(&path, "bundle", format, FORMAT)),
        }
    }

    pub fn write(&self, dir: &Path) -> Result<()> {
        let path = dir.join(FILE);
        files::write_whole(&path, serde_json::to_string_pretty(self).map_err(|cause| Error::at(&path, cause))? + "\n")
    }
}

pub fn digest_of_bytes(path: &Path) -> Result<String> {
    files::read_bytes(path, MAX_COMPONENT_BYTES).map(harnest_base::text::digest)
}

/// The same whatever the line ends, which git may change on the way.
pub fn digest_of_lines(path: &Path) -> Result<String> {
    let mut hasher = sha2::Sha256::new();
    for line in lines(path)? {
        hasher.update(line?.1 + "\n");
    }
    Ok(hex::encode(hasher.finalize()))
}

pub fn first_change<'a>(
    dir: &Path,
    digests: impl IntoIterator<Item = (&'a String, &'a String)>,
    digest: fn(&Path) -> Result<String>,
) -> Result<Option<String>> {
    for (file, exported) in digests {
        if digest(&dir.join(file))? != *exported {
            return Ok(Some(format!("{file} has changed since the export")));
        }
    }
    Ok(None)
}
