//! Which work the hook and plain `review` look at, from any worktree, with real git at both ends.

use super::{opinion, program};
use crate::common::Project;

/// `add NAME` commits a file. `seen` prints the files in the diffs that were reviewed since it last ran.
const FUNCTIONS: &str = r#"
top=$PWD; cd r
add() { echo "$1" >> "$1"; git add "$1"; git commit -qm "$1"; }
seen() { echo $(sed -n 's|^diff --git a/\([^ ]*\) .*|\1|p' "$top/prompts" | sort); : > "$top/prompts"; }
"#;

/// `r` has the hook and a config that is not committed, and `origin` has its `main`.
fn hooked() -> Project {
    let project = Project::new();
    let command = format!("cat >> '{}'; echo '{}'", project.path("prompts").display(), opinion("approve"));
    let config = format!("[review]\nmin_reviewers = 1\nvalidate = 'test -e first'\n{}", program("a", &command));
    project.write("r/harnest.toml", config).write("prompts", "");
    lines(
        &project,
        "git init -qb main; git init -qb main --bare ../origin; git remote add origin $top/origin
         add first; git push -qu origin main; $HARNEST review --install-hook",
    );
    project
}

/// What `seen` printed, each time that `script` ran it.
#[track_caller]
fn lines(project: &Project, script: &str) -> Vec<String> {
    let script = script.replace("seen", "seen >&3");
    project.sh(&format!("{FUNCTIONS}exec 3>&1 >&2\n{script}")).lines().map(String::from).collect()
}

#[test]
fn what_main_has_is_left_out_after_a_rebase_a_merge_or_a_force_push() {
    let script = "
        theirs() { git checkout -q main; add $1; git push -q --no-verify origin main; git checkout -q topic; }
        git checkout -qb topic; add a; git push -q origin topic; seen
        theirs t1; git rebase -q main; git push -qf origin topic; seen
        theirs t2; add b; git merge -q --no-edit main; add c; git push -q origin topic; seen
        theirs t3; git merge -q --no-edit main; git push -q origin topic; seen
        theirs t4; git merge -q --no-commit main; add slipped-in; git push -q origin topic; seen
        add d; git push -q origin topic; seen
        git reset -q --hard HEAD~; add e; git push -qf origin topic; seen
        git push -qf origin HEAD~:topic; seen
        add both; git push -q --no-verify origin topic; git checkout -q main; echo other > both; theirs both
        git merge -q main || add both; git push -q origin topic; seen";
    assert_eq!(lines(&hooked(), script), ["a", "a", "b c", "", "slipped-in", "d", "e", "", "both"]);
}

#[test]
fn each_pushed_commit_is_reviewed_once_whatever_is_checked_out() {
    let script = "
        git checkout -qb one; add a; git tag -am v1 v1; git checkout -qb two; add b
        git checkout -qb three main; add c; git tag v2; git checkout -q main; add unpushed; echo dirty >> first
        git tag blob HEAD:first; git push -q origin two one v1 v2 blob; seen
        git push -q origin three; seen
        rm harnest.toml .git/harnest-review.json; git push -q origin :two; seen";
    assert_eq!(lines(&hooked(), script), ["a b c", "", ""]);
}

#[test]
fn the_remote_that_is_pushed_to_says_what_it_has() {
    let script = "
        git init -q --bare ../second; git init -q --bare ../third; git remote add second ../second
        git push -q second main; seen
        add a; git push -q origin main; seen; git push -q ../third main; seen; git push -q second main:other; seen
        git checkout -qb topic; add b; git push -q origin topic; seen
        git -C ../origin branch -qD topic; git push -q origin topic:again; seen
        git clone -q ../third ../mate -b main; (cd ../mate; add t; git push -q)
        git push -q ../third topic; seen; ! git cat-file -e $(git -C ../mate rev-parse HEAD)";
    assert_eq!(lines(&hooked(), script), ["first", "a", "a first", "a", "b", "b", "b"]);
}

#[test]
fn a_hook_that_does_not_name_the_remote_still_reviews_the_pushed_work() {
    let script = r#"
        sed -i '3,$d' .git/hooks/pre-push
        echo "exec $HARNEST review --pre-push --config=harnest.toml" >> .git/hooks/pre-push
        git checkout -qb topic; add a; git push -q origin topic; seen
        git checkout -q main; add t; git push -q origin main; seen
        git worktree add -q ../linked topic; cd ../linked; git rebase -q main; git push -qf origin topic; seen
        git init -q --bare ../second; git remote add second ../second; git push -q second topic; seen
        $HARNEST review --install-hook; add b; git push -q origin topic:new; seen"#;
    assert_eq!(lines(&hooked(), script), ["a", "t", "a", "a first t", "b"]);
}

#[test]
fn plain_review_leaves_out_the_commits_that_came_from_main() {
    let script = "
        git checkout -qb topic; add a; git checkout -q main; add t; git push -q --no-verify; git reset -q --hard HEAD~
        git checkout -q topic; git merge -q --no-commit origin/main; echo edit >> first; $HARNEST review; seen
        git commit -qm merged; $HARNEST review main; seen; $HARNEST review origin/main..topic; seen
        git worktree add -q ../linked; cd ../linked; echo edit >> a; $HARNEST review; seen";
    assert_eq!(lines(&hooked(), script), ["first", "a first", "a", "a"]);
}

#[test]
fn the_hook_works_from_every_worktree_and_outlasts_the_one_that_installed_it() {
    for hooks in ["", "git config core.hooksPath $top/hooks", "git config core.hooksPath .hooks"] {
        let script = format!(
            "rm .git/hooks/pre-push .git/harnest-review.json; {hooks}
             git worktree add -q ../one; git worktree add -q ../two; mv harnest.toml ../one
             (cd ../one; ln $HARNEST own || cp $HARNEST own; ./own review --install-hook)
             add a; git push -q origin main; seen
             sed -i 's/test -e first/test ! -e bad/' ../one/harnest.toml; cd ../two; add b; git push -q origin two; seen
             git worktree remove --force ../one; PATH=$(dirname $HARNEST):$PATH; add c; git push -q origin two; seen
             add bad; ! git push -q origin two"
        );
        assert_eq!(lines(&hooked(), &script), ["a", "b", "c"], "{hooks}");
    }
}

#[test]
fn lines_that_git_would_not_give_the_hook_are_bad_input() {
    let unknown = format!("refs/heads/a {} refs/heads/a {}", "1".repeat(40), "0".repeat(40));
    let project = hooked();
    for line in ["four words of nonsense", &unknown] {
        assert_eq!(project.sh(&format!("cd r; echo {line} | $HARNEST review --pre-push || echo $?")), "2\n");
    }
}
