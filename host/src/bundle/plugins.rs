//! Where a study's components go in a bundle, and how its config and specs name them there.

use super::manifest::Digests;
use crate::plugin::{Binary, component_file, plugin_name};
use crate::report::Components;
use crate::study::Db;
use harnest_base::error::{Error, Result};
use std::collections::BTreeMap;
use std::path::Path;

pub struct Plugins {
    /// The digest of each plugin of the study, by how a spec names it.
    known: Digests,
    /// For each file of the user's, its path in the bundle.
    places: BTreeMap<String, String>,
    /// Every component, with its path in the bundle.
    files: Vec<(String, Binary)>,
}

impl Plugins {
    pub async fn of(db: &Db) -> Result<Self> {
        let (known, own): (Digests, _) =
            (db.required_fact(crate::study::facts::PLUGINS).await?, db.components(false).await?);
        let built_ins = db.components(true).await?.into_iter();
        let mut files: Vec<_> =
            built_ins.map(|binary| (format!("built-ins/{}", plugin_name(&binary.name)), binary)).collect();
        let mut places = BTreeMap::new();
        let named: BTreeMap<_, _> =
            known.iter().filter_map(|(uses, digest)| Some((component_file(uses)?, digest))).collect();
        for (file, digest) in named {
            let lost = "has changed since the study ran, which did not keep a copy; put that version back to export";
            let binary = own.iter().find(|binary| binary.digest == *digest);
            let binary = binary.ok_or_else(|| Error::in_file(Path::new(file), lost))?;
            let mut place = format!("plugins/{}", plugin_name(file));
            if files.iter().any(|(taken, _)| *taken == place) {
                place = format!("plugins/{}/{}", places.len(), plugin_name(file));
            }
            files.push((place.clone(), binary.clone()));
            places.insert(file.to_owned(), place);
        }
        Ok(Self { known, places, files })
    }

    /// The path and digest of each built-in component, or else of each of the user's.
    pub fn digests<T: FromIterator<(String, String)>>(&self, built_in: bool) -> T {
        let files = self.files.iter().filter(|(_, binary)| binary.built_in == built_in);
        files.map(|(place, binary)| (place.clone(), binary.digest.clone())).collect()
    }

    /// For specs that name them by their places already.
    pub fn components(&self) -> Components {
        let own = self.files.iter().filter(|(_, binary)| !binary.built_in);
        Components(own.map(|(place, binary)| (place.clone(), (place.clone(), binary.digest.clone()))).collect())
    }

    pub fn built_ins(&self) -> Digests {
        self.known.clone().into_iter().filter(|(uses, _)| component_file(uses).is_none()).collect()
    }

    /// How a spec names the plugin with this identity: a built-in's name, or `name@digest`.
    pub fn named(&self, identity: &str) -> String {
        let Some((name, digest)) = identity.rsplit_once('@') else { return identity.into() };
        let file = self.known.iter().filter(|(_, own)| *own == digest).find_map(|(uses, _)| component_file(uses));
        file.map_or(name.into(), |file| format!("{file}#{name}"))
    }

    pub fn relocate(&self, uses: &mut String) {
        if let Some((file, place)) = component_file(uses).and_then(|file| self.places.get_key_value(file)) {
            uses.replace_range(..file.len(), place);
        }
    }

    /// For a sentence that may name a component.
    pub fn relocate_in(&self, text: &mut String) {
        for (file, place) in &self.places {
            *text = text.replace(file, place);
        }
    }

    pub fn copy(&self, bundle: &Path) -> Result<()> {
        self.files
            .iter()
            .try_for_each(|(place, binary)| harnest_base::files::write_whole(&bundle.join(place), &binary.bytes))
    }
}
