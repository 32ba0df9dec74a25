"""The generated short cuts, for a user's library: each gives what the general code gives."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad.autograd import grad

_names = (f"short_{number}" for number in itertools.count())


@pytest.fixture
def load(library):
    return lambda ops, derivatives="": opgrad.load_ops(
        library(ops, derivatives, package=next(_names))
    )


def leaf(values, dtype=opgrad.float32):
    return opgrad.tensor(values, dtype=dtype, requires_grad=True)


def both_passes_agree(output, inputs):
    """A first-order pass may take the quick step. One that builds a graph never does."""
    seed = opgrad.arange(1, output.numel() + 1).reshape(output.shape).to(output.dtype)
    general = grad(output, inputs, seed, create_graph=True)
    for found, expected, input in zip(grad(output, inputs, seed), general, inputs, strict=True):
        assert (found.shape, found.dtype) == (input.shape, input.dtype)
        assert_allclose(found.numpy(), expected.detach().numpy(), rtol=1e-5)


PARTIALS = [
    "0",
    "1",
    "y",
    "by",
    "-by * y",
    "x > 0",
    "y ** by",
    "by ** 0.5",
    "exp(y) * pi",
    "math.sqrt(by)",
    "where(y > 0, 0, 0)",
    "where(y > 0, 1, 0)",
    "where(y > 0, by, 2.5)",
    "0 if by > 1 else y",
    "y if by > 1 else 0",
    "x.shape[0] * y if x.ndim else y",
    "zeros_like(y)",
    "y if x.ndim else 1",
    "1 if x.shape == y.shape else 2",
    "1 if x.dtype == float32 else 2",
]


def test_odd_partials_keep_shape_dtype_and_value(load):
    ops = "".join(
        f"- op: f{at}(Tensor x, Tensor y, Scalar by) -> Tensor\n"
        "  family: pointwise\n  kernel: x * y\n"
        for at in range(len(PARTIALS))
    )
    derivatives = "".join(
        f"f{at}:\n  partials:\n    x: '{partial}'\n    y: '{partial}'\n"
        for at, partial in enumerate(PARTIALS)
    )
    mine = load(ops, derivatives)
    shapes = [((), ()), ((2, 3), (3,)), ((3,), ()), ((), (2, 1)), ((0, 3), (1, 3))]
    for at, pair, by in itertools.product(range(len(PARTIALS)), shapes, [2, np.float64(0.5)]):
        x, y = ((opgrad.rand(shape) + 0.5).requires_grad_() for shape in pair)
        both_passes_agree(getattr(mine, f"f{at}")(x, y, by), [x, y])


def test_a_plain_partial_has_a_quick_step(load):
    ops = "- {op: f(Tensor x) -> Tensor, family: pointwise, kernel: x * x}"
    mine = load(ops, "f: {partials: {x: 2 * x}}")
    assert mine.f(leaf([1.0])).grad_fn.rule.quick is not None
    assert mine.f(leaf([1.0], opgrad.float16)).grad_fn.rule.quick is None


def test_an_input_outside_promotion_gets_its_own_dtype(load):
    ops = """
    - op: f(Tensor x, Tensor y) -> Tensor
      family: pointwise
      dtype: {inputs: float, y: any}
      kernel: x + y
    """
    mine = load(ops, "f: {partials: {x: 1, y: 1}}")
    x, y = leaf([1.0, 2.0]), leaf([3.0, 4.0], opgrad.float64)
    both_passes_agree(mine.f(x, y), [x, y])


def test_a_branch_of_let_is_not_taken_for_certain(load):
    ops = """
    - op: f(Tensor x, Tensor count, bool soft_edge) -> Tensor
      family: pointwise
      dtype: {inputs: float, count: index}
      kernel: x * (x / 2 if soft_edge else count)
    """
    derivatives = """
    f:
      partials:
        let: |
          slope = count
          if soft_edge:
              slope = x
        x: slope
    """
    x = leaf([1.0, 2.0])
    both_passes_agree(load(ops, derivatives).f(x, opgrad.tensor([2, 3]), False), [x])


def test_optional_and_bool_tensors(load):
    ops = """
    - op: f(Tensor x, Tensor? y, Tensor keep) -> Tensor
      family: pointwise
      dtype: {inputs: float, keep: bool}
      kernel: keep * (x if y is None else x * y)
    """
    derivatives = "f:\n  partials:\n    x: keep if y is None else keep * y\n    y: keep * x"
    mine, keep = load(ops, derivatives), opgrad.tensor([[True], [False]])
    x, y = leaf([1.0, 2.0]), leaf(3.0)
    both_passes_agree(mine.f(x, y, keep), [x, y])
    both_passes_agree(mine.f(x, None, keep), [x])


def test_an_optional_tensor_that_is_only_tested(load):
    ops = """
    - op: f(Tensor x, Tensor? y) -> Tensor
      family: pointwise
      kernel: x if y is None else 2 * x + y
    """
    mine = load(ops, "f:\n  partials:\n    x: 1 if y is None else 2\n    y: 1")
    x, y = leaf(1.0), leaf(3.0)
    both_passes_agree(mine.f(x, y), [x, y])
    both_passes_agree(mine.f(x, None), [x])


def test_an_error_in_a_quick_step_cites_its_line(load):
    ops = "- op: f(Tensor x, float by) -> Tensor\n  family: pointwise\n  kernel: x * by"
    output = load(ops, "f:\n  partials:\n    x: x * (1 / by)").f(leaf([1.0]), 0.0)
    assert output.grad_fn.rule.quick is not None
    with pytest.raises(ZeroDivisionError, match=r"derivatives\.yaml:3"):
        output.backward()


@pytest.mark.parametrize("kernel", ["x.reshape(n)", "x[n]", "x @ n", "xp.reshape(x, n)"])
def test_an_error_in_a_one_call_kernel_cites_its_line(load, kernel):
    ops = f"- op: f(Tensor x, int n) -> Tensor\n  shape: x.shape\n  kernel: {kernel}"
    with pytest.raises((ValueError, IndexError), match=r"ops\.yaml:6"):
        load(ops, "f: non_differentiable").f(opgrad.ones(3), 5)


@pytest.mark.parametrize("kernel", ["x.conj()", "x.view()", "xp.asarray(x)", "x[key]"])
def test_a_one_call_kernel_gives_memory_of_its_own(load, kernel):
    ops = f"- op: f(Tensor x, Any key) -> Tensor\n  shape: x.shape\n  kernel: {kernel}"
    x = opgrad.ones(3)
    assert not np.shares_memory(load(ops, "f: non_differentiable").f(x, ...).numpy(), x.numpy())


def test_a_kernel_that_returns_an_item_of_its_list_is_copied(load):
    ops = "- op: f(Tensor[] xs) -> Tensor\n  shape: xs[0].shape\n  kernel: xs[1]"
    xs = [opgrad.ones(3), opgrad.ones(3)]
    assert not np.shares_memory(load(ops, "f: non_differentiable").f(xs).numpy(), xs[1].numpy())


@pytest.mark.parametrize(
    ("option", "length", "values"),
    [
        ("int k", "k", [(2, 2), (3, 3)]),
        ("int[] k", "k[0]", [([2], 2), ([3], 3)]),
        ("str[] k", "2 + (k[0] == 'b')", [(["a"], 2), (["b"], 3)]),
    ],
)
def test_a_cached_shape_follows_its_options(load, option, length, values):
    ops = f"""
    - op: f(Tensor x, {option}) -> Tensor
      shape: (n) -> ({length})
      kernel: x[:{length}]
    """
    mine = load(ops, "f: non_differentiable")
    for device, (given, expected) in itertools.product(["cpu", "meta"], values):
        assert mine.f(opgrad.ones(5, device=device), given).shape == (expected,)


@pytest.mark.parametrize(
    "name", ["operator", "cached", "clock", "holds", "asarray", "first", "sent", "pending", "all"]
)
def test_words_of_the_short_cuts_can_name_arguments(load, name):
    ops = f"- op: f(Tensor {name}, Tensor x) -> Tensor\n  family: pointwise\n"
    mine = load(
        f"{ops}  kernel: xp.multiply({name}, x)", f"f:\n  partials: {{{name}: x, x: {name}}}"
    )
    for first, x in [(leaf(2.0), leaf(3.0)), (leaf([2.0]), leaf([3.0, 4.0]))]:
        assert mine.f(first, x).tolist() == (first * x).tolist()
        both_passes_agree(mine.f(first, x), [first, x])


def test_unbind_gives_a_tuple_on_arrays_too(load):
    ops = "- op: f(Tensor x) -> Tensor\n  shape: x.shape\n  kernel: x * 1"
    mine = load(ops, "f:\n  backward:\n    x: (unbind(grad) + (grad,))[-1]")
    x = leaf([1.0, 2.0])
    both_passes_agree(mine.f(x), [x])
