"""Every emitted CUDA source compiles with nvcc, and gives the right values on the host."""

import ctypes
import functools
import importlib
import itertools
import pkgutil
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.special
from host_compiler import library

import opgrad_ops
from opgrad_runtime.arrays.cuda import elementwise
from opgrad_runtime.base.programs import FUNCTIONS, MASK, NUMBER, Straight
from opgrad_runtime.kernels.linalg import distances_cuda
from opgrad_runtime.operators.operator import OPERATORS

DTYPES = [np.dtype("float32"), np.dtype("float64")]
C_TYPES = {**elementwise.C_TYPES, "bool": "bool"}
EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 30.0, -30.0, np.inf, -np.inf, np.nan]


@functools.cache
def straight_programs():
    """Each function alone, and the built-in programs over numbers that steer their branches."""
    for module in pkgutil.walk_packages(opgrad_ops.__path__, "opgrad_ops."):
        importlib.import_module(module.name)
    found = {
        Straight(kinds, 0, ((name, *[f"x{i}" for i in range(len(kinds))]),), ("v0",)): name
        for name, (kinds, _) in FUNCTIONS.items()
    }
    for op in [op for op in OPERATORS.values() if op.builtin]:
        for program in filter(None, (op.loop, op.derivative and op.derivative.loop)):
            reached = False
            for number in (0.75, 2, 0, None):
                kinds = program.arguments.items()
                values = {name: number if kind == NUMBER else True for name, kind in kinds}
                try:
                    found.setdefault(program.specialise(values, program.results).code, op.name)
                    reached = True
                except (ArithmeticError, TypeError, ValueError):
                    continue
            assert reached, op.name
    return found


def translation_unit(dtype):
    """The kernels, each in the loop that CuPy would put around it."""
    parts = []
    for number, code in enumerate(straight_programs()):
        source = elementwise.source(code, dtype)
        inputs, outputs = (
            [each.split() for each in params.split(",") if each] for params in source[:2]
        )
        pointers = ", ".join(f"{C_TYPES[kind]}* all_{name}" for kind, name in inputs + outputs)
        reads = [f"const {C_TYPES[kind]} {name} = all_{name}[i];" for kind, name in inputs]
        reads += [f"{C_TYPES[kind]}& {name} = all_{name}[i];" for kind, name in outputs]
        parts += [source.preamble] * (not number)
        parts += [
            f'extern "C" __global__ void fused{number}(int n, {pointers}) {{',
            "for (int i = 0; i < n; ++i) {",
            *reads,
            source.operation,
            "}}",
        ]
    return "\n".join(parts)


@pytest.mark.skipif(shutil.which("nvcc") is None, reason="nvcc is not installed")
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_nvcc_compiles_every_source(dtype, tmp_path):
    path = tmp_path / "kernels.cu"
    path.write_text(translation_unit(dtype) + distances_cuda.source(dtype))
    command = ["nvcc", "--ptx", "--Werror=all-warnings", *elementwise.OPTIONS, path]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    entries = (tmp_path / "kernels.ptx").read_text().count(".entry ")
    assert entries == len(straight_programs()) + distances_cuda.source(dtype).count("__global__")


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_cupys_compiler_takes_every_source_after_its_own_headers(dtype):
    cupy = pytest.importorskip("cupy", exc_type=ImportError)
    try:
        cupy.cuda.nvrtc.getVersion()
    except (OSError, RuntimeError) as error:
        pytest.skip(f"NVRTC is not installed: {error}")
    core = cupy._core.core
    headers = "".join(f"#include <{each}>\n" for each in core._cupy_header_list)
    own = Path(core._get_header_dir_path())
    folders = [own, *(own / "cupy" / "_cccl").iterdir(), Path(cupy.cuda.get_cuda_path(), "include")]
    options = [*elementwise.OPTIONS, "--std=c++17", "--device-as-default-execution-space"]
    options += [f"-I{each}" for each in folders]
    for source in (headers + translation_unit(dtype), distances_cuda.source(dtype)):
        program = cupy.cuda.compiler._NVRTCProgram(source, "kernels.cu", method="ptx")
        ptx, _ = program.compile((*options, "-arch=compute_80"))
        assert ptx.count(b".entry ") == source.count("__global__")


def by_numpy(name):
    special = {"erf": scipy.special.erf, "erfc": scipy.special.erfc, "sigmoid": scipy.special.expit}
    return special.get(name) or getattr(np, name)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_fused_kernels_agree_with_numpy(dtype, rng):
    compiled = library(translation_unit(dtype))
    pairs = np.array(list(itertools.product(EDGES, repeat=2))).T
    for number, (code, name) in enumerate(straight_programs().items()):
        names = [f"x{i}" for i in range(len(code.inputs))]
        names += [f"c{i}" for i in range(code.constants)]
        values = {}
        for i, each in enumerate(names):
            drawn = np.concatenate([pairs[i % 2], rng.integers(-128, 129, 64) / 64]).astype(dtype)
            values[each] = drawn > 0 if code.kind(each) == MASK else drawn
        count = pairs.shape[1] + 64
        found = [np.empty(count, bool if code.kind(y) == MASK else dtype) for y in code.outputs]
        arrays = [ctypes.c_void_p(each.ctypes.data) for each in (*values.values(), *found)]
        getattr(compiled, f"fused{number}")(count, *arrays)
        with np.errstate(all="ignore"):
            for i, (function, *operands) in enumerate(code.steps):
                values[f"v{i}"] = by_numpy(function)(*[values[each] for each in operands])
        # The two libraries' functions differ by an ulp or so, which later steps may magnify.
        tolerance = np.finfo(dtype).eps * (8 if len(code.steps) == 1 else 1000)
        for got, output in zip(found, code.outputs, strict=True):
            np.testing.assert_allclose(got, values[output], tolerance, tolerance, err_msg=name)
