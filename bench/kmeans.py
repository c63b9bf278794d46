"""k-means: iterations, whole default fits, batches, and the quality of seeding and refinement."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import nearmost
from nearmost._call import thread_count
from nearmost.io.points import read_points
from tests import shapes
from tests.conftest import DATA
from tests.kmeans import oracle as kmeans_oracle
from tests.kmeans.test_kmeans import SUMS_OF_SQUARES, read_set
from tests.kmeans.test_refine import missed_clusters

from .embeddings import embeddings
from .harness import Settings, Skip, WrongAnswer, compare, measure, need, need_gpu
from .neighbours import to_host

_ITERATIONS = 20
_SEEDS = 20

_Fit = tuple[Any, Any]  # centres and labels


def checker(points: Any, rows: int = 200, is_cosine: bool = False) -> Callable[[_Fit], float]:
    """A function from a fit to the share of sampled rows whose label is not their nearest centre."""
    some = slice(None, None, len(points) // rows)
    read = kmeans_oracle.units if is_cosine else np.asarray
    sample = read(to_host(points[some]))
    return lambda found: float(
        np.mean(to_host(found[1][some]) != kmeans_oracle.nearest(sample, read(to_host(found[0]))))
    )


def fit(points: Any, k: int, **options: Any) -> _Fit:
    found = nearmost.kmeans(points, k, **options)
    if options.get("tol") == 0 and np.max(found.n_iter) != options["max_iter"]:
        raise Skip(f"it converged in {np.max(found.n_iter)} iterations")
    return found.centers, found.labels


def _gaussian_on_gpu(d: int) -> tuple[Any, str]:
    device, cupy = need_gpu("cuda"), need("cupy")
    return cupy.random.default_rng().standard_normal((1_000_000, d), dtype="float32"), device


def on_gpu(d: int, metric: str = "euclidean") -> None:
    points, device = _gaussian_on_gpu(d)
    iterate = partial(fit, points, 1024, init=points[:1024], max_iter=_ITERATIONS, tol=0, metric=metric, device=device)
    row = measure(iterate, checker(points, is_cosine=metric == "cosine"))
    if row.wrong:
        raise WrongAnswer("nearmost")
    print(
        f"  {row.seconds * 1e3 / _ITERATIONS:.3f} ms an iteration: the whole call, {row.seconds * 1e3:.1f} ms, over 20"
    )
    print(f"  {row.device_bytes / 1e6:.0f} MB of GPU memory")


def fit_embeddings(d: int, k: int, **options: Any) -> None:
    device = need_gpu("cuda")
    points = embeddings(1_000_000, 0, d, need("cupy"))[0]
    compare({"nearmost": partial(fit, points, k, device=device, **options)}, {}, checker(points))


def batch_on_gpu() -> None:
    device = need_gpu("cuda")
    points = need("cupy").random.default_rng().standard_normal((64, 65_536, 16), dtype="float32")
    run = partial(fit, points, 256, max_iter=_ITERATIONS, tol=0, device=device)
    ours = {"nearmost": partial(run, init=points[:, :256].copy()), "nearmost, k-means++": run}
    compare(ours, {}, _of_last_cloud(checker(points[-1])))


def _of_last_cloud(check: Callable[[_Fit], float]) -> Callable[[_Fit], float]:
    return lambda found: check((found[0][-1], found[1][-1]))


def batch_on_cpu() -> None:
    """Faiss's defaults: 256 rows for each centre, random first centres, and 25 iterations."""
    parts, n, d = 64, 4096, 8
    rows = shapes.gaussian(np.random.default_rng(), n, parts * d)
    points = rows.reshape(n, parts, d).swapaxes(0, 1)

    def faiss() -> _Fit:
        library = need("faiss")
        model = library.ProductQuantizer(parts * d, parts, 4)
        model.train(rows)
        return library.vector_to_array(model.centroids).reshape(parts, 16, d), [model.compute_codes(rows)[:, -1] >> 4]

    ours = partial(fit, points, 16, max_iter=25, device="cpu")
    compare(
        {"nearmost": partial(ours, init="random", tol=0), "nearmost, k-means++": ours},
        {"Faiss": faiss},
        _of_last_cloud(checker(points[-1])),
    )


def _scikit_learn(points: Any, k: int, **options: Any) -> Any:
    return need("sklearn.cluster").KMeans(k, n_init=1, **options).fit(points)


def on_cpu() -> None:
    points, k = shapes.gaussian(np.random.default_rng(), 200_000, 128), 256
    init = points[:k].copy()
    print(f"  {nearmost.devices()[0].description}, {thread_count()} threads")

    def faiss() -> _Fit:
        model = need("faiss").Kmeans(128, k, niter=_ITERATIONS, max_points_per_centroid=len(points))
        model.train(points, init_centroids=init)
        return model.centroids, model.assign(points)[1]

    def scikit_learn() -> _Fit:
        model = _scikit_learn(points, k, init=init, max_iter=_ITERATIONS, tol=0)
        return model.cluster_centers_, model.labels_

    compare(
        {"nearmost": partial(fit, points, k, init=init, max_iter=_ITERATIONS, tol=0, device="cpu")},
        {"Faiss": faiss, "scikit-learn": scikit_learn},
        checker(points),
    )


def _colours() -> Any:
    return shapes.uniform(np.random.default_rng(), 10_000_000, 3)


