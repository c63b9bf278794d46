#!/usr/bin/env bash
# pip installs from the sdist, by way of a wheel, and from a git URL, which gives the last commit.
# To save time, these builds have no optimisation and no CUDA. release.sh tries the real wheel.
source "$(dirname "$0")/common.sh"

export SKBUILD_CMAKE_BUILD_TYPE=None

checking "The sdist"
quietly python3 -m build --no-isolation --sdist --outdir . "$root"
holds_only_sources "nearmost-$version.tar.gz"

checking "A wheel from the sdist, with neither nvcc nor the OpenCL headers"
CMAKE_ARGS="-DNEARMOST_NVCC= -DNEARMOST_OPENCL_INCLUDE=" \
    quietly python3 -m pip wheel --no-deps --no-cache-dir "nearmost-$version.tar.gz"
runs_demo wheel "nearmost-$version"-cp310-abi3-*.whl
quietly wheel/bin/python -c "import nearmost._compiled"
says 'this build has no CUDA' wheel/bin/nearmost devices
says 'this build has no OpenCL' wheel/bin/nearmost devices
refuses 'needs .*pip install' wheel/bin/nearmost demo -o demo.png

checking "A git URL"
CMAKE_ARGS=-DNEARMOST_CUDA=OFF runs_demo git "git+file://$root"

checking "Passed"
