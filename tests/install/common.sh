# What the tests of installing share. They work in a scratch folder outside the checkout.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
version=$(sed -n 's/#define NMST_VERSION "\(.*\)"/\1/p' "$root/include/nearmost.h")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset CMAKE_ARGS PYTHONPATH LD_LIBRARY_PATH "${!NEARMOST_@}"
export PIP_DISABLE_PIP_VERSION_CHECK=1 XDG_CACHE_HOME=$scratch/cache

checking() { printf -- '-- %s (at %d s)\n' "$1" "$SECONDS"; }

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# quietly COMMAND...: shows the output only if the command fails.
quietly() {
    "$@" >log 2>&1 || { cat log >&2 && fail "$*"; }
}

# says PATTERN COMMAND...: the command succeeds, and a line of its output matches.
says() {
    quietly "${@:2}"
    grep -qE -- "$1" log || { cat log >&2 && fail "no '$1' from ${*:2}"; }
}

# refuses PATTERN COMMAND...: the command fails, and a line of its output matches.
refuses() {
    if "${@:2}" >log 2>&1 || ! grep -qE -- "$1" log; then
        cat log >&2
        fail "no failure with '$1' from ${*:2}"
    fi
}

# needs_only_glibc LIBRARY
needs_only_glibc() {
    says 'NEEDED.*libc\.so' readelf --dynamic "$1"
    if grep -E 'NEEDED|RPATH|RUNPATH' log | grep -vE '\[(lib(c|m|dl|pthread)|ld-linux[^.]*)\.so'; then
        fail "$1 needs more than the C library"
    fi
}

# runs_demo NAME PIP_ARGUMENTS...: installs the package in a new environment, where NumPy alone is enough for the demo.
runs_demo() {
    quietly python3 -m venv --without-pip "$1"
    quietly python3 -m pip --python "$1/bin/python" install --no-cache-dir "${@:2}"
    installed=$(cd "$1"/lib/python*/site-packages && echo *.dist-info)
    [[ $installed =~ ^nearmost-$version.dist-info\ numpy-[^\ ]*$ ]] || fail "pip installed $installed"
    needs_only_glibc "$1"/lib/python*/site-packages/nearmost/libnearmost.so
    says 'nearmost: 20 right' "$1/bin/nearmost" demo
    says '^cpu' "$1/bin/python" -m nearmost devices
}

# holds_only_sources SDIST
holds_only_sources() {
    tar --list --file "$1" | cut -d / -f 2- | sort >packed
    if git -C "$root" ls-files --cached --others --exclude-standard | sort | comm -13 - packed | grep -vx PKG-INFO; then
        fail "$1 holds files that are not sources"
    fi
}

# fetch_python PLATFORM FOLDER VERSION: another system's Python, from conda-forge.
fetch_python() {
    command -v micromamba >/dev/null || fail "install micromamba, which fetches the Python of $1"
    quietly micromamba create --quiet --yes --platform "$1" --prefix "$(realpath -m "$2")" --channel conda-forge "python=$3"
}
