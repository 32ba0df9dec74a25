"""A user's library does all that the built-in one does."""

import shutil
import weakref
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad.autograd import gradcheck, gradgradcheck
from opgrad.func import jacfwd, jacrev, jvp, vmap

OMEGA = 0.5671432904097838  # W(1)


@pytest.fixture
def leaf(rng):
    return lambda *shape: opgrad.tensor(rng.normal(size=shape), requires_grad=True)


def differentiates(function, *inputs):
    return gradcheck(function, inputs, check_forward_ad=True) and gradgradcheck(function, inputs)


def test_the_sample_library_in_every_mode(sciops, leaf):
    own = opgrad.load_ops(sciops)
    assert differentiates(lambda x, y: own.smooth_max(x, y, width=0.5), leaf(2, 1), leaf(3))
    assert differentiates(own.quadratic_form, leaf(2, 1, 3, 3), leaf(4, 3))
    shift = 9 * opgrad.eye(3)
    assert differentiates(
        lambda a, b, c: own.sylvester(a + shift, b, c), leaf(3, 3), leaf(2, 2), leaf(3, 2)
    )
    x, curvature = opgrad.tensor(1.0).double(), -(OMEGA**2) * (OMEGA + 2) / (1 + OMEGA) ** 3
    nestings = [
        outer(inner(own.lambertw)) for outer in (jacfwd, jacrev) for inner in (jacfwd, jacrev)
    ]
    assert_allclose([each(x).item() for each in nestings], curvature)


def test_declared_dtypes_shapes_and_checks_hold(sciops):
    own = opgrad.load_ops(sciops)
    assert own.lambertw(opgrad.tensor([1])).dtype == opgrad.float32
    assert own.quadratic_form(
        *(opgrad.ones(s, device="meta") for s in [(2, 1, 3, 3), (4, 3)])
    ).shape == (2, 4)
    with pytest.raises(RuntimeError, match="lambertw: complex64"):
        own.lambertw(opgrad.tensor([1j]))
    with pytest.raises(
        RuntimeError, match=r"sylvester: `c` must have shape \(m, n\), got \(3, 4\)"
    ):
        own.sylvester(opgrad.eye(3), opgrad.eye(2), opgrad.ones(3, 4))
    with pytest.raises(RuntimeError, match="smooth_max: width must be positive, got -1"):
        own.smooth_max(opgrad.ones(2), opgrad.ones(2), -1.0)


def test_several_results_optional_and_list_arguments(library, leaf):
    ops = """
    - op: polar(Tensor x, Tensor y) -> (Tensor radius, Tensor angle, Tensor right)
      family: pointwise
      dtype: {right: bool}
      kernel: xp.hypot(x, y), xp.arctan2(y, x), x > 0 * y
    - op: blend(Tensor[] xs, float[] weights, Tensor? bias=None) -> Tensor
      shape: xs[0].shape
      kernel: sum(w * x * x for w, x in zip(weights, xs)) + (0 if bias is None else bias)
    """
    derivatives = """
    polar:
      backward:
        x: (grad_radius * x - grad_angle * y / radius) / radius
        y: (grad_radius * y + grad_angle * x / radius) / radius
    blend:
      backward:
        xs: "[2 * w * x * grad for w, x in zip(weights, xs)]"
        bias: grad
    """
    own = opgrad.load_ops(library(ops, derivatives))
    assert own.polar(opgrad.tensor(3.0), 4).radius.item() == 5
    assert differentiates(lambda x, y: own.polar(x, y)[:2], leaf(2, 1), leaf(3))
    assert differentiates(lambda x, y: own.polar(x, y).angle, leaf(3), leaf(3))
    assert differentiates(lambda x, y, b: own.blend([x, y], [2, 3], b), leaf(3), leaf(3), leaf(3))
    assert differentiates(lambda x: own.blend([opgrad.ones(3), x], [2, 3]), leaf(3))
    assert vmap(lambda x: own.blend([x, x], [1, 2]))(opgrad.ones(2, 1)).tolist() == [[3], [3]]


def test_method_in_place_and_out_variants(library, leaf):
    ops = """
    - op: cubed(Tensor x) -> Tensor
      family: pointwise
      variants: [method, in_place, out]
      kernel: x ** 3
    """
    own = opgrad.load_ops(library(ops, "cubed: {partials: {x: 3 * x ** 2}}"))
    assert differentiates(lambda x: (x * 1).cubed_().cubed(), leaf(3))
    assert own.cubed(opgrad.full((1,), 2.0), out=opgrad.empty(0)).tolist() == [8]


