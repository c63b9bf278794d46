#!/usr/bin/env bash
# Programs in C and C++ use the installed libraries, and the source tree as part of their own build.
# To save time, these builds have no optimisation and no CUDA.
source "$(dirname "$0")/common.sh"

consumer=$root/tests/install/consumer
configure=(cmake -G Ninja -DCMAKE_BUILD_TYPE=None)

# works PROGRAM: it gives right answers, and loads the shared library unless its name says static.
works() {
    says "^nearmost $version works" "$1"
    quietly readelf --dynamic "$1"
    case $1 in
    *static*) ! grep libnearmost log ;;
    *) grep -qF "[libnearmost.so.${version%%.*}]" log ;;
    esac || fail "$1 is linked to the wrong library"
}

# consume FOLDER CMAKE_ARGUMENTS...
consume() {
    quietly "${configure[@]}" -S "$consumer" -B "$@"
    quietly cmake --build "$1"
    for program in "$1"/{c,cpp}_{nearmost,static}; do
        works "$program"
    done
}

# exports_only_public NM_ARGUMENTS...
exports_only_public() {
    says ' T nmst_index_query$' nm --defined-only "$@"
    if grep -E '^[0-9a-f]+ ' log | grep -v ' nmst_'; then
        fail "internal names are global in ${*: -1}"
    fi
}

checking "Installing, and then moving the result"
quietly "${configure[@]}" -S "$root" -B build -DNEARMOST_CUDA=OFF -DCMAKE_INSTALL_LIBDIR=lib
quietly cmake --build build
quietly cmake --install build --prefix first
mv first moved
rm -r build
[ "$(readlink -f moved/lib/libnearmost.so)" = "$(pwd -P)/moved/lib/libnearmost.so.$version" ] || fail "no versioned library"
needs_only_glibc moved/lib/libnearmost.so
exports_only_public --dynamic moved/lib/libnearmost.so
exports_only_public --extern-only moved/lib/libnearmost.a

checking "find_package"
consume found "-DCMAKE_PREFIX_PATH=$PWD/moved" "-DWANTED=${version%.*}"
refuses 'compatible with requested version "99"' cmake found -DWANTED=99

checking "pkg-config"
export PKG_CONFIG_PATH=$PWD/moved/lib/pkgconfig
says "^$version\$" pkg-config --modversion nearmost
for language in "cc -std=c99 c" "c++ -std=c++11 cpp"; do
    read -r compiler standard suffix <<<"$language"
    compile=("$compiler" "$standard" -Wall -Wextra -pedantic -Werror "$consumer/program.$suffix")
    quietly "${compile[@]}" -o shared $(pkg-config --cflags --libs nearmost)
    LD_LIBRARY_PATH=moved/lib works ./shared
    flags=$(pkg-config --static --cflags --libs nearmost)
    quietly "${compile[@]}" -o static ${flags/-lnearmost/-l:libnearmost.a}
    works ./static
    quietly "${compile[@]}" -o all-static -static $flags
    works ./all-static
    # The C++ program names its own device.
    [ "$suffix" = cpp ] || NEARMOST_DEVICE=opencl refuses 'linked with -static' ./all-static
done

checking "FetchContent, in a project that has fast math and link-time optimisation"
consume fetched "-DSOURCE=$root" -DNEARMOST_CUDA=OFF -DCMAKE_C_FLAGS=-ffast-math -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON
exports_only_public --extern-only fetched/_deps/nearmost-build/libnearmost.a
quietly cmake --install fetched --prefix parent
[ ! -e parent ] || fail "the parent project installed nearmost without being asked"

checking "Passed"
