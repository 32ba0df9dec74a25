import re
import runpy
from pathlib import Path

import pytest

from opgrad_runtime.arrays import fast


def test_the_demo_learns_an_embedding(tmp_path, seed, capsys):
    pytest.importorskip("sklearn")
    pytest.importorskip("matplotlib")
    demo = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "embed_digits.py"))
    with fast.disabled():
        accuracy = demo["main"](steps=10, seed=seed, path=tmp_path / "digits.png")
    forward, reverse = re.search(r"(\S+) forward, (\S+) reverse", capsys.readouterr().out).groups()
    assert accuracy >= 0.95
    assert float(forward) == pytest.approx(float(reverse), rel=1e-2, abs=1e-4)
    assert (tmp_path / "digits.png").stat().st_size > 10_000
