#!/usr/bin/env bash
# Installs harnest in each of the given ways, and has an ordinary user take the starter to its verdict outside the
# checkout. For the first two, so does host/examples/study.rs, as a program of its own that depends on the library.
#   package  from what `cargo package` writes
#   git      from this repository's HEAD
#   wheel    from `cargo xtask release`
# CARGO_INSTALL_FLAGS goes to `cargo install`. With --debug in it, the wheel is a debug build too.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
read -ra flags <<<"${CARGO_INSTALL_FLAGS:-}"
release=(release)
[[ " ${flags[*]} " != *" --debug "* ]] || release+=(--debug)
unprivileged=()
[[ $(id -u) != 0 ]] || unprivileged=(setpriv --reuid 65534 --regid 65534 --clear-groups)

# A packaged crate and a dependent program lack the workspace's profiles. Given them, and one target folder, all these
# builds share their dependencies.
awk '/^\[/ { wanted = /^\[profile/ } wanted' "$root/Cargo.toml" >"$scratch/profiles.toml"

cargo_install() {
    cargo install --quiet --locked --force --root "$prefix" --target-dir "$root/target" \
        --config "$scratch/profiles.toml" "${flags[@]}" "$@"
}

# Unpacks harnest into $work/harnest. No registry has its sibling crates, so $work/siblings.toml patches them in.
unpack_packages() {
    local crate name
    cargo package --quiet --workspace --exclude xtask --no-verify --allow-dirty \
        --manifest-path "$root/Cargo.toml" --target-dir "$work"
    for crate in "$work"/package/*.crate; do
        name=$(basename "${crate%-[0-9]*}")
        mkdir "$work/$name"
        # Without their dates, so that cargo takes the files for new.
        tar -xzmf "$crate" --strip-components 1 -C "$work/$name"
        [[ $name == harnest ]] || echo "patch.crates-io.$name.path = '$work/$name'" >>"$work/siblings.toml"
    done
}

# Installs `study`, which finds the library at $1. Further arguments go to cargo.
install_program() {
    mkdir -p "$work/study/src"
    cp "$root/host/examples/study.rs" "$work/study/src/main.rs"
    cp "$root/Cargo.lock" "$work/study"
    cat >"$work/study/Cargo.toml" <<END
[package]
name = "study"
edition = "2024"

[dependencies]
harnest = { $1 }
tokio = { version = "1", features = ["macros", "rt-multi-thread"] }
END
    # This fits the lock file to the program, and keeps the versions in it.
    cargo update --quiet --workspace --manifest-path "$work/study/Cargo.toml" "${@:2}"
    cargo_install --path "$work/study" "${@:2}"
}

# Runs the shell command $1 as a user with an empty home and no model hub.
reaches_verdict() {
    local home
    home=$(mktemp -d -p "$scratch")
    chmod 777 "$home"
    cd "$home"
    "${unprivileged[@]}" env -i HOME="$home" PATH=/usr/bin:/bin HF_ENDPOINT=file:///no-hub \
        sh -c "$1" 2>"$scratch/log" | grep '^Verdict: ' || { cat "$scratch/log" >&2 && exit 1; }
}

for way in "${@:?usage: $0 package|git|wheel...}"; do
    echo "== $way"
    prefix=$scratch/$way
    work=$scratch/$way-source
    mkdir "$work"
    cd "$work"
    case $way in
    package)
        unpack_packages
        cargo_install --path "$work/harnest" --config "$work/siblings.toml"
        install_program "path = '$work/harnest'" --config "$work/siblings.toml"
        ;;
    git)
        cargo_install --git "file://$root" harnest
        install_program "git = 'file://$root'"
        ;;
    wheel)
        (cd "$root" && cargo xtask "${release[@]}" "$work")
        python3 -m venv "$prefix"
        "$prefix/bin/pip" install --quiet --no-index "$work"/*.whl
        ;;
    *) echo "unknown way: $way" >&2 && exit 2 ;;
    esac
    reaches_verdict "PATH='$prefix/bin':\$PATH
        harnest init && harnest optimize && harnest plugin new mine --lang rust --kind node"
    # harnest is not on this one's path, since the library must not need the command.
    [[ $way == wheel ]] || reaches_verdict "'$prefix/bin/harnest' init && '$prefix/bin/study' ."
done
