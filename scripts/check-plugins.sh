#!/usr/bin/env bash
# Checks what plugin authors get: the Python package, the templates, the examples and the manual.
# Give it a harnest whose Cranelift is optimized, since any other takes many minutes to compile a Python component.
# Needs cargo, a C compiler, Python 3.11 and micromamba. Further arguments go to pytest.
set -euo pipefail

if [[ $# -lt 1 || ! -x $1 ]]; then
    echo "usage: $0 HARNEST_BINARY [PYTEST_ARGUMENT...]" >&2
    exit 2
fi
binary=$(realpath "$1")
shift
cd "$(dirname "$0")/.."
root=$PWD
cache=${XDG_CACHE_HOME:-$HOME/.cache}/harnest-build
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
step() { printf '\n-- %s (at %d s)\n' "$1" "$SECONDS"; }

step "tools"
scripts/install-tools.sh plugin-python plugin-compilers
mkdir "$scratch/bin"
ln -s "$binary" "$scratch/bin/harnest"
export PATH=$scratch/bin:$cache/venv/bin:$cache/tools/bin:$PATH
export VIRTUAL_ENV=$cache/venv PYTHONDONTWRITEBYTECODE=1 HARNEST_BUILD_CACHE=$cache

step "format and lints"
git ls-files -z --cached --others --exclude-standard '*.py' | xargs -0 ruff format --no-cache --check
git ls-files -z --cached --others --exclude-standard '*.py' | xargs -0 ruff check --no-cache
rustfmt --edition 2024 --check host/templates/rust/*/src/lib.rs plugins/examples/*/src/lib.rs

step "types and unit tests"
componentize-py --quiet --wit-path wit --world node --world extractor --world move --world policy --world middleware \
    bindings "$scratch/bindings"
export MYPYPATH=$root/plugins/python:$root/benchmarks:$scratch/bindings MYPY_CACHE_DIR=$scratch/mypy
export PYTEST_ADDOPTS="-q -p no:cacheprovider"
mypy plugins/python plugins/checks
PYTHONPATH=plugins/python pytest plugins/python
# Each of these is a module named `plugin`, so they cannot share a run.
for plugin in host/templates/python/*/plugin.py plugins/examples/*/plugin.py; do
    mypy "$(dirname "$plugin")"
    PYTHONPATH=plugins/python pytest "$(dirname "$plugin")"
done

step "the manual, the templates and the examples"
pytest -o "pythonpath=$root/benchmarks" --basetemp "$scratch/projects" --durations 8 plugins/checks "$@"
step "done"
