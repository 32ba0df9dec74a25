"""Fused loops against the NumPy code that they stand for."""

import functools
import itertools
import re

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import opgrad
from opgrad_codegen.specialise.terms import FUNCTIONS
from opgrad_loops.backends.llvm import rows
from opgrad_loops.form.elements import ElementBuilder
from opgrad_loops.form.program import FLOAT, SINGLE, ZERO, Program, Region, Value
from opgrad_loops.runner import interpreted
from opgrad_runtime.arrays import fast, pointwise
from opgrad_runtime.base.scalar_functions import MASK, NUMBER, REAL, ScalarFunction
from opgrad_runtime.operators.operator import OPERATORS

from ...ops.twins import value_and_gradients

EDGES = [0.0, -0.0, 0.5, 1.0, -1.0, 2.5, -3.0, 40.0, np.inf, -np.inf, np.nan]
VECTORISED = [name for name in FUNCTIONS if name != "cbrt"]


def function_of(text, kinds):
    """`text` calls the compiler's functions by name."""

    def write(apply, *args):
        scope = {name: functools.partial(apply, name) for name in (*FUNCTIONS, "to_float")}
        return eval(text, scope | dict(zip(kinds, args, strict=True)))

    return ScalarFunction(kinds, write)


def run(text, shape, **values):
    kinds = {
        name: NUMBER if not isinstance(v, np.ndarray) else MASK if v.dtype == bool else REAL
        for name, v in values.items()
    }
    function = function_of(text, kinds)
    found = pointwise.run("test", function, values, function.results, shape)
    return found and found[0]


def call_of(function, dtype):
    kinds = FUNCTIONS[function][0]
    columns = np.array(list(itertools.product(EDGES, repeat=len(kinds))), dtype).T.copy()
    values = {n: c > 0 if k == MASK else c for n, c, k in zip("abc", columns, kinds, strict=False)}
    return f"{function}({', '.join(values)})", values


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("function", VECTORISED)
def test_each_function_agrees_with_numpy(function, dtype, forced):
    text, values = call_of(function, dtype)
    if function in ("sin", "cos"):
        values = {"a": values["a"][~np.isinf(values["a"])]}
    special = {"erf": scipy.special.erf, "erfc": scipy.special.erfc, "sigmoid": scipy.special.expit}
    with np.errstate(all="ignore"):
        expected = (special.get(function) or getattr(np, function))(*values.values())
    found = run(text, expected.shape, **values, real=np.ones(1, dtype))  # it sets the loop's dtype
    assert found.dtype == expected.dtype
    assert_allclose(found, expected, rtol=8 * np.finfo(dtype).eps)


def assembly(text, rank):
    from opgrad_loops.backends.llvm import lowering, machine

    builder, operands = ElementBuilder(SINGLE), [Value(SINGLE), Value(SINGLE)]
    result = function_of(text, {"a": REAL, "b": REAL})(builder.apply, *operands)
    element = builder.element(operands, [result])
    count = len(element.operands)
    layout = rows.Layout((True,) * count, (False,) * count, 1, rank)
    program = rows.in_rows(element, layout, any_angle=False)
    target = machine._target()
    return target.emit_assembly(machine.optimised(str(lowering.Lowering(program).module), target))


@pytest.mark.parametrize("function", VECTORISED)
def test_every_function_vectorises_without_widening(function):
    features = pytest.importorskip("llvmlite.binding").get_host_cpu_features()
    if not features.get("avx2"):
        pytest.skip("the patterns are those of x86")
    operands = {REAL: iter("aba"), MASK: iter(["less(a, b)", "less(a, 1.0)"])}
    takes, gives = FUNCTIONS[function]
    call = f"{function}({', '.join(next(operands[kind]) for kind in takes)})"
    text = f"divide({call if gives == REAL else f'where({call}, a, 2.0)'}, b)"
    listing = assembly(text, rank=len(takes) - 1)
    assert re.search(rf"vdivps.*{'z' if features.get('avx512f') else 'y'}mm", listing)
    if function not in ("sin", "cos", "tan", "power"):
        assert not re.search(r"cvt[sp]s2[sp]d", listing)


def test_products_are_rounded_before_they_are_added(rng, forced):
    a = rng.normal(size=100)
    text = "subtract(multiply(exp(a), a), multiply(exp(b), b))"
    assert not run(text, a.shape, a=a, b=a.copy()).any()


def test_a_new_number_compiles_nothing(forced):
    from opgrad_loops.backends.llvm.fused import compiled

    x = opgrad.randn(50)
    opgrad.nn.functional.softplus(x, 2.0, 3.0)
    before = compiled.cache_info().misses
    found = opgrad.nn.functional.softplus(x, 0.7, 11.0)
    assert compiled.cache_info().misses == before
    assert_allclose(found.numpy(), np.logaddexp(0, 0.7 * x.numpy()) / 0.7, rtol=1e-6)


