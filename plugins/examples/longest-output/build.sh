#!/bin/sh
# Builds longest-output.wasm from plugin.zig and wit/plugin.wit.
set -eu
cd "$(dirname "$0")"

# The linker wants a package with one world, so this makes one that includes harnest's.
mkdir -p build/wit/deps
cp wit/plugin.wit build/wit/deps/
echo 'package my:plugin; world it { include harnest:plugin/extractor@1.1.0; }' >build/wit/world.wit

python3 -m ziglang build-obj plugin.zig -target wasm32-freestanding -O ReleaseSmall -fcompiler-rt \
    -femit-bin=build/plugin.o

# Rust brings wasm-component-ld, which makes a component of what it links.
PATH=$PATH:$(rustc --print target-libdir)/../bin
printf '#!/bin/sh\nexec python3 -m ziglang wasm-ld "$@"\n' >build/ld
chmod +x build/ld
wasm-component-ld --wasm-ld-path build/ld --component-type build/wit --wasi-adapter none --no-entry --export-dynamic \
    --output longest-output.wasm build/plugin.o
