"""The stand-in offers nothing that CuPy lacks. This needs CuPy, but no GPU."""

import inspect
import itertools

import numpy as np
import pytest
import strict_cupy

from opgrad_loops.form.elements import ElementBuilder
from opgrad_loops.form.program import BOOL, SINGLE, Value
from opgrad_runtime.arrays.cuda import elementwise
from opgrad_runtime.kernels.linalg import distances_cuda

cupy = pytest.importorskip("cupy", exc_type=ImportError)
cupyx = pytest.importorskip("cupyx")
OWN_NAMES = {"_host", "__annotations__", "__dict__", "__module__", "__slots__", "__weakref__"}


def parameters_of(function):
    """The names that it takes by position, and all of them."""
    heading = (function.__doc__ or "").partition("\n")[0]
    if inspect.isfunction(function) or "(" not in heading:
        found = inspect.signature(function).parameters.values()
        positional = [each.name for each in found if each.kind is not each.KEYWORD_ONLY]
        return positional, [each.name for each in found]
    # A compiled function has its signature as the first line, with C types before some names.
    listed = heading[heading.index("(") + 1 : heading.rindex(")")].split(", ")
    names = [each.partition("=")[0].split()[-1] for each in listed if each not in ("self", "")]
    return names[: names.index("*")] if "*" in names else names, names


@pytest.mark.parametrize(
    ("table", "owner"),
    [("FUNCTIONS", cupy), ("METHODS", cupy.ndarray), ("LINALG", cupy.linalg), ("FFT", cupy.fft)],
)
def test_functions_take_these_arguments_in_this_order(table, owner):
    for name, listed in getattr(strict_cupy, table).items():
        function, names = getattr(owner, name), [each.lstrip("@") for each in listed]
        if names != ["..."]:
            positional, every = parameters_of(function)
            leading = list(itertools.takewhile("*".__ne__, names))
            assert positional[: len(leading)] == leading, name
            assert set(names) - {"*"} <= set(every), name


def test_every_name_exists():
    modules = strict_cupy.modules()
    special = pytest.importorskip("cupyx.scipy.special")
    for stand_in, real in [
        (modules["cupy"], cupy),
        (modules["cupy"].cuda.runtime, cupy.cuda.runtime),
        (modules["cupyx.scipy.special"], special),
        (strict_cupy.MemoryPool, cupy.cuda.MemoryPool),
        (strict_cupy.ndarray, cupy.ndarray),
    ]:
        assert set(vars(stand_in)) - set(dir(real)) <= OWN_NAMES
    with cupyx.errstate(linalg="raise"):
        assert cupyx.geterr()["linalg"] == "raise"


def test_ufuncs_take_complex_numbers_where_the_stand_in_does():
    for name in set(strict_cupy.UFUNCS) - {"matmul"}:
        in_numpy, in_cupy = (
            any(each.startswith("D") for each in getattr(module, name).types)
            for module in (np, cupy)
        )
        assert (in_numpy and not in_cupy) == (name in strict_cupy.REAL_ONLY), name


def test_cupy_accepts_the_kernels():
    builder, operands = ElementBuilder(SINGLE), [Value(BOOL), Value(SINGLE)]
    chosen = builder.apply("where", *operands, builder.apply("to_float", 2))
    kernel = elementwise._kernel(cupy, builder.element(operands, [chosen]))
    assert (kernel.nin, kernel.nout) == (3, 1)
    assert (
        distances_cuda._kernel(cupy, "cdist_forward", np.dtype("float32")).name == "cdist_forward"
    )
