"""A few lines of YAML, and the scalar functions and composite derivatives that they give."""

import json
import math

import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad_codegen.generate import analyse
from opgrad_runtime.arrays import fast


def declared(arguments, **fields):
    op = {"op": f"f({arguments}) -> Tensor", "family": "pointwise", "dtype": "float", **fields}
    return f"- {json.dumps(op)}"


def programs(folder, a=3.0):
    """The steps of the forward and the backward function, as nested calls, given the number `a`."""
    [plan] = analyse(folder).topics[0].operators
    return [
        each and steps(each, a)
        for each in (plan.scalar, plan.derivative and plan.derivative.scalar)
    ]


def steps(plan, a):
    def apply(name, *args):
        return f"<{args[0]:.3}>" if name == "to_float" else f"{name}({', '.join(map(str, args))})"

    scope, found = {"math": math}, []
    for function in plan.functions:
        head = f"def write({', '.join(function.parameters)}):"
        exec("\n    ".join([head, *function.lines]), scope)
        found.append(
            scope["write"](apply, *[a if p == "a" else p for p in function.parameters[1:]])
        )
    return "; ".join(found)


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (
            "xp.where(x > 0, x, a * xp.expm1(x))",
            "where(greater(x, 0.0), x, multiply(<3.0>, expm1(x)))",
        ),
        ("y = xp.exp(x)\nreturn y / (1 + xp.exp(x))", "divide(exp(x), add(1.0, exp(x)))"),
        ("x * math.sqrt(4) * math.log(a)", "multiply(multiply(x, 2.0), <1.1>)"),
        ("if a > 1:\n    return x * a\nreturn -x", "multiply(x, <3.0>)"),
        ("x * (a / 0 if a < 1 else -a)", "multiply(x, <-3.0>)"),
        ("for k in range(2):\n    x = x + k\nreturn x", "add(add(x, 0.0), 1.0)"),
        ("x + 1 if x.dtype.kind == 'f' else x // 2", "add(x, 1.0)"),
        ("(x > 0) * x", "multiply(where(greater(x, 0.0), 1.0, 0.0), x)"),
        ("(-2) ** x", "power(-2.0, x)"),
        ("scipy.special.expit(x).clip(a, None)", "maximum(sigmoid(x), <3.0>)"),
        ("scipy.special.gamma(x)", None),
        ("x if x > 0 else -x", None),
        ("x - x.mean()", None),
        ("x * 2 if x.dtype == 'float32' else x", None),
    ],
)
def test_forward_programs(library, kernel, expected):
    ops = declared("Tensor x, float a", kernel=kernel)
    assert programs(library(ops, "f: not_implemented", "imports: [scipy.special]"))[0] == expected


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("{partials: {x: 1}}", None),
        ("{partials: {x: a * result}}", "multiply(grad, multiply(<3.0>, result))"),
        ("{partials: {x: 'where(x > a, 1, 0)'}}", "where(greater(x, <3.0>), grad, 0.0)"),
        ("{partials: {let: t = x.tanh(), x: t * t}}", "multiply(grad, multiply(tanh(x), tanh(x)))"),
        (
            "{backward: {x: twice(grad) * (x > 0).to(x.dtype)}}",
            "multiply(add(grad, grad), where(greater(x, 0.0), 1.0, 0.0))",
        ),
        ("{backward: {x: grad * x.sum()}}", None),
    ],
)
def test_backward_programs(library, entry, expected):
    ops = declared("Tensor x, float a", kernel="x * a")
    assert programs(library(ops, f"twice(y): y + y\nf: {entry}"))[1] == expected


def test_a_pointwise_composite_has_both_programs(library):
    forward, backward = programs(library(declared("Tensor x, Tensor y", composite="exp(x * y)")))
    assert forward == "exp(multiply(x, y))"
    assert backward == "multiply(multiply(grad, result), y); multiply(multiply(grad, result), x)"


@pytest.mark.parametrize(
    "composite",
    [
        "x + y",
        "exp(x) * 2",  # its shape is not that of x and y broadcast
        "exp(x) * y.detach()",
        "exp(x) + y if x.ndim else y * x",
        "exp(x) * y + rand_like(x)",
        "exp(x) > y",
    ],
)
def test_what_stays_a_plain_composite(library, composite):
    assert programs(library(declared("Tensor x, Tensor y", composite=composite))) == [None, None]


@pytest.mark.parametrize("mode", [fast.disabled, fast.forced])
@pytest.mark.parametrize(
    "composite",
    [
        "(x + y + sqrt((x - y) ** 2 + a ** 2)) / 2",
        "where(x > y, x.abs() ** a, maximum(x, 2 * y)) * (y > 0)",
        "sigmoid(x * y) * x if a > 1 else tanh(x / (a - 2) + y) ** 2",
    ],
)
def test_a_chain_is_one_node_with_the_composites_derivatives(library, composite, mode):
    f = opgrad.load_ops(library(declared("Tensor x, Tensor y, float a", composite=composite))).f
    x, y = (opgrad.randn(*s, dtype=opgrad.float64, requires_grad=True) for s in ((3, 1), (4,)))
    for a in (2.0, 0.5):
        with mode():
            result = f(x, y, a)
            assert [edge.name() for edge, _ in result.grad_fn.next_functions] == [
                "AccumulateGrad"
            ] * 2
            operators = {name: getattr(opgrad, name) for name in dir(opgrad) if name in composite}
            expected = eval(composite, operators | {"x": x, "y": y, "a": a})
            assert_allclose(result.detach().numpy(), expected.detach().numpy(), rtol=1e-13)
            assert opgrad.autograd.gradcheck(f, (x, y, a), check_forward_ad=True)
            assert opgrad.autograd.gradgradcheck(f, (x, y, a))


def test_other_dtypes_run_the_composite(library):
    ops = declared("Tensor x", composite="(x * x + 1) / 2", dtype="promote", complex=True)
    f = opgrad.load_ops(library(ops)).f
    assert f(opgrad.tensor([2])).tolist() == [2.5]
    assert f(opgrad.tensor([2j])).tolist() == [-1.5]


def test_the_checks_of_operators_inside_still_run(library):
    ops = declared("Tensor x, float a", composite="nn.functional.softshrink(x, a) * 2")
    with pytest.raises(RuntimeError, match="must not be negative"):
        opgrad.load_ops(library(ops)).f(opgrad.ones(2), -1.0)


def test_a_library_that_shadows_an_operator_of_a_formula(library):
    ops = "- {op: cos(Tensor x) -> Tensor, composite: x * 0}\n"
    f = opgrad.load_ops(library(ops + declared("Tensor x", composite="2 * sin(x)"))).f
    x = opgrad.zeros(1, requires_grad=True)
    assert opgrad.autograd.grad(f(x), x)[0].item() == 2


def test_an_optional_number_passed_on_as_an_optional_tensor(library):
    ops = declared("Tensor x, float? top", composite="clamp(exp(x), x + 2, top)")
    f, x = opgrad.load_ops(library(ops)).f, opgrad.zeros(1, requires_grad=True)
    assert opgrad.autograd.grad(f(x, None), x)[0].item() == 1
    assert opgrad.autograd.grad(f(x, 1.5), x)[0].item() == 0


def test_an_argument_named_apply(library, forced):
    ops = declared("Tensor apply, float v1", kernel="xp.exp(apply) * v1 + xp.exp(apply)")
    f = opgrad.load_ops(library(ops, "f: {partials: {apply: result}}")).f
    assert f(opgrad.zeros(2), 2.0).tolist() == [3, 3]
    assert "f" in forced
