#!/usr/bin/env bash
# Installs what the checks run into ~/.cache/harnest-build, unless it is there. Each check asks for its own tools;
# .ci/run asks earlier, so that they arrive while harnest compiles.
#   linters           actionlint and shellcheck
#   integrations      Harbor, the providers' clients and Playwright
#   plugin-python     componentize-py, Zig and Python's linters
#   plugin-compilers  Rust for WebAssembly, wit-bindgen and componentize-qjs
set -euo pipefail
cd "$(dirname "$0")/.."
cache=${XDG_CACHE_HOME:-$HOME/.cache}/harnest-build

from_conda_forge() {
    micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@"
}

# For a tool with no build on PyPI or conda-forge. It runs only a few times, so an unoptimized build is quickest.
install_crate() {
    RUSTC=$cache/wasm-toolchain/bin/rustc \
        CARGO_PROFILE_DEV_DEBUG=false CARGO_PROFILE_DEV_DEBUG_ASSERTIONS=false CARGO_PROFILE_DEV_OVERFLOW_CHECKS=false \
        cargo install --quiet --debug --locked --root "$cache/tools" --no-default-features "$@"
}

for tools in "${@:?usage: $0 linters|integrations|plugin-python|plugin-compilers...}"; do
    case $tools in
    linters)
        [[ -x $cache/linters/bin/actionlint ]] || from_conda_forge "$cache/linters" actionlint=1.7.12 shellcheck=0.11.0
        ;;
    integrations)
        # Harbor needs Python 3.12 and Compose. Few of these packages' modules are ever imported, so none is compiled.
        [[ -x $cache/integrations/bin/python ]] || from_conda_forge "$cache/integrations" python=3.12 pip docker-compose
        "$cache/integrations/bin/pip" install --quiet --no-compile --root-user-action ignore \
            --requirement checks/requirements.txt --requirement benchmarks/search/requirements.txt
        ;;
    plugin-python)
        [[ -x $cache/venv/bin/pip ]] || python3 -m venv "$cache/venv"
        "$cache/venv/bin/pip" install --quiet --disable-pip-version-check --requirement plugins/checks/requirements.txt
        ;;
    plugin-compilers)
        # This is what installs Rust for WebAssembly.
        [[ -d $cache/wasm-toolchain ]] || cargo xtask builtins --check
        install_crate wit-bindgen-cli@0.61.1 --features c
        install_crate componentize-qjs-cli@0.4.5
        ;;
    *) echo "unknown tools: $tools" >&2 && exit 2 ;;
    esac
done