@pytest.mark.parametrize("real", [SINGLE, FLOAT])
def test_an_operator_inlines_into_a_larger_program(real):
    x, expected = np.array([-0.3], real.value), np.zeros(1, real.value)
    opgrad.nn.functional.elu(opgrad.ones(1))  # its topic loads on first use
    [elu] = [op for op in OPERATORS.values() if op.name.endswith(".elu") and op.loop]
    scalars = ElementBuilder(real, bakes_numbers=True)
    b, input, output = scalars.builder, Value(Region(real)), Value(Region(real))
    b.store(output, ZERO, elu.loop(scalars.apply, b.load(input, ZERO), 0.5))
    interpreted(Program([input], [output], b.block))(0, 1, [x, expected], False)
    assert_array_equal(expected, 0.5 * np.expm1(x), strict=True)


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
        assert_array_equal(
            run("subtract(multiply(a, a), b)", expected.shape, a=a, b=b),
            expected,
            name,
            strict=True,
        )


def test_the_result_of_transposed_operands_is_transposed(rng, forced):
    a = rng.normal(size=(20, 30)).T
    assert run("add(a, a)", a.shape, a=a).strides == a.strides


def test_what_a_loop_cannot_do_is_left_to_numpy(forced):
    a = np.ones(4, np.float32)
    assert run("multiply(a, to_float(k))", (4,), a=a, k=2) is not None
    assert run("multiply(a, to_float(k))", (4,), a=a, k=2j) is None
    assert run("multiply(a, to_float(1 / k))", (4,), a=a, k=0) is None
    assert run("cbrt(a)", (4,), a=a) is None
    assert run("add(a, b)", (4,), a=a, b=np.ones(4)) is None
    assert run("add(a, a)", (4,), a=np.ones(4, np.float16)) is None


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_angles_too_large_for_the_vectorised_functions(name, forced):
    a = np.array([0.5, 1e9, -1e30], np.float32)
    assert_allclose(run(f"{name}(a)", a.shape, a=a), getattr(np, name)(a.astype(float)), rtol=1e-6)


def test_a_quotient_too_large_in_one_row_of_many(forced):
    a, b = np.ones((5, 40)), np.full((5, 1), 0.3)
    a[3, 7] = 1e18
    assert_array_equal(run("fmod(a, b)", a.shape, a=a, b=b), np.fmod(a, b))


def test_the_sign_of_a_zero_argument_is_not_remembered(forced):
    f = function_of("divide(a, to_float(k))", {"a": REAL, "k": NUMBER})
    for zero, expected in ((0.0, np.inf), (-0.0, -np.inf)):
        [found] = pointwise.run("test", f, {"a": np.ones(2), "k": zero}, f.results, (2,))
        assert_array_equal(found, expected)


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 4, 0.5, -0.5, -1, -2])
def test_simple_powers(exponent, forced):
    a = np.array([0.0, -0.0, 0.3, 2, -3, np.inf, -np.inf, np.nan])
    with np.errstate(all="ignore"):
        found = run("add(power(a, to_float(k)), b)", a.shape, a=a, b=np.ones(1), k=exponent)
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


@pytest.mark.parametrize(
    "shapes",
    [
        ((150, 1, 3), (150, 3)),
        ((40_000, 2), (2,)),
        ((150, 1, 4), (150, 1)),
        ((99_000, 2), (99_000, 1)),
    ],
)
def test_large_broadcasts_over_a_short_last_axis(shapes, rng):
    first, second = (rng.normal(size=shape) for shape in shapes)
    a, b = opgrad.tensor(first), opgrad.tensor(second)
    assert_array_equal((a - b).numpy(), first - second, strict=True)
    assert_array_equal((a < b).numpy(), first < second, strict=True)
    assert_array_equal(opgrad.where(a < b, b, 0.0).numpy(), np.where(first < second, second, 0))
    assert_array_equal((a.long() * b.long()).numpy(), first.astype(int) * second.astype(int))


@pytest.mark.parametrize("rows", [700, 5001, 30_000])
@pytest.mark.parametrize("width", [2, 3, 7, 9])
def test_mid_sizes_and_short_rows_agree_with_numpy(draw, rows, width, three_threads):
    arrays = draw(rows, width), draw(width), draw(rows, 1)

    def model(x, row, column):
        return opgrad.addcmul(x, (x * row).sigmoid(), column).tanh() / (2 + (x - column).cos())

    with fast.disabled():
        expected = value_and_gradients(model, *arrays)
    for _ in range(2):  # the second call reuses the plans
        for found, wanted in zip(value_and_gradients(model, *arrays), expected, strict=True):
            bound = 50 * np.finfo(wanted.dtype).eps * np.sqrt(rows * width / wanted.size)
            assert_allclose(found, wanted, 0, bound * max(abs(wanted).max(), 1), strict=True)
