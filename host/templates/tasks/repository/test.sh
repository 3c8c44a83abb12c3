#!/bin/bash
# Puts the hidden tests in place of the workspace's, runs them, and gives 1 if each one in must-pass.txt passes.
mkdir -p /logs/verifier
echo 0 >/logs/verifier/reward.txt

# The harness may have changed any test, or the workspace's own .git, so the tests come from a copy of its start.
(
    set -eo pipefail
    export GIT_DIR=/opt/repository/start.git GIT_WORK_TREE=$PWD
    mapfile -t paths </tests/test-paths.txt
    git read-tree HEAD
    [[ ! -s /tests/tests.patch ]] || git apply --cached --whitespace=nowarn /tests/tests.patch
    git ls-files -z --others --exclude-standard -- "${paths[@]}" | xargs -0 rm -rf --
    git ls-files -z -- "${paths[@]}" | git checkout-index --force -z --stdin
) || exit

bash /tests/run-tests /logs/verifier/results.txt
awk -F '\t' '
    NR == FNR { if ($1 == "PASS") passed[$2] = passed[$3] = 1; next }
    !($0 in passed) { print "Did not pass: " $0; missed = 1 }
    END { exit missed }
' /logs/verifier/results.txt /tests/must-pass.txt && echo 1 >/logs/verifier/reward.txt
