#!/usr/bin/env bash
# aarch64.sh NATIVE_BUILD: the C tests pass on an emulated aarch64, and its answers have the native build's bits.
native=$(realpath "$1")
source "$(dirname "$0")/common.sh"

build=$root/build/aarch64

# Optimised, since only then would the compiler fuse multiplications and additions.
checking "Cross-compiling"
quietly cmake -G Ninja -S "$root" -B "$build" "-DCMAKE_TOOLCHAIN_FILE=$root/cmake/aarch64-linux-gnu.cmake" \
    -DNEARMOST_TESTS=ON -DNEARMOST_WERROR=ON -DNEARMOST_CUDA=OFF
quietly cmake --build "$build"

checking "The C tests"
ctest --test-dir "$build" --output-on-failure --no-tests=error --parallel "$(nproc)" --exclude-regex 'cuda|opencl|located|digest'

checking "The same bits"
"$native/tests/digest" >native
qemu-aarch64 -L /usr/aarch64-linux-gnu "$build/tests/digest" >emulated
diff native emulated || fail "the answers differ between the architectures"

checking "Passed"
