"""Finds the near-duplicates among embeddings, and makes a neighbour graph of the rest for t-SNE or UMAP.

python examples/near_duplicates.py embeddings.npy --plot map.png
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

import nearmost

PERPLEXITY = 15


def first_of_group(index: nearmost.Index, radius: float) -> NDArray[np.int64]:
    """For each row, the first of the rows that are joined to it by steps of at most `radius`."""
    offsets, _, indices = index.within(None, radius)
    links = sparse.csr_array((np.ones(len(indices)), indices, offsets), shape=(index.n, index.n))
    groups = connected_components(links, directed=False)[1]
    firsts: NDArray[np.int64] = np.unique(groups, return_index=True)[1][groups]
    return firsts


def neighbour_graph(index: nearmost.Index, rows: NDArray[Any], kept: NDArray[np.int64], k: int) -> Any:
    """Among the kept rows, nearest first. Each row is its own first neighbour, as both t-SNE and UMAP expect."""
    distances, indices = index.query(rows[kept], k)
    offsets = np.arange(0, indices.size + 1, k)
    return sparse.csr_matrix((distances.ravel(), np.searchsorted(kept, indices).ravel(), offsets), (len(kept),) * 2)


def draw(graph: Any, path: Path) -> None:
    import matplotlib.pyplot as plt
    from sklearn.manifold import TSNE

    places = TSNE(perplexity=PERPLEXITY, metric="precomputed", init="random", random_state=0).fit_transform(graph)
    plt.scatter(*places.T, s=8)
    plt.axis("off")
    plt.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("embeddings", type=Path, help="a .npy with an embedding to a row")
    parser.add_argument("--radius", type=float, default=0.05, help="the cosine distance of near-duplicates")
    parser.add_argument("--plot", type=Path, help="a t-SNE picture to write")
    options = parser.parse_args()

    rows = np.load(options.embeddings)
    index = nearmost.Index(rows, metric="cosine")
    firsts = first_of_group(index, options.radius)
    is_first = firsts == np.arange(len(rows))
    print(f"{np.count_nonzero(~is_first)} of {len(rows)} rows repeat an earlier one")
    for row in np.flatnonzero(~is_first)[:10]:
        print(f"  row {row} repeats row {firsts[row]}")

    index.remove(np.flatnonzero(~is_first))
    kept = np.flatnonzero(is_first)
    graph = neighbour_graph(index, rows, kept, min(3 * PERPLEXITY + 2, len(kept)))
    print(f"the graph of the other {len(kept)} has {graph.nnz} edges")
    if options.plot:
        draw(graph, options.plot)


if __name__ == "__main__":
    main()