def _sift_like() -> Any:
    """Noisy copies of 2,000 sparse prototypes, with the range and the norm of SIFT descriptors."""
    random = np.random.default_rng()
    rows = random.gamma(0.5, size=(2000, 128))[random.integers(2000, size=100_000)]
    rows = rows * random.gamma(2, 0.5, rows.shape) + random.gamma(0.3, size=rows.shape)
    return np.rint(512 * rows / np.linalg.norm(rows, axis=1, keepdims=True)).clip(max=255).astype(np.float32)


def default_fit(make: Callable[[], Any], k: int, device: str) -> None:
    """Host arrays, and one timed run each, since the peer takes minutes."""
    device = device if device == "cpu" else need_gpu(device)
    points = make()
    nearmost.kmeans(points[: 10 * k], k, max_iter=1, device=device)
    facts: dict[str, float] = {}

    def ours() -> _Fit:
        found = nearmost.kmeans(points, k, device=device)
        facts.update(iterations=found.n_iter, inertia=found.inertia)
        return found.centers, found.labels

    def scikit_learn() -> _Fit:
        model = _scikit_learn(points, k)
        facts.update(iterations=model.n_iter_, inertia=model.inertia_)
        return model.cluster_centers_, model.labels_

    has_peer = device == "cpu" and Settings.peer_runs is not None
    for name, run in {"nearmost": ours, **({"scikit-learn": scikit_learn} if has_peer else {})}.items():
        row = measure(run, checker(points), runs=0)
        print(
            f"  {name:<14}{row.seconds:>9.3f} s{facts['iterations']:>5} iterations  inertia {facts['inertia']:.6g}"
            f"{row.wrong:>7.1%} wrong{row.host_bytes / 1e6:>6.0f} MB",
            flush=True,
        )
        if row.wrong and run is ours:
            raise WrongAnswer(name)


def _problems() -> dict[str, tuple[Any, int, Any]]:
    """The points, k, and the true centres if there are any."""
    if not DATA.is_dir():
        raise Skip("the public test data is absent; set NEARMOST_TEST_DATA to its folder")
    sets = {name: read_set(DATA / "clustering", name) for name in SUMS_OF_SQUARES}
    problems = {name: (points, len(truth), truth) for name, (points, truth) in sets.items()}
    return problems | {"siftsmall": (read_points(DATA / "sift" / "siftsmall_base.bvecs").astype(np.float32), 100, None)}


def seeding_quality() -> None:
    problems = _problems()
    need("sklearn")
    print(f"  {'mean inertia':<14}{'seeds':>6}{'nearmost':>13}{'scikit-learn':>14}{'ratio':>8}")
    for name, (points, k, _) in problems.items():
        seeds = range(30 if name in ("birch1", "siftsmall") else 1000)
        ours = statistics.fmean(nearmost.kmeans(points, k, seed=seed, device="cpu").inertia for seed in seeds)
        peer = statistics.fmean(_scikit_learn(points, k, random_state=seed).inertia_ for seed in seeds)
        print(f"  {name:<14}{len(seeds):>6}{ours:>13.5g}{peer:>14.5g}{ours / peer:>8.3f}", flush=True)


def refinement() -> None:
    def ours(points: Any, k: int, seed: int, **options: Any) -> Any:
        return nearmost.kmeans(points, k, seed=seed, device="cpu", **options).centers

    ways: dict[str, Callable[..., Any]] = {
        "plain": ours,
        "n_init=10": partial(ours, n_init=10),
        "refine": partial(ours, refine=True),
    }
    if Settings.peer_runs is not None:
        peer = need("bkmeans").BKMeans
        ways["bkmeans"] = lambda points, k, seed: peer(n_clusters=k, random_state=seed).fit(points).cluster_centers_
    print(f"  {f'means of {_SEEDS} seeds':<24}{'ms':>9}{'inertia':>13}{'runs that find all':>20}")
    for name, (points, k, truth) in _problems().items():
        for way, run in ways.items():
            start = time.perf_counter()
            found = [run(points, k, seed) for seed in range(_SEEDS)]
            seconds = (time.perf_counter() - start) / _SEEDS
            inertia = statistics.fmean(nearmost.kmeans(points, k, init=each, max_iter=0).inertia for each in found)
            whole = "" if truth is None else sum(missed_clusters(each, truth) == 0 for each in found)
            print(f"  {name:<12}{way:<12}{seconds * 1e3:>9.1f}{inertia:>13.5g}{whole:>20}", flush=True)


CASES: dict[str, Callable[[], None]] = {
    **{f"kmeans-{d}": partial(on_gpu, d) for d in (128, 768)},
    **{f"kmeans-cosine-{d}": partial(on_gpu, d, "cosine") for d in (128, 768)},
    "seeding-1k": partial(fit_embeddings, 768, 1024, max_iter=0),
    "seeding-16k": partial(fit_embeddings, 128, 16_384, max_iter=0),
    "fit-768": partial(fit_embeddings, 768, 1024),
    "kmeans-batch": batch_on_gpu,
    "kmeans-cpu": on_cpu,
    "kmeans-batch-cpu": batch_on_cpu,
    **{f"kmeans-fit/3-{device}": partial(default_fit, _colours, 256, device) for device in ("cpu", "cuda")},
    **{f"kmeans-fit/sift-{device}": partial(default_fit, _sift_like, 1000, device) for device in ("cpu", "cuda")},
    "kmeans-quality": seeding_quality,
    "kmeans-refine": refinement,
}
