"""Pairs against the oracle in order and bits, and against vesin and ASE as sets."""

import itertools
import pickle

import numpy as np
import pytest

import nearmost
from tests import shapes
from tests.conftest import assert_same, need
from tests.pairs import oracle

FACES = np.array([[0, 0, 0], [0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]])
SILICON = 5.43 * np.concatenate([FACES, FACES + 0.25])


def check(device, points, radius, sample=None, **options):
    found = nearmost.pairs(points, radius, device=device, **options)
    rows = sample and np.unique(np.linspace(0, len(points) - 1, sample).astype(int))
    kept = slice(None) if rows is None else np.isin(found.first, rows)
    assert_same([part[kept] for part in found], oracle.pairs(points, radius, rows=rows, **options))
    return found


def skewed_cases(random, count, dimensions=(2, 3)):
    """Points, a radius and options: from cells far smaller than the radius to ones of many bins."""
    for _ in range(count):
        d, n = random.choice(dimensions), random.choice([1, 2, 7, 40, 150])
        turn = np.linalg.qr(random.normal(size=(d, d)))[0]
        cell = (np.diag(random.uniform(1, 3, d)) + np.tril(random.uniform(-1.5, 1.5, (d, d)), -1)) @ turn
        low, high = [(0, 1), (-0.5, 0.5), (-0.02, 1.02), (-3, 4)][random.integers(4)]
        periodic = random.random(d) < random.choice([0.6, 1])
        fractions = random.uniform(np.where(periodic, low, 0), np.where(periodic, high, 1), (n, d))
        radius = random.uniform(0.3, 1.5) * (30 / n) ** (1 / d)
        yield fractions @ cell, radius, {"cell": cell, "periodic": periodic, "half": random.random() < 0.4}


def crystal(cells, basis=FACES):
    corners = np.array(list(itertools.product(range(cells), repeat=3)))
    return (corners[:, None] + basis).reshape(-1, 3), cells * np.eye(3)


def as_set(first, second, shifts):
    return set(map(tuple, np.column_stack([first.astype(int), second.astype(int), shifts]).tolist()))


def test_skewed_cells(backend, random):
    for points, radius, options in skewed_cases(random, 40):
        check(backend, points, radius, sample=12, **options)


@pytest.mark.parametrize("half", [False, True])
def test_atoms_exactly_on_the_radius(backend, random, half):
    turn = np.linalg.qr(random.normal(size=(3, 3)))[0]
    for cells, radius in [(1, 1), (1, 3), (3, 1), (5, np.sqrt(1.5)), (5, np.nextafter(1, 0))]:
        points, cell = crystal(cells)
        check(backend, points, radius, sample=8, cell=cell, half=half)
        check(backend, points @ turn + 40, radius, sample=8, cell=cell @ turn, half=half)
    points, cell = crystal(4)
    assert len(nearmost.pairs(points, 1, cell=cell, half=half, device=backend).first) == 256 * 18 // (1 + half)


def test_half_lists_of_rows_in_order_of_place(backend):
    """Whole runs of points come before a query. Only a few lie outside the cell."""
    points, cell = crystal(7)
    points[::97] -= 0.01
    for rows in points, points[::-1], points[np.argsort(points[:, 2], kind="stable")]:
        half = check(backend, rows, 1.3, sample=6, cell=cell, half=True)
        assert 2 * len(half.first) == len(nearmost.pairs(rows, 1.3, cell=cell, device=backend).first)


def test_silicon_has_all_its_images(device):
    found = check(device, SILICON, 5, cell=5.43 * np.eye(3))
    assert len(found.first) == 224
    assert_same(pickle.loads(pickle.dumps(found)), found)


def test_vesin_and_ase_agree(random):
    vesin, ase = need("vesin"), need("ase.neighborlist")
    points, cell = crystal(2)
    lattices = [(points, radius, {"cell": cell, "periodic": np.ones(3, bool)}) for radius in (1, np.sqrt(0.5))]
    for points, radius, options in [*skewed_cases(random, 12, [3]), *lattices]:
        cell, periodic = options["cell"], options["periodic"]
        found = nearmost.pairs(points, radius, cell=cell, periodic=periodic)
        ours = as_set(found.first, found.second, found.shifts)
        assert len(ours) == len(found.first)
        beyond = radius * (1 + 1e-12)  # theirs leave out a pair that is on the radius
        lister = vesin.NeighborList(cutoff=beyond, full_list=True)
        assert ours == as_set(*lister.compute(points, cell, periodic, "ijS"))
        if len(points) < 150:  # ASE is slow
            assert ours == as_set(*ase.primitive_neighbor_list("ijS", periodic, cell, points, beyond))


