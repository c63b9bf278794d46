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

"$native/tests/digest" >native

# same_bits VARIABLE=VALUE...
same_bits() {
    env "$@" qemu-aarch64 -L /usr/aarch64-linux-gnu "$build/tests/digest" >emulated
    diff native emulated || fail "the answers differ between the architectures, on $QEMU_CPU with $*"
}

# The first has no dot products, and would trap on one.
for QEMU_CPU in cortex-a72 neoverse-n1; do
    export QEMU_CPU
    checking "The C tests on $QEMU_CPU"
    ctest --test-dir "$build" --output-on-failure --no-tests=error --parallel "$(nproc)" \
        --exclude-regex 'cuda|opencl|located|digest'
    checking "The same bits on $QEMU_CPU"
    same_bits NEARMOST_FILTER=auto
done
same_bits NEARMOST_ISA=neon NEARMOST_FILTER=float32
same_bits NEARMOST_ISA=dotprod NEARMOST_FILTER=int8
same_bits NEARMOST_ISA=generic

checking "Passed"
