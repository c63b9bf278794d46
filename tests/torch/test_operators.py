"""nearmost.torch: its answers, its gradients, and its life among torch's compiler, streams and graphs."""

from functools import partial

import numpy as np
import pytest

import nearmost
from tests import oracle
from tests.conftest import need, select

torch, operators = need("torch"), need("nearmost.torch")


@pytest.fixture(params=["cpu", "cuda"])
def draw(request, monkeypatch, random):
    device = select(request.param, request, monkeypatch)
    return lambda *shape, dtype=torch.float64: (
        torch.tensor(random.random(np.prod(shape)), dtype=dtype, device=device).view(shape).requires_grad_()
    )


SEARCHES = {
    "one cloud": ([(7, 2), (4, 2)], {}),
    "itself": ([(2, 5, 3)], {"squared": True}),
    "a batch, with missing neighbours": ([(2, 2, 3), (2, 3, 3)], {"max_distance": 0.9}),
    "ragged": ([(7, 2), (4, 2)], {"offsets": [0, 5, 5, 7], "query_offsets": [0, 1, 2, 4]}),
    "even points, ragged queries": ([(3, 3, 2), (4, 2)], {"query_offsets": [0, 3, 3, 4]}),
    "no points": ([(0, 2), (4, 2)], {}),
}


def finite(distances):
    return torch.where(distances.isfinite(), distances, 0)


@pytest.mark.parametrize("name", SEARCHES)
def test_knn_and_its_gradients(name, draw):
    shapes, options = SEARCHES[name]
    sides = [draw(*shape) for shape in shapes]
    found = operators.knn(*sides, k=3, **options)
    assert all(map(torch.equal, found, nearmost.knn(*sides, k=3, **options)))

    def distances(*given):
        return finite(operators.knn(*given, k=3, **options).distances)

    assert torch.autograd.gradcheck(distances, sides, nondet_tol=1e-12)
    assert torch.autograd.gradgradcheck(distances, sides, nondet_tol=1e-12)


@pytest.mark.parametrize("squared", [False, True])
def test_gradients_are_finite_at_distance_zero_and_beside_invalid_rows(draw, squared):
    points = draw(6, 3)
    rows = torch.cat([points, points[:2], points.new_full((1, 3), np.nan)])
    [first] = torch.autograd.grad(
        finite(operators.knn(rows, rows, 4, squared=squared).distances).sum(), points, create_graph=True
    )
    [second] = torch.autograd.grad(first.square().sum(), points)
    assert first.isfinite().all()
    assert second.isfinite().all()
    assert second.any()


@pytest.mark.parametrize("shapes", [[(4, 2), (3, 2)], [(2, 3, 9), (2, 2, 9)], [(2, 3, 3)], [(3, 9)]])
@pytest.mark.parametrize("squared", [False, True])
def test_cdist_and_its_gradients(draw, shapes, squared, monkeypatch):
    monkeypatch.delenv("NEARMOST_FILTER", raising=False)  # a forced product has other last bits
    sides, distances = [draw(*shape) for shape in shapes], partial(operators.cdist, squared=squared)
    assert torch.equal(distances(*sides), nearmost.cdist(*sides, squared=squared))
    assert torch.autograd.gradcheck(distances, sides)
    assert torch.autograd.gradgradcheck(distances, sides)


@pytest.mark.parametrize("d", [3, 20])
def test_the_gradient_of_cdist_bears_an_offset_and_an_invalid_row(draw, d):
    x = (draw(5, d, dtype=torch.float32) + 1000).detach().requires_grad_()
    distances = operators.cdist(torch.cat([x, x.new_full((1, d), np.nan)]))
    assert distances[5].isnan().all()
    plain = torch.nn.functional.pdist(x.double()).sum() * 2
    torch.testing.assert_close(
        *(torch.autograd.grad(each, x) for each in (finite(distances).sum(), plain)), atol=1e-4, rtol=0
    )


def test_farthest_points(draw):
    points = draw(3, 9, 2)
    assert torch.equal(operators.farthest_points(points, 4, start=2), nearmost.farthest_points(points, 4, start=2))
    ragged = operators.farthest_points(points[0], 3, offsets=[0, 2, 9])
    assert ragged[0].tolist() == [0, 1, -1]


def test_the_operators_pass_opcheck(draw):
    points, queries = draw(2, 6, 3, dtype=torch.float32), draw(2, 4, 3, dtype=torch.float16)
    for operator, arguments in [
        (torch.ops.nearmost.knn, (points, queries, 2, None, None, np.inf, False)),
        (torch.ops.nearmost.cdist, (points, queries, False)),
        (torch.ops.nearmost.farthest_points, (points.detach(), 3, 1, None)),
        (torch.ops.nearmost.knn_graph, (points[0].detach(), 2, None, False, False)),
    ]:
        assert set(torch.library.opcheck(operator.default, arguments).values()) == {"SUCCESS"}


def test_chamfer(draw):
    x, y = draw(3, 5, 2), draw(3, 7, 2)
    squares = (x[:, :, None] - y[:, None]).square().sum(-1)
    expected = squares.min(2).values.mean(1) + squares.min(1).values.mean(1)
    torch.testing.assert_close(operators.chamfer(x, y), expected.mean())
    torch.testing.assert_close(operators.chamfer(x[1], y[1]), expected[1])
    padded = torch.cat([x, x.new_full((3, 2, 2), np.nan)], 1)
    torch.testing.assert_close(operators.chamfer(padded, y, reduction="none"), expected)
    ragged = operators.chamfer(x.flatten(0, 1), y, offsets=[0, 5, 10, 15], reduction="sum")
    torch.testing.assert_close(ragged, expected.sum())
    torch.testing.assert_close(*(torch.autograd.grad(loss, (x, y)) for loss in (ragged, expected.sum())))


