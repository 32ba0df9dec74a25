import runpy
from pathlib import Path

import numpy as np
import pytest


def test_the_posterior_holds_the_true_parameters(tmp_path, capsys):
    pytest.importorskip("llvmlite")
    pytest.importorskip("matplotlib")
    example = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "sample_kalman.py"))
    draws = example["main"](steps=500, draws=400, seed=0, path=tmp_path / "kalman.png")
    truth = np.array([*example["TRUTH"].values()])
    assert (abs(draws.mean(0) - truth) < 3 * draws.std(0)).all()
    assert (draws.std(0) < truth / 2).all()
    assert "draw   400 of 400" in capsys.readouterr().out
    assert (tmp_path / "kalman.png").stat().st_size > 10_000
