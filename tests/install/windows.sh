#!/usr/bin/env bash
# windows.sh NATIVE_BUILD: cross-compiled for Windows, the C and Python tests pass under Wine, and the answers have the
# native build's bits. PYTEST_ARGS reaches pytest.
native=$(realpath "$1")
source "$(dirname "$0")/common.sh"

build=$root/build/windows
toolchain=-DCMAKE_TOOLCHAIN_FILE=$root/cmake/x86_64-w64-mingw32.cmake
# Before this one, Dask waits for the coarse ticks of Windows' clock, which Wine's does not have.
python_version=3.13
python=$scratch/python

export WINEPREFIX=$scratch/wine WINEDEBUG=-all LC_ALL=C.UTF-8 POCL_WORK_GROUP_SPECIALIZATION=0
# NumPy needs Microsoft's own C library, which comes with Python. A crash must not wait for a debugger.
export WINEDLLOVERRIDES="ucrtbase=n,b;winedbg.exe,mscoree,mshtml=d"
# Wine 8 cannot start Tk, and now and then crashes while it loads NetCDF's plug-ins.
export MPLBACKEND=agg HDF5_PLUGIN_PATH=none
mkdir "$WINEPREFIX"
wineserver --persistent
trap 'wineserver --kill --wait; rm -rf "$scratch"' EXIT
quietly wine winecfg -v win10
# Packages written in Rust take random numbers from a library that Wine 8 lacks.
system=$WINEPREFIX/drive_c/windows/system32
if [ ! -e "$system/bcryptprimitives.dll" ]; then
    printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >random.def
    quietly x86_64-w64-mingw32-gcc -shared random.def -o "$system/bcryptprimitives.dll"
fi

checking "Cross-compiling"
quietly cmake -G Ninja -S "$root" -B "$build" "$toolchain" -DNEARMOST_TESTS=ON -DNEARMOST_WERROR=ON \
    -DNEARMOST_CUDA=OFF -DNEARMOST_OPENCL=ON
quietly cmake --build "$build"
quietly clang-tidy --quiet -p "$build" --extra-arg=-Qunused-arguments "$root"/src/base/os/windows/*.c
says 'DLL Name: KERNEL32' x86_64-w64-mingw32-objdump -p "$build/libnearmost.dll"
if grep 'DLL Name' log | grep -vE 'KERNEL32|ADVAPI32|msvcrt'; then
    fail "the library needs more than Windows has"
fi
exported=$(sed -nE 's/^\s+\[ *[0-9]+\] (\w+)$/\1/p' log)
[ "$exported" = "$(nm -Dj --defined-only "$native/libnearmost.so")" ] || fail "the systems export different names"

checking "The C tests"
ctest --test-dir "$build" --output-on-failure --no-tests=error --parallel "$(nproc)" --exclude-regex 'cuda|opencl|located|digest'

# Wine's OpenCL.dll passes each call to this machine's driver.
checking "The same bits, on the CPU and through OpenCL.dll"
"$native/tests/digest" >native
for device in cpu opencl; do
    wine "$build/tests/digest.exe" $device >emulated
    diff --strip-trailing-cr native emulated || fail "the answers differ between the systems, on $device"
done
tail -n 1 native

checking "Programs in C and C++ against the installed libraries"
quietly cmake --install "$build" --prefix installed
quietly cmake -G Ninja -S "$root/tests/install/consumer" -B consumer "$toolchain" "-DCMAKE_PREFIX_PATH=$PWD/installed" \
    -DCMAKE_EXE_LINKER_FLAGS=-static
quietly cmake --build consumer
for program in consumer/{c,cpp}_static.exe; do
    says "^nearmost $version works" wine "$program"
done
for program in consumer/{c,cpp}_nearmost.exe; do
    WINEPATH=$PWD/installed/bin says "^nearmost $version works" wine "$program"
done

checking "The wheel"
(cd "$root" && mypy --platform win32 python/nearmost)
fetch_python win-64 "$python" $python_version
# To Windows, lib is a second Lib. Python does without _wmi, which Wine 8 cannot serve.
rm -rf "$python/lib" "$python/DLLs/_wmi.pyd"
_PYTHON_HOST_PLATFORM=win_amd64 CMAKE_ARGS="$toolchain -DPython_INCLUDE_DIR=$python/include -DNEARMOST_CUDA_ARCHITECTURES=80" \
    quietly python3 -m pip wheel --no-deps --no-build-isolation "--config-settings=build-dir=$build-wheel" "$root"
quietly uv pip install --python-platform windows --python-version $python_version --target "$python/Lib/site-packages" \
    "$(echo nearmost-*-abi3-win_amd64.whl)[test]"
# Python cannot start there if a standard stream is a file.
run_python() { true | wine "$python/python.exe" "$@" 2>&1 | cat; }
quietly run_python -c 'import nearmost._compiled'
says 'nearmost: 20 right' run_python -m nearmost demo

if [ -e "$build-wheel/programs/arrays.fatbin" ]; then
    checking "A mock of NVIDIA's driver"
    says 'nvcuda.dll cannot be loaded' run_python -m nearmost devices
    quietly x86_64-w64-mingw32-gcc -shared "$root/tests/device/mock_cuda.c" -o "$system/nvcuda.dll"
    says '^cuda:0 +Mock GPU' run_python -m nearmost devices
    rm "$system/nvcuda.dll"
fi

checking "The Python tests"
cd "$root"
# Dask's clusters are too slow under Wine for the tests of data beyond the memory limit.
run_python -m pytest -q -n auto --maxprocesses 8 -p no:cacheprovider \
    -k "not (opencl or cuda or generic or avx512 or four_times_the_memory_limit)" ${PYTEST_ARGS:-}

checking "Passed"