def test_ase_objects_are_taken_as_they_are():
    slab = need("ase.build").fcc111("Al", (2, 2, 3))  # its third vector is 0, and not periodic
    found = nearmost.pairs(slab.positions, 3, cell=slab.cell, periodic=slab.pbc)
    assert as_set(found.first, found.second, found.shifts) == as_set(
        *need("ase.neighborlist").neighbor_list("ijS", slab, 3)
    )


def test_a_cell_far_from_reduced(device, random):
    """Its shifts are those of the cell as given."""
    change = np.array([[1, 0, 0], [700, 1, 0], [-300, 41, 1]])
    points = random.integers(0, 64, (30, 3)) / 64
    found = nearmost.pairs(points, 1.25, cell=change.astype(float), device=device)
    first, second, distances, shifts = oracle.pairs(points, 1.25, np.eye(3))
    assert_same(found[:3], (first, second, distances))
    assert as_set(first, second, found.shifts @ change) == as_set(first, second, shifts)


def test_uneven_and_extreme_points(device, random):
    ball = random.normal(size=(400, 3))
    whole = random.integers(0, 6, (400, 3)).astype(float)
    for points, radius, options in [
        (ball, 0.5, {"cell": 1e4 * np.eye(3)}),  # a droplet, on a corner
        (ball + 1e7, 0.5, {"cell": 3 * np.eye(3)}),
        (np.concatenate([ball, ball + 1e13, [[1e150] * 3, [-1e150] * 3]]), 0.5, {}),
        (ball * 10.0 ** random.integers(-9, 9, (400, 1)), 1e-6, {}),
        (ball * 1e-170, 0, {}),
        (ball * 1e-160, 1e-160, {}),
        (ball * 1e140, 1e140, {"cell": 4e140 * np.eye(3)}),
        (whole, 0, {}),
        (whole, 0, {"cell": 3 * np.eye(3)}),
        (whole[:200], np.inf, {"half": True}),
        (ball * [1, 0, 0], 0.01, {}),
        (ball * [0, 0, 1], 0.01, {"cell": np.eye(3), "periodic": [False, False, True]}),
    ]:
        assert len(check(device, points, radius, sample=20, **options).first)


def test_long_rows(backend, random):
    check(backend, SILICON, 22, cell=5.43 * np.eye(3), sample=2)
    check(backend, np.repeat(random.random((2, 2)), [1600, 40], axis=0), 2, sample=3, half=True)
    check(backend, np.zeros((1, 2)), 1000, cell=np.eye(2), periodic=[False, True])


def test_types_and_layouts(device, random):
    points = (9 * shapes.uniform(random, 100, 3)).astype(np.float32)
    cell = np.array([[9, 0, 0], [2, 8, 0], [1, 1, 9]])
    assert check(device, points, 3, cell=cell.astype(np.float32)).distances.dtype == np.float32
    assert check(device, np.asfortranarray(points)[::-1], 3, cell=cell.T).distances.dtype == np.float64
    check(device, points.astype(np.int16), 3)
    assert_same(
        nearmost.pairs(points.tolist(), 3, cell=cell.tolist(), periodic=[1, 0, 1], device=device),
        oracle.pairs(points, 3, cell, [True, False, True]),
    )


def test_batches(device, random):
    cases = list(skewed_cases(random, 9, [3]))
    cases[3] = (np.empty((0, 3)), *cases[3][1:])
    offsets = np.cumsum([0] + [len(points) for points, _, _ in cases])
    rows = np.concatenate([points for points, _, _ in cases])
    cells, flags = (np.stack([options[name] for _, _, options in cases]) for name in ("cell", "periodic"))
    for cell, periodic in [(cells, flags), (cells[0], flags[1]), (None, True)]:
        parts = []
        for cloud, start in enumerate(offsets[:-1]):
            own = (cell[cloud], periodic[cloud]) if cell is cells else (cell, periodic)
            first, second, *rest = oracle.pairs(cases[cloud][0], 0.7, *own)
            parts.append((first + start, second + start, *rest))
        found = nearmost.pairs(rows, 0.7, cell=cell, periodic=periodic, offsets=offsets, device=device)
        assert_same(found, [np.concatenate(column) for column in zip(*parts, strict=True)])
    even = nearmost.pairs(rows[:27].reshape(9, 3, 3), 2, cell=cells, device=device)
    assert_same(even, nearmost.pairs(rows[:27], 2, cell=cells, offsets=np.arange(0, 28, 3), device=device))


