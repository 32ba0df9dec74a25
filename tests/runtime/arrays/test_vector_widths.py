"""The loops on explicit vectors are right at the widths that this CPU does not have."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

machine = pytest.importorskip("opgrad_loops.backends.llvm.machine", exc_type=ImportError)

REGISTER_FILES = [(16, 32), (32, 16), (64, 32)]  # NEON, AVX and AVX-512; LLVM splits or pads them
PRETENDING = """
import sys, pytest
from opgrad_loops.backends.llvm import machine
register_file = tuple(map(int, sys.argv[1:3]))
machine.register_file = lambda: register_file
sys.exit(pytest.main(sys.argv[3:]))
"""
TESTS = [
    "ops/linalg/test_products_loops.py::test_it_matches_numpy",
    "ops/spatial/test_spatial_loops.py::test_convolution",
    "ops/linalg/test_distances_loops.py::test_cdist",
]


@pytest.mark.parametrize(
    ("width", "registers"), [each for each in REGISTER_FILES if each != machine.register_file()]
)
def test_another_width(width, registers, seed, tmp_path):
    options = ["-q", "-p", "no:cacheprovider", "-k", "float32", "--seed", str(seed)]
    done = subprocess.run(
        [sys.executable, "-c", PRETENDING, str(width), str(registers), *options, *TESTS],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "OPGRAD_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
