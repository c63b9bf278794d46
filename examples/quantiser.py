"""Trains a product quantiser on SIFT descriptors, and searches their codes.

    python examples/quantiser.py siftsmall_base.bvecs siftsmall_query.fvecs --parts 8 --bits 8

Each descriptor is cut into parts, and each part is stored as the number of its nearest centre. The parts' codebooks are
one batch for k-means.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from vocabulary import read_descriptors

import nearmost


def cut(rows: NDArray[Any], parts: int) -> NDArray[Any]:
    """From (n, d) to (parts, n, d / parts)."""
    return rows.reshape(len(rows), parts, -1).swapaxes(0, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("descriptors", type=Path, help=".bvecs or .fvecs")
    parser.add_argument("queries", type=Path, help="descriptors from other images")
    parser.add_argument("--parts", type=int, default=8, help="must divide the descriptors' length")
    parser.add_argument("--bits", type=int, default=8, choices=range(1, 9), help="for each part")
    options = parser.parse_args()
    descriptors, queries = read_descriptors(options.descriptors), read_descriptors(options.queries)
    if options.parts < 1 or descriptors.shape[1] % options.parts:
        parser.error(f"--parts must divide {descriptors.shape[1]}")

    codebooks = nearmost.kmeans(cut(descriptors, options.parts), 2**options.bits, max_iter=25)
    codes = codebooks.labels.astype(np.uint8)
    lost = codebooks.inertia.sum() / (descriptors.var(axis=0).sum() * len(descriptors))
    print(f"{len(descriptors):,} descriptors in {options.parts * options.bits} bits lose {lost:.0%} of their variance")

    # A query's squared distance to a code is a sum of one entry from each part's table.
    tables = nearmost.cdist(cut(queries, options.parts), codebooks.centers, squared=True)
    estimates = sum(table[:, code] for table, code in zip(tables, codes, strict=True))
    ranking = np.argsort(estimates, axis=1)
    matches = nearmost.knn(descriptors, queries).indices
    for count in (1, 10, 100):
        found = (ranking[:, :count] == matches).any(axis=1).mean()
        print(f"The best {count:>3} codes hold the true match for {found:4.0%} of the queries")


if __name__ == "__main__":
    main()
