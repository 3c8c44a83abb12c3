//! The specs that a study leaves as files. Each names its components from its own folder and pins them, so that it
//! runs wherever its project goes, and only as it was measured.

use super::uses::measured_lines;
use crate::plugin::{MAX_COMPONENT_BYTES, component_file, namesake, plugin_name};
use crate::search::Outcome;
use crate::spec::Spec;
use crate::study::{CONFIG_FILE, Db, facts};
use harnest_base::error::{Error, Result};
use harnest_base::files::{read_bytes, read_toml, write_whole};
use harnest_base::text::digest;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// By the file that a study knows a component by: its path from the folder of the specs, and its digest.
#[derive(Default)]
pub struct Components(pub BTreeMap<String, (String, String)>);

impl Components {
    /// For `specs` that go to `dir`. A component that is not in their project as it was measured is copied to `dir`.
    pub async fn place(dir: &Path, specs: Vec<&Spec>, db: &Db) -> Result<Self> {
        let mut specs = Vec::from_iter(specs.into_iter().cloned());
        let uses = Vec::from_iter(specs.iter_mut().flat_map(Spec::plugins_mut));
        let files = BTreeSet::from_iter(uses.iter().filter_map(|uses| component_file(uses)));
        if files.is_empty() {
            return Ok(Self::default());
        }
        let dir = std::fs::create_dir_all(dir).and_then(|()| dir.canonicalize()).map_err(|it| Error::io(dir, it))?;
        let (digests, kept) = (db.fact(facts::PLUGINS).await?.unwrap_or_default(), db.components(false).await?);
        let digests = BTreeMap::from_iter(digests.iter().filter_map(|(uses, it)| Some((component_file(uses)?, it))));
        // A project that has moved since the search knows its components by other paths.
        let digest_of = |file: &str| {
            digests.get_key_value(file).or_else(|| digests.get_key_value(namesake(file, digests.keys().copied())?))
        };

        let mut placed = BTreeMap::new();
        for (file, (&known, &wanted)) in files.into_iter().filter_map(|file| Some((file, digest_of(file)?))) {
            let is_intact = read_bytes(Path::new(known), MAX_COMPONENT_BYTES).is_ok_and(|it| digest(it) == *wanted);
            let original = within_project(&dir, Path::new(known));
            let path = match (original, kept.iter().find(|binary| binary.digest == *wanted)) {
                (Some(original), _) if is_intact => original,
                (_, Some(binary)) => {
                    let copy = Path::new("plugins").join(&wanted[..12]).join(plugin_name(known));
                    write_whole(&dir.join(&copy), &binary.bytes)?;
                    copy
                }
                (original, None) => original.unwrap_or(known.into()),
            };
            placed.insert(file.into(), (path.to_string_lossy().into_owned(), wanted.clone()));
        }
        Ok(Self(placed))
    }

    /// For a file that lies `depth` folders below that of the specs.
    pub fn pin(&self, spec: &Spec, depth: usize) -> Spec {
        let mut spec = spec.clone();
        for (uses, pin) in spec.pins_mut() {
            if let Some((file, (path, digest))) = component_file(uses).and_then(|file| self.0.get_key_value(file)) {
                uses.replace_range(..file.len(), &format!("{}{path}", "../".repeat(depth)));
                *pin = Some(digest.clone());
            }
        }
        spec
    }
}

/// The way from `dir` to `file`, if one project holds both.
fn within_project(dir: &Path, file: &Path) -> Option<PathBuf> {
    dir.ancestors().find(|above| above.join(CONFIG_FILE).is_file() && file.starts_with(above))?;
    let (steps, shared) = dir.ancestors().enumerate().find(|(_, above)| file.starts_with(above))?;
    Some(Path::new(&"../".repeat(steps)).join(file.strip_prefix(shared).ok()?))
}

pub fn write_spec(path: &Path, outcome: &Outcome, spec: &Spec, comment: &str) -> Result<()> {
    let (measured, toml) = (measured_lines(outcome, spec), spec.to_toml().map_err(Error::Failed)?);
    write_whole(path, format!("# {comment}\n{measured}{toml}"))
}

/// If the file at `path` is none of the study's specs, the user has edited it. It then gets another name, which the
/// note says.
pub fn rescue_edits(path: &Path, outcome: &Outcome) -> Result<Option<String>> {
    let bare = |mut spec: Spec| {
        spec.pins_mut().for_each(|(uses, pin)| (*uses, *pin) = (plugin_name(uses).into(), None));
        spec
    };
    let is_ours = |spec: Spec| outcome.candidates().iter().any(|candidate| bare(candidate.spec.clone()) == spec);
    if !path.metadata().is_ok_and(|about| about.len() > 0) || read_toml(path).map(bare).is_ok_and(is_ours) {
        return Ok(None);
    }
    let mut names = (1..).map(|number| path.with_extension(format!("edited-{number}.toml")));
    let aside = names.find(|name| !name.exists()).expect("there is no end to them");
    std::fs::rename(path, &aside).map_err(|cause| Error::io(&aside, cause))?;
    Ok(Some(format!("{} had been edited. The edited one is now {}.", path.display(), aside.display())))
}
