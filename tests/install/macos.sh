#!/usr/bin/env bash
# macos.sh NATIVE_BUILD: the libraries, the C tests and the Python module compile and link for macOS. Nothing is run.
native=$(realpath "$1")
source "$(dirname "$0")/common.sh"

build=$root/build/macos

checking "Cross-compiling"
fetch_python osx-arm64 python 3.11
quietly cmake -G Ninja -S "$root" -B "$build" "-DCMAKE_TOOLCHAIN_FILE=$root/cmake/aarch64-macos.cmake" \
    -DNEARMOST_TESTS=ON -DNEARMOST_WERROR=ON -DNEARMOST_OPENCL=ON "-DPython_INCLUDE_DIR=$(echo "$PWD"/python/include/python3*)"
quietly cmake --build "$build"
headers=$(python3 -c 'import ziglang; print(ziglang.__path__[0])')/lib/libc/include/any-darwin-any
quietly clang-tidy --quiet "$root"/src/base/os/{macos,posix}/*.c -- --target=arm64-apple-macos11 -std=c11 \
    -isystem "$headers" "-I$root/src" "-I$root/include"

checking "What the libraries need and export"
says libSystem llvm-objdump --macho --dylibs-used "$build/libnearmost.dylib"
if grep compatibility log | grep -vE 'libSystem|libnearmost'; then
    fail "the library needs more than macOS has"
fi
for library in "$build"/libnearmost.{dylib,a}; do
    exported=$(llvm-nm -gjU "$library" | sed -n 's/^_\([a-zA-Z]\)/\1/p' | LC_ALL=C sort)
    [ "$exported" = "$(LC_ALL=C nm -Dj --defined-only "$native/libnearmost.so")" ] || fail "$library exports other names"
done
says ' T _PyInit__compiled' llvm-nm -gU "$build/_compiled.abi3.so"

checking "The Python package names nothing that macOS lacks"
(cd "$root" && mypy --platform darwin python/nearmost)

checking "Passed"
