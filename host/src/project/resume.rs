//! A study goes on with the built-ins and the defaults that it began with, whatever this release's are.

use crate::events::Listener;
use crate::plugin::{Binary, current_built_ins};
use crate::study::{Config, DB_FILE, Db, facts};
use harnest_stats::Unit;
use std::path::Path;
use walkdir::WalkDir;

/// The default of `holdout.repeats` in the studies whose stored config has a `strategy`.
const EARLIER_REPEATS: u32 = 2;

/// What a study with results began with.
#[derive(PartialEq)]
struct Beginning {
    built_ins: Vec<Binary>,
    /// Its search, if that was an earlier one, and the unit that was then the default.
    earlier: Option<(String, Option<Unit>)>,
}

/// `config` once for each way, other than this release's, in which a study with results began.
/// The studies are looked for in `dir` and in its folders, `depth` levels down.
pub async fn earlier_configs(config: &Config, dir: &Path, depth: usize) -> Vec<Config> {
    let found = WalkDir::new(dir).max_depth(depth + 1).sort_by_file_name().into_iter().flatten();
    let (today, mut others) = (Beginning { built_ins: current_built_ins(), earlier: None }, Vec::new());
    for study in found.filter(|found| found.file_name() == DB_FILE).collect::<Vec<_>>() {
        // One that cannot be read is no study to go on with. If it is the one asked for, opening it says why.
        let began = Beginning::of(study.path()).await;
        others.extend(began.filter(|began| !others.contains(began) && *began != today));
    }
    others.into_iter().map(|began| began.applied_to(config.clone())).collect()
}

impl Beginning {
    async fn of(study: &Path) -> Option<Self> {
        let db = Db::open(study).ok()?;
        db.has_results().await.ok()?.then_some(())?;
        let (search, unit) =
            (db.fact(facts::CONFIG).await.ok()?.unwrap_or_default().search, db.fact(facts::UNIT).await.ok()?);
        let earlier = search.strategy.map(|strategy| (strategy, unit.filter(|_| search.cost.is_none())));
        Some(Self { built_ins: db.components(true).await.ok()?, earlier })
    }

    fn applied_to(self, mut config: Config) -> Config {
        config.plugins.built_ins = Some(self.built_ins);
        if let Some((strategy, unit)) = self.earlier {
            let changed_unit = unit.filter(|unit| *unit != config.unit());
            config.search.strategy = Some(strategy);
            config.search.cost = config.search.cost.or(changed_unit);
            config.holdout.repeats.get_or_insert(EARLIER_REPEATS);
        }
        config
    }
}

/// `config` is one of the [`earlier_configs`].
pub fn announce(dir: &Path, config: &Config, listener: &Listener) {
    listener.note(&format!(
        "{} goes on with the built-in plugins and the defaults of the harnest that began it, and counts cost in {}. For \
         today's, name a new folder with --out.",
        dir.display(),
        config.unit()
    ));
}
