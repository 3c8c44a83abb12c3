//! `harnest run --workspace`: a spec at real work, on a copy of a folder. It leaves a patch.

use super::origin::{self, Folder, Origin, Work};
use super::patch;
use super::runner::Runner;
use crate::cli::out::{BEFORE_FILE, HANDOFF_FILE, PATCH_FILE};
use crate::cli::{print, print_json};
use crate::error::{Error, Result};
use crate::report::{calls_sentence, figure};
use crate::study::{Job, Phase};
use crate::task::Task;
use crate::trial::handoff::{Desk, write_workspace};
use crate::trial::{Status, environment};
use serde_json::json;
use std::sync::Arc;

pub async fn run(mut runner: Runner, mut folder: Folder, apply: bool) -> Result<()> {
    let is_folder = folder.dir.canonicalize().ok().filter(|dir| dir.is_dir());
    folder.dir = is_folder.ok_or_else(|| Error::in_file(&folder.dir, "is not a folder; name the one to work on"))?;
    if folder.instruction.trim().is_empty() {
        return Err(Error::Input("--instruction is empty; say what the harness is to do".into()));
    }
    if folder.check.is_none()
        && runner.harness.spec.nodes.iter().any(|node| node.uses == "check" && !node.with.contains_key("command"))
    {
        return Err(Error::Input("the spec has a `check` node, so it needs --check COMMAND".into()));
    }
    let out = runner.out.get_or_insert_with(origin::new_folder).clone();
    origin::hide(&out)?;
    let task = Arc::new(Task::unverified(
        Some(&folder.dir),
        folder.instruction.clone(),
        folder.check.clone(),
        folder.image.clone(),
    )?);
    let lab = runner.lab(std::slice::from_ref(&task)).await?;
    let before = match folder.before.clone() {
        Some(before) => before,
        None => {
            let before = std::path::absolute(out.join(BEFORE_FILE)).map_err(|cause| Error::io(&out, cause))?;
            write_workspace(&before, &environment::entries(&task.environment))?;
            folder.before.insert(before).clone()
        }
    };

    let (dir, Runner { config, harness, json, resumes, .. }) = (folder.dir.clone(), runner);
    let desk = Arc::new(Desk {
        resumes,
        ..Origin::desk(&harness.spec, &config, Work::Workspace(folder), out.join(HANDOFF_FILE))?
    });
    let job = Job { desk: Some(desk.clone()), ..Job::new(&harness, &task, Phase::Run, 1) };
    let trial = lab.run("working", vec![job]).await?.remove(0);
    if trial.status == Status::Missing || !desk.workspace_file().exists() {
        let cause = trial.note.as_deref().unwrap_or("its workspace could not be read back");
        return Err(Error::Failed(format!("the work did not come to an end: {cause}")));
    }

    let file = out.join(PATCH_FILE);
    let changed = patch::write(&before, &desk.workspace_file(), &file)?;
    let applied = apply && changed && trial.accepted;
    if applied {
        patch::apply(&file, &dir)?;
    }
    let (unit, handoff) = (config.unit(), trial.handoff.as_ref().filter(|_| desk.file.exists()));
    if json {
        return print_json(&json!({
            "accepted": trial.accepted, "status": trial.status, "note": trial.note, "attempts": trial.attempts,
            "cost": trial.cost.in_unit(unit), "unit": unit, "model_calls": lab.models().counts(),
            "patch": file.to_string_lossy(), "changed": changed, "applied": applied, "out": out.to_string_lossy(),
            "handoff": trial.handoff, "handoff_file": handoff.map(|_| desk.file.to_string_lossy()),
        }));
    }
    let ending = if trial.accepted { "The harness accepted its work" } else { "The harness did not accept its work" };
    let mut lines =
        vec![format!("{ending} at attempt {}, for {} {unit}.", trial.attempts, figure(Some(trial.cost.in_unit(unit))))];
    lines.extend(trial.note.iter().map(|note| format!("{}: {note}", trial.status)));
    lines.extend(handoff.map(|handoff| origin::describe(&desk.file, handoff)));
    lines.push(calls_sentence(lab.models().counts(), lab.db.call_totals().await?));
    lines.push(match (changed, applied) {
        (false, _) => "It changed no file.".into(),
        (_, true) => format!("Applied {} to {}.", file.display(), dir.display()),
        _ => format!("Patch: {}\n{} is unchanged; `git apply` there takes the patch.", file.display(), dir.display()),
    });
    lines.push(format!("Trace: harnest show {} workspace", out.display()));
    print(&lines.join("\n"))
}
