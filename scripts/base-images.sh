#!/usr/bin/env bash
# Makes sure that Docker has the base images that the starter's Dockerfiles name.
# Where no registry can be reached, an image is made from Debian's packages instead, which needs root.
set -euo pipefail
cd "$(dirname "$0")/.."

# Like Debian's own slim image: the essential packages and apt, without manuals or translations.
bootstrap() {
    local image=$1 suite=$2
    if ! command -v mmdebstrap >/dev/null; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends mmdebstrap >/dev/null
    fi
    # A file, not a pipe: after a failure, `docker import` would give the name to half an image.
    mmdebstrap --quiet --variant=minbase \
        --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/info/*' \
        --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt='path-exclude=/usr/share/man/*' \
        "$suite" "$scratch/root.tar" http://deb.debian.org/debian
    docker import --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' \
        --change 'CMD ["bash"]' "$scratch/root.tar" "$image" >/dev/null
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

images=$(awk '$1 == "FROM" { print $2 }' benchmarks/starter/tasks/*/environment/Dockerfile | sort -u)
for image in $images; do
    if docker image inspect "$image" >/dev/null 2>&1 || timeout 120 docker pull --quiet "$image" >/dev/null 2>&1; then
        continue
    fi
    if [[ ! $image =~ ^debian:([a-z]+)-slim$ ]]; then
        echo "$image cannot be pulled, and only debian:SUITE-slim can be made here" >&2
        exit 1
    fi
    echo "$image cannot be pulled: making it from Debian's packages" >&2
    bootstrap "$image" "${BASH_REMATCH[1]}"
done
