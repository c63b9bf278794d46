"""The Python examples. CTest runs the one in C."""

import re
import runpy
import subprocess
import sys

import numpy as np

import nearmost
from tests.conftest import ROOT, need


def test_aligning_scans():
    example = runpy.run_path(str(ROOT / "examples/align_scans.py"))
    fixed, moving, truth = example["two_scans"](np.random.default_rng(1))
    assert np.abs(moving - truth).max() > 0.1
    rotation, shift = example["align"](moving, fixed)
    assert np.abs(moving @ rotation.T + shift - truth).max() < 0.01


def test_periodic_neighbours(capsys):
    runpy.run_path(str(ROOT / "examples/periodic_neighbours.py"), run_name="__main__")
    # The first three shells of a face-centred cubic crystal hold 12, 6 and 24 atoms, however small its cell is.
    lines = [line.partition(": ")[2] for line in capsys.readouterr().out.splitlines()[:3]]
    assert lines == [lines[2]] * 3
    assert lines[0].startswith("42 to 42 neighbours each")


def test_forces_are_the_slope_of_the_energy():
    torch, example = need("torch"), runpy.run_path(str(ROOT / "examples/periodic_neighbours.py"))
    atoms, cell = example["crystal"](2)
    atoms += np.random.default_rng(1).normal(0, 0.01, atoms.shape)
    forces, stress = example["forces_and_stress"](torch.tensor(atoms), torch.tensor(cell))

    def slope(move, stretch):
        moved = [((atoms + h * move) * (1 + h * stretch), cell * (1 + h * stretch)) for h in (1e-6, -1e-6)]
        high, low = (example["pair_energy"](nearmost.pairs(x, example["CUTOFF"], cell=c).distances) for x, c in moved)
        return (high - low) / 2 / 2e-6

    move = np.random.default_rng(2).normal(size=atoms.shape)
    np.testing.assert_allclose(-(forces.numpy() * move).sum(), slope(move, 0), rtol=1e-5)
    np.testing.assert_allclose(stress.trace().item() * abs(np.linalg.det(cell)), slope(0, 1), rtol=1e-5)


def test_quantiser_example(data, capsys, monkeypatch):
    files = [str(data / "sift" / name) for name in ("siftsmall_base.bvecs", "siftsmall_query.fvecs")]
    monkeypatch.setattr(sys, "argv", ["quantiser.py", *files, "--parts", "16", "--bits", "4"])
    monkeypatch.syspath_prepend(ROOT / "examples")
    runpy.run_path(str(ROOT / "examples/quantiser.py"), run_name="__main__")
    recalls = [int(share) for share in re.findall(r"for +(\d+)% of the queries", capsys.readouterr().out)]
    assert len(recalls) == 3
    assert 20 < recalls[0] < recalls[1] < recalls[2]
    assert recalls[2] > 90


def test_refine_example(capsys, monkeypatch, tmp_path):
    need("matplotlib")
    monkeypatch.setattr(sys, "argv", ["refine.py", str(tmp_path / "refine.png")])
    runpy.run_path(str(ROOT / "examples/refine.py"), run_name="__main__")
    plain, refined = map(int, re.findall(r"(\d+) blobs", capsys.readouterr().out))
    assert plain > refined == 0
    assert (tmp_path / "refine.png").stat().st_size > 10_000


def test_vocabulary_example(data, tmp_path):
    files = [data / "sift" / name for name in ("siftsmall_base.bvecs", "siftsmall_query.fvecs")]
    command = [sys.executable, ROOT / "examples/vocabulary.py", *files, "-o", tmp_path / "words.npy"]
    recalls = re.findall(r"(\d+)% of the true", subprocess.check_output(command, text=True))
    assert int(recalls[0]) > 40
    assert int(recalls[-1]) > 95
    assert np.load(tmp_path / "words.npy").shape == (100, 128)


def test_denoising_clouds():
    need("torch").manual_seed(0)
    before, after = runpy.run_path(str(ROOT / "examples/denoise_clouds.py"))["train"](25, "cpu")
    assert after < 0.7 * before


def test_near_duplicates(data, tmp_path):
    rows = np.fromfile(data / "embeddings/bge_m3_sentences_1024.f32", "<f4").reshape(-1, 1024)
    np.save(tmp_path / "rows.npy", rows)
    command = [sys.executable, ROOT / "examples/near_duplicates.py", tmp_path / "rows.npy", "--radius", "0"]
    said = subprocess.check_output([*command, "--plot", tmp_path / "map.png"], text=True)
    distinct = len(np.unique(rows, axis=0))
    assert f"{500 - distinct} of 500 rows repeat" in said
    assert f"the other {distinct} has {distinct * 47} edges" in said
    assert (tmp_path / "map.png").stat().st_size > 5000


def test_orbit_products(data, capsys):
    xarray, *_ = map(need, ("xarray", "netCDF4", "pyproj", "matplotlib"))
    example = runpy.run_path(str(ROOT / "examples/orbit_products.py"))
    ascat, amsr2 = (
        xarray.load_dataset(next(data.glob(f"swaths/{name}*")), decode_timedelta=False)
        for name in ("ascat", "SS_AMSR2")
    )
    numbers = example["composite"](np.load(data / "swaths/ssmis_swath.npz")["data"]).axes[1].images[0].get_array()
    assert np.unique(numbers.compressed()).tolist() == [2, 3, 4, 5, 6, 7, 8]
    assert 275 < example["average"](amsr2).axes[0].images[0].get_array().mean() < 285
    example["match_up"](ascat, need("pandas").read_csv(data / "points/world_airports.csv", index_col=0)[["lon", "lat"]])
    assert "74 of 28291 stations match" in capsys.readouterr().out
