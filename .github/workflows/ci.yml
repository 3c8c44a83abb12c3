# Runs .ci/run, and builds the release archive and the wheel. Both are done on Debian 12: the starter's recording holds
# replies to the output of its tools, and what is built there also runs on systems with a newer C library.
name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
          init-shell: none
      - name: Allow user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Make room for the builds and images
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      # The checks use the runner's Docker daemon and mount their own folders, so each path is the same on both sides.
      # The image has Python 3.11, and runs as root.
      - name: Run .ci/run
        run: |
          docker run --rm --init --privileged --network host --workdir "$PWD" \
            --volume "$PWD:$PWD" --volume /tmp:/tmp \
            --volume "$RUNNER_TEMP/cache:$RUNNER_TEMP/cache" --env XDG_CACHE_HOME="$RUNNER_TEMP/cache" \
            --volume "$RUNNER_TEMP/bin/micromamba:/usr/local/bin/micromamba:ro" \
            --volume /usr/bin/docker:/usr/local/bin/docker:ro \
            --volume /usr/libexec/docker:/usr/libexec/docker:ro \
            --volume /var/run/docker.sock:/var/run/docker.sock \
            rust:1.95-bookworm bash -ec '
              git config --global --add safe.directory "$(pwd)"
              rustup component add clippy rustfmt
              .ci/run'

  release:
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: apt-get update -qq && apt-get install -qq --no-install-recommends python3-venv
      - run: cargo xtask release dist
      - uses: actions/upload-artifact@v4
        with:
          name: harnest-x86_64-linux
          path: dist
          if-no-files-found: error
