#!/usr/bin/env bash
# release.sh SDIST WHEEL: what `make dist` built is fit to publish.
sdist=$(realpath "$1")
wheel=$(realpath "$2")
source "$(dirname "$0")/common.sh"

checking "The files"
holds_only_sources "$sdist"
[[ $wheel = *-cp310-abi3-manylinux* ]] || fail "the wheel is not for every Python on manylinux"
(($(stat --format %s "$wheel") < 15000000)) || fail "the wheel has reached 15 MB"

checking "With NumPy alone"
runs_demo wheel "$wheel"
quietly wheel/bin/python -c "import nearmost._compiled"
! nm -D --defined-only wheel/lib/python*/site-packages/nearmost/libnearmost.so | grep -v ' nmst_' ||
    fail "the library exports those names"

checking "Code for each family of GPU, and PTX"
quietly python3 -m pip install --target tools nvidia-cuda-cuobjdump
python3 "$root/tests/install/families.py" wheel/lib/python*/site-packages/nearmost/libnearmost.so tools/nvidia/*/bin/cuobjdump

checking "With the extras"
quietly python3 -m pip --python wheel/bin/python install --no-compile "$wheel[all]"
says 'drawn in demo.png' wheel/bin/nearmost demo -o demo.png

checking "Passed"