def test_one_library_uses_another_and_may_shadow_a_built_in_name(sciops, library, command):
    opgrad.load_ops(sciops)
    ops = """
    - {op: exp(Tensor x) -> Tensor, composite: 2 * sciops.lambertw(x)}
    - {op: twice(Tensor x) -> Tensor, composite: exp(x) + x.exp()}
    """
    own, x = opgrad.load_ops(library(ops, top="imports: [sciops]")), opgrad.ones(()).double()
    assert_allclose(jvp(own.twice, (x,), (x,))[1].item(), 2 * OMEGA / (1 + OMEGA) + np.e)
    assert_allclose(opgrad.exp(x).item(), np.e)
    _, output = command("gen", library(ops.replace("lambertw", "lambert"), top="imports: [sciops]"))
    assert "did you mean `sciops.lambertw`" in output


def test_methods_in_a_formula_are_not_numpys(library):
    ops = "- {op: flip2(Tensor x) -> Tensor, shape: '(m, n) -> (n, m)', kernel: x.T}"
    formula = "flip2: {backward: {x: 'grad.transpose(0, 1) * 2 * arange(2.0).var()'}}"
    x = opgrad.zeros(2, 2, requires_grad=True)
    opgrad.load_ops(library(ops, formula)).flip2(x).backward(
        opgrad.tensor([[1.0, 2.0], [3.0, 4.0]])
    )
    assert x.grad.tolist() == [[1, 3], [2, 4]]


def test_only_what_a_needed_gradient_reads_is_saved():
    x = opgrad.ones(3, requires_grad=True) + 1
    memory = weakref.ref(x._data)
    results = [x * 2, x.sum(), x.exp()]
    del x
    assert memory() is None
    assert all(each.requires_grad for each in results)


@pytest.mark.parametrize(
    ("kernel", "backward", "forward", "message"),
    [
        ("x[1:]", "grad", "x_t", r"kernel at ops.yaml:6 returned shape \(2,\)"),
        ("x * 1j", "grad", "x_t", "kernel at ops.yaml:6 returned complex64"),
        ("None", "grad", "x_t", "kernel at ops.yaml:6 returned NoneType"),
        ("x[7]", "grad", "x_t", r"f: index 7 is out of bounds.*ops.yaml:6"),
        ("x", "grad[:1]", "x_t", r"formula at derivatives.yaml:3 gave shape \(1,\)"),
        ("x", "grad.expand(2, 3)", "x_t", r"formula at derivatives.yaml:3 gave shape \(2, 3\)"),
        ("x", "grad @ ones(2)", "x_t", "derivative of f: .*derivatives.yaml:3"),
        ("x", "grad", "x_t[:1]", r"formula at derivatives.yaml:4 gave shape \(1,\)"),
        ("x", "grad", "x_t[7]", "derivative of f: .*derivatives.yaml:4"),
        ("x", "not_implemented", "x_t", "no formula with respect to `x`"),
    ],
)
def test_a_fault_at_run_time_points_at_its_line(library, kernel, backward, forward, message):
    ops = f"- op: f(Tensor x) -> Tensor\n  shape: (n) -> (n)\n  kernel: {kernel}"
    own = opgrad.load_ops(library(ops, f"f:\n  backward:\n    x: {backward}\n  forward: {forward}"))
    x = opgrad.ones(3, requires_grad=True)
    with pytest.raises((RuntimeError, IndexError), match=message):
        own.f(x).sum().backward()
        jvp(own.f, (x,), (x,))


def test_a_kernel_that_returns_its_input_gives_a_copy(library):
    own = opgrad.load_ops(
        library("- {op: f(Tensor x) -> Tensor, kernel: x.T}", "f: non_differentiable")
    )
    x = opgrad.ones(2)
    own.f(x).zero_()
    assert x.tolist() == [1, 1]


def test_any_text_stays_text(library):
    text = 'a """ \\n \\ \'\'\' {x} {{y}} {% if %} {0} {} 勾配 \u2028\x85\r\0 "'
    quoted = '"' + text.encode("unicode_escape").decode().replace('"', '\\"') + '"'
    message = quoted.replace("{x}", "{n + 1}")
    ops = f"- op: f(int n) -> Tensor\n  doc: {quoted}\n  check: {{n: {message}}}\n"
    ops += "  composite: ones(n)"
    own = opgrad.load_ops(library(ops))
    assert own.f.__doc__ == text
    with pytest.raises(RuntimeError) as raised:
        own.f(0)
    assert str(raised.value) == "f: " + text.replace("{x}", "1")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("---\n# Größe, 勾配\n\n" + text.replace("\n", "  \n") + "\n...\n").encode(),
    ],
)
def test_files_as_people_save_them(sciops, save):
    for path in sciops.glob("*.yaml"):
        path.write_bytes(save(path.read_text("utf-8")))
    slope = opgrad.func.grad(opgrad.load_ops(sciops).lambertw)(opgrad.ones(()).double())
    assert_allclose(slope.item(), OMEGA / (1 + OMEGA))


def test_the_example_library_passes_its_checks(tmp_path, command):
    folder = shutil.copytree(Path(__file__).parents[2] / "examples" / "scilib", tmp_path / "scilib")
    status, output = command("check", folder)
    assert status == 0, output
