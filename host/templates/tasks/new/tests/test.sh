#!/bin/bash
# The verifier, which the harness never sees. It runs in the workspace, and writes a reward from 0 to 1.
mkdir -p /logs/verifier
if [[ $(cat total.txt) = 49 ]]; then reward=1; else reward=0; fi
echo "$reward" >/logs/verifier/reward.txt
