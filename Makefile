# Every target sets up what it needs in .venv. CMAKE_ARGS reaches CMake, and PYTEST_ARGS and BENCH_ARGS their tools.
PYTHON ?= python3
# A path, or a version for uv to find.
OLDEST_PYTHON ?= 3.10
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
export CMAKE_ARGS
# uv installs no bytecode, so without a cache each process would compile every module that it imports.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python

NATIVE := CMakeLists.txt $(shell find cmake include src python/compiled -type f)
STYLED := $(shell find include src python/compiled tests examples -name '*.[ch]' -o -name '*.c[lu]')

.PHONY: demo test test-address test-thread test-oclgrind release-check test-install test-aarch64 test-oldest test-peers
.PHONY: test-windows test-macos test-flushing dist bench lint lint-deep format interface c-tests clean

demo: .venv/built .venv/with-all
	$(BIN)/nearmost devices
	$(BIN)/nearmost demo -o build/demo.png

test: .venv/with-test c-tests
	$(BIN)/ctest --test-dir build/package --parallel $(shell nproc) --output-on-failure
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal $(PYTEST_ARGS)

test-address test-thread: test-%: .venv/build-tools
	.ci/sanitize $*

test-oclgrind: c-tests
	.ci/oclgrind build/package

release-check: lint-deep test-install test-aarch64 test-windows test-macos test-flushing test-oldest test-peers

test-install: .venv/packaging
	tests/install/c.sh
	tests/install/python.sh

test-aarch64: c-tests
	tests/install/aarch64.sh build/package

test-windows test-macos: test-%: c-tests .venv/with-lint
	tests/install/$*.sh build/package

test-macos: .venv/zig

test-flushing: .venv/built .venv/with-test
	$(BIN)/pytest -q --require opencl --flushing tests/device/test_lesser_opencl.py

test-oldest: .venv/built
	tests/install/oldest.sh $(OLDEST_PYTHON)

test-peers: .venv/built .venv/with-test
	$(BIN)/python -m tests.peers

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
	.ci/tidy build/package

lint-deep: .venv/built
	.ci/tidy build/package deep

format: .venv/with-lint
	$(BIN)/ruff format
	clang-format -i $(STYLED)

interface: .venv/built .venv/with-test .venv/with-frameworks
	$(BIN)/python -m tests.interface

clean:
	rm -rf .venv build dist

c-tests: .venv/built
	$(BIN)/cmake --build build/package

.venv/build-tools:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(INSTALL) scikit-build-core cmake ninja
	touch $@

.venv/packaging: .venv/build-tools
	$(INSTALL) auditwheel build patchelf 'pip>=22.3'
	touch $@

.venv/zig: .venv/build-tools
	$(INSTALL) ziglang
	touch $@

.venv/built: .venv/build-tools pyproject.toml $(NATIVE)
	@echo "Building nearmost; with CUDA this takes a few minutes the first time"
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --config-settings=cmake.define.NEARMOST_TESTS=ON \
		--config-settings=build.targets=nearmost --editable .
	touch $@

.venv/with-%: .venv/build-tools pyproject.toml
	$(INSTALL) --requirements pyproject.toml --extra $*
	touch $@
