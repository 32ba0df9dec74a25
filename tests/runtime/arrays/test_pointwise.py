"""Fused loops against the NumPy code that they stand for."""

import itertools
import re

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import opgrad
from opgrad_runtime.arrays import fast, pointwise
from opgrad_runtime.arrays.jit import emitter, scalar
from opgrad_runtime.base.programs import FUNCTIONS, MASK, REAL, Program

EDGES = [0.0, -0.0, 0.5, 1.0, -1.0, 2.5, -3.0, 40.0, np.inf, -np.inf, np.nan]


def run(text, shape, **values):
    kinds = {
        name: "number" if not isinstance(v, np.ndarray) else MASK if v.dtype == bool else REAL
        for name, v in values.items()
    }
    found = pointwise.run("test", Program(kinds, ("y",), f"y = {text}"), values, ["y"], shape)
    return found and found[0]


def call_of(function, dtype):
    kinds = FUNCTIONS[function][0]
    columns = np.array(list(itertools.product(EDGES, repeat=len(kinds))), dtype).T.copy()
    values = {n: c > 0 if k == MASK else c for n, c, k in zip("abc", columns, kinds, strict=False)}
    return f"{function}({', '.join(values)})", values


@pytest.mark.parametrize("function", emitter.FORMS)
def test_each_function_agrees_with_numpy(function, forced):
    text, values = call_of(function, np.float32)
    if function in ("sin", "cos"):
        values = {"a": values["a"][~np.isinf(values["a"])]}
    special = {"erf": scipy.special.erf, "erfc": scipy.special.erfc, "sigmoid": scipy.special.expit}
    with np.errstate(all="ignore"):
        expected = (special.get(function) or getattr(np, function))(*values.values())
    if function.startswith("logical"):  # a loop needs a real operand
        text, values["yes"] = f"{text} & (yes > 0)", np.ones(1, np.float32)
    found = run(text, expected.shape, **values)
    assert found.dtype == expected.dtype
    assert_allclose(found, expected, rtol=1e-6)


def test_every_function_vectorises_without_widening(forced, tmp_path, monkeypatch):
    from llvmlite import binding

    features = binding.get_host_cpu_features()
    if not features.get("avx2"):
        pytest.skip("the patterns are those of x86")
    monkeypatch.setenv("OPGRAD_CACHE_DIR", str(tmp_path))  # cached code has no listing

    def listing(functions):
        operands = {REAL: iter(itertools.cycle("ab")), MASK: itertools.cycle(["a < b", "a < 1"])}
        calls = [f"{f}({', '.join(next(operands[k]) for k in FUNCTIONS[f][0])})" for f in functions]
        terms = [
            call if FUNCTIONS[f][1] == REAL else f"where({call}, a, b)"
            for f, call in zip(functions, calls, strict=True)
        ]
        program = Program({"a": REAL, "b": REAL}, ("y",), f"y = {' * '.join(terms)}")
        code = program.specialise({"a": ..., "b": ...}, ["y"]).code
        loop = emitter.loop_for.__wrapped__(code, (True,) * len(code.inputs), np.dtype("f4"))
        loop(0, 0, np.ones(16, np.int64), np.ones(code.constants, "f4"))
        return loop.native.inspect_asm(loop.native.signatures[0])

    wide_multiply = rf"vmulps.*{'z' if features.get('avx512f') else 'y'}mm"
    narrow = listing([name for name in emitter.FORMS if name not in (*scalar.PERIODIC, "power")])
    assert re.search(wide_multiply, narrow)
    assert not re.search(r"cvt[sp]s2[sp]d", narrow)
    assert re.search(wide_multiply, listing(scalar.PERIODIC))
    assert re.search(wide_multiply, listing(["power"]))


