"""Compiles CUDA source as plain C++, so that its threads run one after another on the host."""

import ctypes
import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

SHIMS = """
#include <math.h>
#define __device__
#define __global__
struct Place { unsigned x; };
static Place threadIdx, blockIdx, blockDim, gridDim;
extern "C" void become_thread(unsigned blocks, unsigned threads, unsigned block, unsigned thread) {
    gridDim.x = blocks, blockDim.x = threads, blockIdx.x = block, threadIdx.x = thread;
}
"""


@functools.cache
def library(source):
    if shutil.which("c++") is None:
        pytest.skip("running CUDA source on the host needs a C++ compiler")
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder) / "kernels.so"
        command = ["c++", "-x", "c++", "-", "-shared", "-fPIC", "-ffp-contract=off", "-o", built]
        subprocess.run(command, input=SHIMS + source, text=True, check=True)
        return ctypes.CDLL(str(built))
