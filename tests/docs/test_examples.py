"""The Python examples. CTest runs the one in C."""

import re
import runpy
import subprocess
import sys

import numpy as np

from tests.conftest import ROOT, need


def test_aligning_scans():
    example = runpy.run_path(str(ROOT / "examples/align_scans.py"))
    fixed, moving, truth = example["two_scans"](np.random.default_rng(1))
    assert np.abs(moving - truth).max() > 0.1
    rotation, shift = example["align"](moving, fixed)
    assert np.abs(moving @ rotation.T + shift - truth).max() < 0.01


def test_periodic_neighbours(capsys):
    runpy.run_path(str(ROOT / "examples/periodic_neighbours.py"), run_name="__main__")
    # The first three shells of a face-centred cubic crystal hold 12, 6 and 24 atoms.
    assert "4000 atoms, with 42 to 42 neighbours each" in capsys.readouterr().out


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
