"""Every emitted CUDA source compiles with nvcc, and gives the right values on the host."""

import contextlib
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
from opgrad_codegen.specialise.terms import FUNCTIONS
from opgrad_loops.backends import cuda
from opgrad_loops.form.elements import ElementBuilder
from opgrad_loops.form.program import BOOL, Constant, Scalar, Value
from opgrad_runtime.base.scalar_functions import MASK, NUMBER
from opgrad_runtime.kernels.linalg import distances_cuda
from opgrad_runtime.operators.operator import OPERATORS

DTYPES = [np.dtype("float32"), np.dtype("float64")]
C_TYPES = {**cuda.C_TYPES, "bool": "bool"}
EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 30.0, -30.0, np.inf, -np.inf, np.nan]


@functools.cache
def elements(dtype):
    """Each function alone, and the built-in operators over numbers that steer their branches."""
    for module in pkgutil.walk_packages(opgrad_ops.__path__, "opgrad_ops."):
        importlib.import_module(module.name)
    real, found = Scalar(dtype.name), {}

    def add(name, writers, kinds, number=None):
        builder = ElementBuilder(real)
        args = [number if k == NUMBER else Value(BOOL if k == MASK else real) for k in kinds]
        operands = [each for each in args if isinstance(each, Value)]
        element = builder.element(operands, [write(builder.apply, *args) for write in writers])
        if element.operands:
            found.setdefault(element, name)

    for name, (kinds, _) in FUNCTIONS.items():
        add(name, [lambda apply, *args, name=name: apply(name, *args)], kinds)
    for op in [op for op in OPERATORS.values() if op.builtin]:
        for function in filter(None, (op.loop, op.derivative and op.derivative.loop)):
            reached = False
            for number in (0.75, 2, 0, None):
                with contextlib.suppress(ArithmeticError, TypeError, ValueError):
                    add(op.name, function.results, function.arguments.values(), number)
                    reached = True
            assert reached, op.name
    return found


def translation_unit(dtype):
    """The kernels, each in the loop that CuPy would put around it."""
    parts = []
    for number, element in enumerate(elements(dtype)):
        source = cuda.source(element)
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
    command = ["nvcc", "--ptx", "--Werror=all-warnings", *cuda.OPTIONS, path]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    entries = (tmp_path / "kernels.ptx").read_text().count(".entry ")
    assert entries == len(elements(dtype)) + distances_cuda.source(dtype).count("__global__")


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
    options = [*cuda.OPTIONS, "--std=c++17", "--device-as-default-execution-space"]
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
    for number, (element, name) in enumerate(elements(dtype).items()):
        values = {}
        for i, each in enumerate([*element.operands, *element.numbers]):
            drawn = np.concatenate([pairs[i % 2], rng.integers(-128, 129, 64) / 64]).astype(dtype)
            values[each] = drawn > 0 if each.type is BOOL else drawn
        count = pairs.shape[1] + 64
        found = [np.empty(count, each.type.value) for each in element.results]
        arrays = [ctypes.c_void_p(each.ctypes.data) for each in (*values.values(), *found)]
        getattr(compiled, f"fused{number}")(count, *arrays)

        def array(atom, values=values):
            return np.array(atom.value, atom.type.value) if type(atom) is Constant else values[atom]

        with np.errstate(all="ignore"):
            for step in element.steps:
                values[step.results[0]] = by_numpy(step.function)(*map(array, step.args))
        # The two libraries' functions differ by an ulp or so, which later steps may magnify.
        tolerance = np.finfo(dtype).eps * (8 if len(element.steps) == 1 else 1000)
        for got, result in zip(found, element.results, strict=True):
            np.testing.assert_allclose(got, array(result), tolerance, tolerance, err_msg=name)
