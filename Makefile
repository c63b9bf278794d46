# Every target sets up what it needs in .venv. CMAKE_ARGS reaches CMake, and PYTEST_ARGS and BENCH_ARGS their tools.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
export CMAKE_ARGS

NATIVE := CMakeLists.txt $(shell find cmake include src -type f)
STYLED := $(shell find include src tests examples -name '*.[ch]' -o -name '*.c[lu]')

.PHONY: demo test test-install test-aarch64 dist bench lint format interface c-tests clean

demo: .venv/built .venv/with-all
	$(BIN)/nearmost devices
	$(BIN)/nearmost demo -o build/demo.png

test: .venv/built .venv/with-test c-tests
	$(BIN)/ctest --test-dir build/package --output-on-failure
	$(BIN)/pytest -q -n auto --maxprocesses 8 $(PYTEST_ARGS)

test-install: .venv/packaging
	tests/install/c.sh
	tests/install/python.sh

test-aarch64: c-tests
	tests/install/aarch64.sh build/package

# GLIBC=2.17 builds for systems as old as that.
dist: .venv/packaging
	.ci/dist $(GLIBC)

bench: .venv/built .venv/with-bench
	$(BIN)/python -m bench $(BENCH_ARGS)

lint: .venv/built .venv/with-test .venv/with-lint
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	clang-format --dry-run --Werror $(STYLED)
	$(BIN)/python .ci/layers.py build/package
	.ci/tidy

format: .venv/with-lint
	$(BIN)/ruff format
	clang-format -i $(STYLED)

interface: .venv/built .venv/with-test
	$(BIN)/python -m tests.interface

clean:
	rm -rf .venv build dist

c-tests: .venv/built
	$(BIN)/cmake --build build/package

.venv/tools:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet scikit-build-core cmake ninja
	touch $@

.venv/packaging: .venv/tools
	$(BIN)/pip install --quiet auditwheel build patchelf 'pip>=22.3'
	touch $@

INSTALL = $(BIN)/pip install --quiet --no-build-isolation --config-settings=cmake.define.NEARMOST_TESTS=ON \
	--config-settings=build.targets=nearmost

.venv/built: .venv/tools pyproject.toml $(NATIVE)
	@echo "Building nearmost; with CUDA this takes a few minutes the first time"
	$(INSTALL) --editable .
	touch $@

.venv/with-%: pyproject.toml | .venv/built
	$(INSTALL) --editable '.[$*]'
	touch $@
