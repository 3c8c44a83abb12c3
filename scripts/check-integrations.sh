#!/usr/bin/env bash
# Checks harnest against the real programs around it: Harbor on Docker, three agents, the providers' clients, and Chromium.
# Needs a Docker daemon, micromamba, and Debian's chromium, python3-venv, tmux and jq. Further arguments go to pytest.
set -euo pipefail

binary=$(realpath "${1:?usage: $0 HARNEST_BINARY [PYTEST_ARGUMENT...]}")
shift
cd "$(dirname "$0")/.."
tools=${XDG_CACHE_HOME:-$HOME/.cache}/harnest-build/integrations
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

scripts/install-tools.sh integrations
# Harbor needs Compose as a plugin of Docker's.
mkdir -p "$scratch/docker/cli-plugins" "$scratch/bin"
ln -s "$tools/bin/docker-compose" "$scratch/docker/cli-plugins/"
ln -s "$binary" "$scratch/bin/harnest"
export PATH=$scratch/bin:$tools/bin:$PATH DOCKER_CONFIG=$scratch/docker HARBOR_TELEMETRY=off
# From a copy, since building a package leaves files beside it.
cp -r bridge "$scratch/bridge"
pip install --quiet --root-user-action ignore "$scratch/bridge"
scripts/base-images.sh

export MYPY_CACHE_DIR=$scratch/mypy PYTHONPYCACHEPREFIX=$tools/bytecode
mypy --python-version 3.12 bridge/harnest_harbor benchmarks/*.py benchmarks/speed
mypy --python-version 3.12 benchmarks/search
PYTHONPATH=benchmarks pytest -q -p no:cacheprovider --basetemp "$scratch/projects" --durations 5 checks "$@"