@pytest.mark.parametrize("loop", [False, True])
def test_knn_graph(draw, loop):
    x = draw(9, 2)
    batch = torch.tensor([0, 0, 2, 2, 2, 2, 2, 2, 3], device=x.device)
    expected, rows = [], x.detach().cpu().numpy()
    for first, end in (0, 2), (2, 8), (8, 9):
        indices = oracle.knn(rows[first:end], rows[first:end] if loop else None, 3)[1]
        expected += [[first + index, first + centre] for centre, row in enumerate(indices) for index in row[row >= 0]]
    assert operators.knn_graph(x, 3, batch, loop).T.tolist() == expected
    assert operators.knn_graph(x, 3, batch, loop, "target_to_source").flip(0).T.tolist() == expected
    with pytest.raises(ValueError, match="batch must be sorted"):
        operators.knn_graph(x, 3, batch.flip(0))


def step(x, y):
    spread = x.gather(1, operators.farthest_points(x, 16)[..., None].expand(-1, -1, 3))
    return operators.chamfer(x, y) + operators.knn(x, k=4).distances.mean() + operators.cdist(spread, y).mean()


def test_a_compiled_step_under_autocast(draw):
    x, y = (draw(2, rows, 3, dtype=torch.float32) for rows in (20, 30))

    def loss(x, y):
        with torch.autocast(x.device.type, torch.bfloat16):
            moved = x @ torch.eye(3, device=x.device)
            return step(moved, y) + x[0][operators.knn_graph(moved[0], 2)].sum()

    # Inductor takes long to start on the CPU, and adds nothing there that these operators could affect.
    compiled = torch.compile(loss, fullgraph=True, backend="inductor" if x.is_cuda else "aot_eager")
    found, expected = compiled(x, y), loss(x, y)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, (x, y)) for each in (found, expected)), rtol=0.02, atol=1e-3)


def test_plain_calls_in_a_compiled_function(draw):
    def neighbours(x):
        index = nearmost.Index(x * 2, device=x.device)
        return nearmost.knn(x + 1, k=2).indices + index.query(k=2).indices + nearmost.cdist(x)[:, :2]

    x = draw(30, 3).detach()
    assert torch.equal(torch.compile(neighbours, backend="eager")(x), neighbours(x))


@pytest.fixture
def clouds(cuda):
    return lambda *shape: torch.rand(*shape, device=cuda)


@pytest.mark.parametrize("n", [100, 4096])
def test_a_step_replays_on_new_data(clouds, n):
    x, y, graph = clouds(4, n, 3).requires_grad_(), clouds(4, n, 3), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step(x, y)
        [gradient] = torch.autograd.grad(loss, x)
    for _ in range(2):
        x.data.copy_(clouds(4, n, 3))
        graph.replay()
        fresh = x.detach().requires_grad_()
        expected = step(fresh, y)
        torch.testing.assert_close((loss, gradient), (expected, *torch.autograd.grad(expected, fresh)))


def test_what_cannot_be_captured_leaves_the_capture_sound(clouds):
    x, graph = clouds(600, 3), torch.cuda.CUDAGraph()
    offsets, index = torch.tensor([0, 600]), nearmost.Index(x)
    on_device = offsets.cuda()
    with torch.cuda.graph(graph):
        for call in (
            lambda: operators.knn(x.repeat(8, 1), k=4097),
            lambda: operators.knn(x, offsets=offsets),
            lambda: operators.knn(x, offsets=on_device),
            lambda: operators.knn_graph(x, 3),
            lambda: nearmost.knn(x),
            lambda: nearmost.kmeans(x, 3),
            lambda: index.count(x, 0.1),
        ):
            with pytest.raises(RuntimeError, match="cannot be captured"):
                call()
        found = operators.knn(x, k=2)
    graph.replay()
    assert all(map(torch.equal, found, index.query(k=2)))


@pytest.mark.parametrize("search", [operators.knn, nearmost.knn])
@pytest.mark.parametrize("n", [500, 300_000])
def test_work_follows_the_current_stream(clouds, search, n):
    x = clouds(n, 3)
    expected, late = nearmost.knn(x, k=3), torch.zeros_like(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)
        assert all(map(torch.equal, search(late.copy_(x), k=3), expected))


def test_temporaries_come_from_torch(clouds):
    x = clouds(2_000_000, 3)
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    index = nearmost.Index(x, copy=False)
    index.query(x[:50_000])
    kept = torch.cuda.memory_allocated() - before
    assert torch.cuda.max_memory_allocated() - before > kept > x.nbytes
    index.close()
    assert torch.cuda.memory_allocated() == before


@pytest.mark.huge  # it takes the whole GPU
def test_a_call_fits_in_memory_that_torch_has_cached(clouds):
    x = clouds(2_000_000, 3)
    expected = nearmost.knn(x, k=3).indices.cpu()
    torch.cuda.empty_cache()
    torch.empty(torch.cuda.mem_get_info()[0] - (8 << 20), dtype=torch.uint8, device="cuda")
    try:
        assert torch.equal(nearmost.knn(x, k=3).indices.cpu(), expected)
    finally:
        torch.cuda.empty_cache()


def test_a_warning_names_the_callers_line_once_the_compiler_is_imported():
    need("torch._dynamo")
    places = np.zeros(2), np.zeros(2)
    with pytest.warns(UserWarning, match="sigma") as caught:
        nearmost.geo.resample(places, np.ones(2), places, 1e3, sigma=1e3)
    assert caught[0].filename == __file__
