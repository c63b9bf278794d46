#!/usr/bin/env bash
# oldest.sh PYTHON: the Python tests pass on the oldest supported Python and NumPy. PYTHON is a path, or a version
# for uv to find. Neither changes what the library does, so one back end is enough.
python=$1
source "$(dirname "$0")/common.sh"

oldest_python=$(sed -n 's/^requires-python = ">=\(.*\)"/\1/p' "$root/pyproject.toml")
oldest_numpy=$(sed -n 's/^dependencies = .*numpy>=\([0-9.]*\).*/\1/p' "$root/pyproject.toml")

checking "Python $oldest_python with NumPy $oldest_numpy"
uv venv --quiet --python "$python" old || fail "set OLDEST_PYTHON to the path of a Python $oldest_python"
says "^Python $oldest_python\\." old/bin/python --version
# One wheel serves every Python, so the checkout's own build is used again.
quietly python3 -m pip wheel --no-deps --no-build-isolation --config-settings=build.targets=nearmost "$root"
quietly uv pip install --python old "$(echo nearmost-*.whl)[test]" "numpy==$oldest_numpy.*"

checking "The tests"
cd "$root"
"$scratch/old/bin/pytest" -q -n auto --maxprocesses 8 -k "not (opencl or cuda or generic or avx512)"

checking "Passed"
