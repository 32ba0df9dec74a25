import sys

import pytest
import strict_cupy

from opgrad_runtime.base.backends import CUDA


@pytest.fixture(scope="session")
def _strict_arrays():
    with pytest.MonkeyPatch.context() as patch:
        for name, module in strict_cupy.modules().items():
            patch.setitem(sys.modules, name, module)
        patch.setattr(CUDA, "xp", None)
        return CUDA.load()


@pytest.fixture
def gpu(_strict_arrays, monkeypatch):
    """Puts the strict stand-in behind the device cuda, and gives its record."""
    for name, module in strict_cupy.modules().items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setattr(CUDA, "xp", _strict_arrays)
    strict_cupy.record.downloads = 0
    return strict_cupy.record