def test_many_points_under_limits(device, random):
    points = random.uniform(-0.1, 1, (70_000, 2))
    options = {"cell": np.array([[1, 0], [0.3, 1]])}
    found = check(device, points, 0.004, sample=5, **options)
    reports = []
    with nearmost.limits(threads=3, memory=8 << 20), nearmost.progress(lambda *at: reports.append(at)):
        assert_same(nearmost.pairs(points, 0.004, device=device, **options), found)
    assert reports == sorted(reports)
    assert reports[-1][0] == reports[-1][1]


def test_no_pairs(device):
    for points, options in [
        (np.zeros((0, 3)), {"cell": np.eye(3)}),
        (np.zeros((0, 5, 3)), {}),
        (np.zeros((2, 0, 3)), {}),
        (np.eye(3), {"cell": np.zeros((3, 3)), "periodic": False}),
    ]:
        assert_same(nearmost.pairs(points, 0.5, device=device, **options), oracle.pairs(np.zeros((0, 3)), 1))


def test_refusals():
    points, cube = np.eye(3), np.eye(3)
    flat = np.array([[1, 0, 0], [0, 1, 0], [0.3, 0.7, 0]])
    for arguments, options, error, message in [
        ((points, 1), {"cell": flat}, ValueError, "the cell is singular"),
        ((points, 1), {"cell": np.arange(9).reshape(3, 3) / 10}, ValueError, "the cell is singular"),
        ((points, 1), {"cell": 0 * cube}, ValueError, "set periodic to false"),
        ((points, 1), {"cell": [cube[0], 2 * cube[0], cube[2]], "periodic": [1, 1, 0]}, ValueError, "singular"),
        ((points, 1), {"cell": [cube, flat], "offsets": [0, 1, 3]}, ValueError, "cell of cloud 1 is singular"),
        ((points, 1), {"cell": cube * [1, np.nan, 1]}, ValueError, "cell: row 0 is invalid"),
        ((points, 1e4), {"cell": cube}, ValueError, "more images of the cell than could be stored"),
        ((points, np.inf), {"cell": cube, "periodic": [0, 0, 1]}, ValueError, "more images"),
        ((points, 1), {"cell": 1e-200 * cube}, ValueError, "one unit"),
        ((np.zeros((10**6, 3)), 5), {"cell": cube}, ValueError, "than could be stored"),
        (
            (np.broadcast_to(0.0, (10**7, 2)), 0.9),
            {"cell": np.eye(2)},
            ValueError,
            "so many images that there are at least",
        ),
        ((1e12 * points, 1), {"cell": cube}, ValueError, "wrap the points"),
        ((points, 1), {"cell": [1, 1, 1]}, ValueError, r"np.diag\(sides\)"),
        ((points, 1), {"cell": [cube, cube]}, ValueError, "needs offsets"),
        ((points, 1), {"cell": [cube] * 3, "offsets": [0, 1, 3]}, ValueError, r"or \(2, 3, 3\)"),
        ((points, 1), {"cell": cube, "periodic": [True, False]}, ValueError, "one truth value or 3"),
        ((points, 1), {"cell": cube, "periodic": 2.5}, TypeError, "periodic must be True or False"),
        ((points, 1), {"cell": cube, "periodic": "xy"}, TypeError, "periodic must be True or False"),
        ((points, -1), {}, ValueError, "radius must be 0 or more"),
        ((points, [1, 2, 3]), {}, TypeError, "radius must be a number"),
        ((np.eye(4), 1), {}, ValueError, "2 or 3 columns, not 4"),
        ((points * [1, 1, np.nan], 1), {}, ValueError, "points: row 0 is invalid"),
        ((points, 1), {"offsets": [0, 2]}, ValueError, "must go from 0"),
    ]:
        with pytest.raises(error, match=message):
            nearmost.pairs(*arguments, **options)


def test_gpu_arrays(library, random):
    points, cell = shapes.uniform(random, 300, 3).astype(np.float32), np.float32([[1, 0, 0], [0.3, 1, 0], [0, 0, 0.2]])
    found = nearmost.pairs(library.put(points), 0.25, cell=library.put(cell))
    assert all(isinstance(part, library.kind) for part in found)
    for part, wanted in zip(found, nearmost.pairs(points, 0.25, cell=cell, device="cpu"), strict=True):
        np.testing.assert_array_equal(library.get(part), wanted)
