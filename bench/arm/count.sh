#!/usr/bin/env bash
# count.sh BUILD: the millions of instructions that each instruction set of an aarch64 build executes, under qemu-user.
# A run that only makes the data is subtracted. `make test-aarch64` leaves such a build in build/aarch64.
set -euo pipefail
shopt -s inherit_errexit
build=$(realpath "$1")
cd "$(dirname "$0")"

cc -O2 -shared -fPIC counter.c -o "$build/counter.so"
aarch64-linux-gnu-gcc -O2 -I../../include work.c -L"$build" -Wl,-rpath,"$build" -lnearmost -o "$build/work"

executed() {
    NEARMOST_DEVICE=cpu NEARMOST_THREADS=1 \
        qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu -plugin "$build/counter.so" "$build/work" "$@"
}

# row TITLE FILTER JOB N M D K
row() {
    local idle busy
    idle=$(executed "${@:3}" 0)
    printf '| %s |' "$1"
    for isa in generic neon dotprod; do
        busy=$(NEARMOST_ISA=$isa NEARMOST_FILTER=$2 executed "${@:3}" 1)
        printf ' %d |' $(((busy - idle + 500000) / 1000000))
    done
    echo
}

echo '| Work | `generic` | `neon` | `dotprod` |'
echo '|---|--:|--:|--:|'
row 'Tree, 30,000 × 30,000, d=3, k=1' auto tree 30000 30000 3 1
row 'The same, k=16' auto tree 30000 30000 3 16
row 'Brute force, 10,000 × 240, d=128, k=10' auto brute 10000 240 128 10
row 'The same, with `NEARMOST_FILTER=float32`' float32 brute 10000 240 128 10
row 'Matrix, 2,000 × 2,000, d=3' auto matrix 2000 2000 3 0
row 'Matrix, 1,000 × 1,000, d=128' auto matrix 1000 1000 128 0
row 'k-means, 20,000 × 3, k=64, seeding and 10 iterations' auto kmeans 20000 10 3 64
row 'k-means, 2,000 × 128, k=128, seeding and 5 iterations' auto kmeans 2000 5 128 128