def layouts(rng):
    def array(*shape):
        return rng.normal(size=shape).astype(np.float32)

    cube = array(5, 6, 40)
    return {
        "dense": (cube, array(5, 6, 40)),
        "scalar": (cube, array()),
        "row": (cube, array(40)),
        "column": (cube, array(6, 1)),
        "outer": (array(7, 1), array(1, 33)),
        "short rows": (array(50, 3), array(3)),
        "one transposed": (array(70, 45), array(45, 70).T),
        "both transposed": (array(45, 70).T, array(45, 70).T),
        "permuted": (cube.transpose(2, 0, 1), array(5, 1)),
        "sliced": (cube[1:, ::2, 3:30], cube[:4, :3, :27]),
        "stepped": (cube[..., ::2], cube[..., 1::2]),
        "reversed": (cube[::-1], cube[..., ::-1]),
        "expanded": (np.broadcast_to(array(), (9, 20)), np.broadcast_to(array(20), (9, 20))),
        "all expanded": (np.broadcast_to(array(), (9, 20)), array(1)),
        "unit axes": (array(1, 30, 1, 20).swapaxes(1, 3), array(30)),
        "one element": (array(1, 1), array()),
    }


def test_layouts(rng, forced):
    for name, (a, b) in layouts(rng).items():
        expected = a * a - b
        assert_array_equal(run("a * a - b", expected.shape, a=a, b=b), expected, name, strict=True)


def test_the_result_of_transposed_operands_is_transposed(rng, forced):
    a = rng.normal(size=(20, 30)).T
    assert run("a + a", a.shape, a=a).strides == a.strides


def test_what_a_loop_cannot_do_is_left_to_numpy(forced):
    a = np.ones(4, np.float32)
    assert run("a * k", (4,), a=a, k=2) is not None
    assert run("a * k", (4,), a=a, k=2j) is None
    assert run("a * (1 / k)", (4,), a=a, k=0) is None
    assert run("cbrt(a)", (4,), a=a) is None
    assert run("a + b", (4,), a=a, b=np.ones(4)) is None
    assert run("a + a", (4,), a=np.ones(4, np.float16)) is None


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_angles_too_large_for_the_vectorised_functions(name, forced):
    a = np.array([0.5, 1e9, -1e30], np.float32)
    assert_allclose(run(f"{name}(a)", a.shape, a=a), getattr(np, name)(a.astype(float)), rtol=1e-6)


def test_the_sign_of_a_zero_argument_is_not_remembered(forced):
    program = Program({"a": REAL, "k": "number"}, ("y",), "y = a / k")
    for zero, expected in ((0.0, np.inf), (-0.0, -np.inf)):
        [found] = pointwise.run("test", program, {"a": np.ones(2), "k": zero}, ["y"], (2,))
        assert_array_equal(found, expected)


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 4, 0.5, -0.5, -1, -2])
def test_simple_powers(exponent, forced):
    a = np.array([0.0, -0.0, 0.3, 2, -3, np.inf, -np.inf, np.nan])
    with np.errstate(all="ignore"):
        found = run("a ** k + b", a.shape, a=a, b=np.ones(1), k=exponent)
        assert_allclose(found, a**exponent + 1, rtol=1e-15)


@pytest.mark.parametrize("dtype", [opgrad.float32, opgrad.float64])
def test_operators_forward_and_backward(dtype, forced):
    functional = opgrad.nn.functional
    x, y = (opgrad.randn(*s, dtype=dtype, requires_grad=True) for s in ((7, 33), (33,)))

    def step():
        z = opgrad.where(x > y, functional.elu(x, 0.5), functional.gelu(x) * y).clamp(min=-0.2) - y
        return [each.detach().numpy() for each in (z, *opgrad.autograd.grad(z.sum(), (x, y)))]

    fused = step()
    with fast.disabled():
        plain = step()
    for found, expected in zip(fused, plain, strict=True):
        assert_allclose(found, expected, atol=50 * np.finfo(found.dtype).eps, strict=True)
    ran = {name.rpartition(".")[2] for name in opgrad.compiled_kernels()}
    assert {"elu", "elu backward", "gelu", "gelu backward", "where", "mul backward"} <= ran


def test_a_write_to_a_saved_result_in_recycled_memory_is_noticed(forced):
    x = opgrad.zeros(1 << 16, requires_grad=True)
    x.exp().detach().add_(1)  # this write must not count against the block's next use
    y = x.exp()
    y.sum().backward(retain_graph=True)
    y.detach()[5:].add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()
