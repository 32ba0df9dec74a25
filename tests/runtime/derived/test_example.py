import runpy
import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_the_waves_show_what_is_in_the_ground(tmp_path, seed, capsys):
    pytest.importorskip("llvmlite")
    pytest.importorskip("matplotlib")
    shutil.copytree(EXAMPLES / "seismic", tmp_path / "seismic", ignore=lambda *_: ["generated"])
    example = runpy.run_path(shutil.copy(str(EXAMPLES / "invert_waves.py"), str(tmp_path)))
    assert example["main"](iterations=15, shots=4, seed=seed, path=tmp_path / "waves.png") < 0.6
    assert "iteration  15" in capsys.readouterr().out
    assert (tmp_path / "waves.png").stat().st_size > 10_000
