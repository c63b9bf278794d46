"""Distance and RBF matrices: their time on a GPU and on the CPU, and their worst errors."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import nearmost
from tests import oracle, shapes
from tests.matrix import errors as matrices

from .harness import Settings, Skip, WrongAnswer, compare, need, need_gpu
from .neighbours import draw, to_host

_CHECKED_ROWS = 16
_CHECKED_COLUMNS = 1024
_ERROR_ROWS = 128

_Runs = dict[str, Callable[[], Any]]


def _points(m: int, n: int, d: int, dtype: str) -> tuple[Any, Any]:
    y, x = draw("uniform" if d == 3 else "gaussian", n, m, d)
    return x.astype(dtype, copy=False), y.astype(dtype, copy=False)


def checker(x: Any, y: Any, form: str) -> Callable[[Any], float]:
    """A function from a matrix to the share of sampled rows with an entry outside the contract."""
    rows = np.linspace(0, len(x) - 1, _CHECKED_ROWS).astype(int)
    columns = np.linspace(0, len(y) - 1, _CHECKED_COLUMNS).astype(int)
    squared = oracle.squared_distances(y[columns], x[rows])

    def wrong_share(found: Any) -> float:
        if found is None:  # a bare product has no distances to check
            return 0.0
        errors = matrices.errors(to_host(found[rows])[:, columns].astype(x.dtype), squared, form, 1 / x.shape[1])
        return float((errors > matrices.bound(x.dtype, form)).any(axis=1).mean())

    return wrong_share


def on_gpu(d: int, form: str = "plain", dtype: str = "float32", m: int = 32768, n: int = 32768) -> None:
    device, cupy = need_gpu("cuda"), need("cupy")
    x, y = _points(m, n, d, dtype)
    wrong_share = checker(x, y, form)
    x, y = cupy.asarray(x), cupy.asarray(y)

    def with_torch() -> Any:
        torch = need("torch")
        found = torch.cdist(torch.from_dlpack(x), torch.from_dlpack(y))
        return cupy.from_dlpack(found.square_().mul_(-1 / d).exp_() if form == "rbf" else found)

    def product_alone() -> None:
        torch = need("torch")
        torch.mm(torch.from_dlpack(x), torch.from_dlpack(y).T)

    print(f"  {m} × {n}, d={d}, {dtype}, {form}")
    peers: _Runs = {"torch": with_torch, f"{'S' if dtype == 'float32' else 'D'}GEMM alone": product_alone}
    compare({"nearmost": partial(matrices.FORMS[form], x, y, device=device)}, peers, wrong_share)


def _scikit_learn(x: Any, y: Any) -> Any:
    return need("sklearn.metrics").euclidean_distances(x, y)


def _scipy(x: Any, y: Any) -> Any:
    return need("scipy.spatial.distance").cdist(x, y)


def on_cpu(d: int, dtype: str = "float32", n: int = 8192) -> None:
    x, y = _points(n, n, d, dtype)
    print(f"  {n} × {n}, d={d}, {dtype}")
    peers: _Runs = {"scikit-learn": partial(_scikit_learn, x, y)}
    if d <= 8:  # at d=128 it takes seconds, on one thread whatever the machine
        peers["SciPy"] = partial(_scipy, x, y)
    compare({"nearmost": partial(nearmost.cdist, x, y, device="cpu")}, peers, checker(x, y, "plain"))


def _torch(x: Any, y: Any) -> Any:
    torch = need("torch")
    place = "cuda" if torch.cuda.is_available() else "cpu"
    dtype = torch.float64 if x.dtype == np.float64 else torch.float32
    return torch.cdist(*(torch.tensor(rows, dtype=dtype, device=place) for rows in (x, y))).cpu().numpy()


def _error_contenders() -> dict[str, Callable[[Any, Any], Any]]:
    contenders: dict[str, Callable[[Any, Any], Any]] = {
        device.name: partial(nearmost.cdist, device=device) for device in nearmost.devices()
    }
    for name, peer in {"torch": _torch, "sklearn": _scikit_learn, "SciPy": _scipy}.items():
        try:
            if Settings.peer_runs is not None:
                peer(np.zeros((1, 1)), np.zeros((1, 1)))
                contenders[name] = peer
        except Skip as reason:
            print(f"  {name} skipped: {reason}")
    return contenders


def worst_errors(dtype: str) -> None:
    """Of plain distances, over a few d. Set NEARMOST_FILTER to measure one arithmetic at this small size."""
    contenders = _error_contenders()
    ours = {device.name for device in nearmost.devices()}
    print("  inf: a NaN, a needless overflow, or equal rows that do not give 0")
    print(f"  {'worst relative error, ' + dtype:<32}" + "".join(f"{name:>10}" for name in contenders))
    random = np.random.default_rng()
    for family in shapes.LOW_DIMENSIONAL | shapes.HIGH_DIMENSIONAL:
        worst = dict.fromkeys(contenders, 0.0)
        for d in (3, 128, 768, 5000) if family in shapes.HIGH_DIMENSIONAL else (3, 128):
            with np.errstate(all="ignore"):
                y, x = (rows.astype(dtype) for rows in shapes.draw(family, random, _ERROR_ROWS, _ERROR_ROWS, d))
                squared = oracle.squared_distances(y, x)
                for name, run in contenders.items():
                    worst[name] = max(worst[name], matrices.errors(run(x, y).astype(dtype), squared, "plain").max())
        print(f"  {family:<32}" + "".join(f"{error:>10.1e}" for error in worst.values()), flush=True)
        for name in ours:
            if worst[name] > matrices.bound(dtype, "plain"):
                raise WrongAnswer(name)


CASES: dict[str, Callable[[], None]] = {
    "matrix-3": partial(on_gpu, 3),
    "matrix-128": partial(on_gpu, 128),
    "matrix-128-rbf": partial(on_gpu, 128, "rbf"),
    "matrix-768": partial(on_gpu, 768),
    "matrix-3-float64": partial(on_gpu, 3, dtype="float64"),
    "matrix-128-float64": partial(on_gpu, 128, dtype="float64"),
    "matrix-768-float64": partial(on_gpu, 768, dtype="float64"),
    "matrix-3-ragged": partial(on_gpu, 3, m=32749, n=32771),
    "matrix-131-ragged": partial(on_gpu, 131, m=32749, n=32771),
    "matrix-cpu-3": partial(on_cpu, 3),
    "matrix-cpu-128": partial(on_cpu, 128),
    "matrix-cpu-128-float64": partial(on_cpu, 128, "float64"),
    "matrix-errors": partial(worst_errors, "float32"),
    "matrix-errors-float64": partial(worst_errors, "float64"),
}
