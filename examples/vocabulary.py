"""Builds a visual vocabulary from SIFT descriptors, and shows what it is worth as an index.

    python examples/vocabulary.py siftsmall_base.bvecs siftsmall_query.fvecs --words 100 -o vocabulary.npy

The files are in the TEXMEX layout, in which each row starts with its length.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import nearmost


def read_descriptors(path: Path) -> NDArray[Any]:
    """A view of the file: nearmost reads bytes and strided rows where they are."""
    d = int(np.fromfile(path, "<i4", count=1)[0])
    row = [("length", "<i4"), ("values", {".bvecs": "u1", ".fvecs": "<f4"}[path.suffix], d)]
    return np.memmap(path, np.dtype(row), "r")["values"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("descriptors", type=Path, help=".bvecs or .fvecs")
    parser.add_argument("queries", type=Path, help="descriptors from other images")
    parser.add_argument("--words", type=int, default=100)
    parser.add_argument("-o", "--output", type=Path, help="a .npy file for the vocabulary")
    options = parser.parse_args()
    descriptors, queries = read_descriptors(options.descriptors), read_descriptors(options.queries)

    vocabulary = nearmost.kmeans(descriptors, options.words)
    sizes = np.bincount(vocabulary.labels, minlength=options.words)
    print(f"{options.words} words from {len(descriptors):,} descriptors, in {vocabulary.n_iter} iterations")
    print(f"A word stands for {sizes.min()} to {sizes.max()} descriptors")
    if options.output:
        np.save(options.output, vocabulary.centers)

    # An inverted file looks for a query's match only among the descriptors of its nearest few words.
    words = nearmost.knn(vocabulary.centers, queries, k=min(16, options.words)).indices
    word_of_match = vocabulary.labels[nearmost.knn(descriptors, queries).indices]
    for probes in (count for count in (1, 4, 16) if count <= options.words):
        found = (words[:, :probes] == word_of_match).any(axis=1).mean()
        read = sizes[words[:, :probes]].sum(axis=1).mean() / len(descriptors)
        print(
            f"The nearest {probes:>2} words hold {read:5.1%} of the descriptors, and {found:4.0%} of the true matches"
        )


if __name__ == "__main__":
    main()
