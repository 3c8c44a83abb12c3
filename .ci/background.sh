# shellcheck shell=bash
# Background jobs for .ci/run. Each has a log, its failure fails the run, and none outlives the run.

logs=$(mktemp -d)
declare -A running=()

# Starts each of the named functions, in a process group of its own so that all it starts can be stopped.
start() {
    local job
    for job in "$@"; do
        set -m
        (set +m && run_job "$job") </dev/null >"$logs/$job" 2>&1 &
        running[$job]=$!
        set +m
    done
}

run_job() {
    "$1"
    echo "$1 ended at $SECONDS s"
}

# Waits for every job and prints its log. At the first that has failed, the run fails.
finish() {
    local job status
    for job in "${!running[@]}"; do
        status=0
        wait "${running[$job]}" || status=$?
        stop "$job"
        printf '\n== in the background: %s\n' "$job"
        cat "$logs/$job"
        if ((status != 0)); then
            echo "$job failed with status $status" >&2
            exit "$status"
        fi
    done
}

# Ends what is left of a job. It has ten seconds to clean up.
stop() {
    local group=-${running[$1]} tenths=100
    unset "running[$1]"
    kill -TERM -- "$group" 2>/dev/null || return 0
    while ((tenths-- > 0)) && kill -0 -- "$group" 2>/dev/null; do sleep 0.1; done
    kill -KILL -- "$group" 2>/dev/null || true
}

# A step in the foreground may have failed because a job did, so the ends of their logs are shown.
stop_all() {
    local job
    for job in "${!running[@]}"; do
        printf '\n== not waited for: %s\n' "$job"
        tail -n 20 "$logs/$job"
        stop "$job"
    done
    rm -rf "$logs"
}

trap stop_all EXIT
