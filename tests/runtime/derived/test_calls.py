"""A derived operator is an ordinary one, whatever its arguments and whatever calls it."""

import numpy as np
import pytest
from derived_harness import leaves, load, use_plain_python
from numpy.testing import assert_allclose

import opgrad
from opgrad import func
from opgrad.autograd import gradcheck, gradgradcheck
from opgrad.testing import assert_close
from opgrad.utils.checkpoint import checkpoint

OPS = """
- op: decay(Tensor x, Tensor rate) -> Tensor
  shape: (..., n), (...) -> (..., n)
  dtype: float
  variants: [in_place, out]
  kernel: |
    for i in range(1, len(x)):
        x[i] += rate * math.sin(x[i - 1])
    return x
- op: energy(Tensor x, Tensor? weights=None, str kind="square", int[] skip=[]) -> Tensor
  shape: (n), (n) -> ()
  dtype: float
  kernel: |
    total = 0.0
    for i in range(len(x)):
        if i in skip:
            continue
        if kind == "square":
            term = x[i] ** 2
        elif kind == "cube":
            term = x[i] ** 3
        else:
            raise ValueError(f"unknown kind {kind}")
        total += term if weights is None else weights[i] * term
    return total
- op: peak(Tensor x) -> (Tensor where, Tensor height, Tensor rises)
  shape: (..., n) -> (...), (...), (..., n - 1)
  dtype: {inputs: float, where: int64, rises: bool}
  kernel: x.argmax(), x.max() ** 2, x[1:] > x[:-1]
- op: chain(Tensor[] factors, float? shift=None) -> Tensor
  dtype: float
  kernel: |
    product = factors[0]
    for factor in factors[1:]:
        product = product * factor
    return product if shift is None else product + shift
- op: positives(Tensor x) -> Tensor
  shape: dynamic
  dtype: float
  kernel: x[x > 0] ** 2
- op: lookup(Tensor table, Tensor index, Tensor keep, Scalar gain=2, bool twice=False) -> Tensor
  shape: (n), (m), (m) -> (m)
  dtype: {inputs: float, index: index, keep: bool}
  kernel: np.where(keep, table[index] ** (2 if twice else 1) * gain, 0)
- op: power_sum(Tensor x, int[1]? dim=None, bool keepdim=False) -> Tensor
  family: reduction
  dtype: float
  kernel: np.sum(x**3, axis=dim, keepdims=keepdim)
- op: centred(Tensor x, int dim=-1) -> Tensor
  family: along
  dtype: float
  kernel: (x - x.mean(dim, keepdims=True)) ** 2
- op: ramp(Tensor x, Tensor knee) -> Tensor
  family: pointwise
  dtype: promote
  kernel: x * x if x < knee else knee * (2 * x - knee)
"""


@pytest.fixture(scope="module", params=["default", "plain Python"])
def ops(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        if request.param != "default":
            use_plain_python(monkeypatch)
        yield load(tmp_path_factory.mktemp("calls"), OPS)


def decay(x, rate):
    columns = [x[..., 0] + 0 * rate]
    for column in x.unbind(-1)[1:]:
        columns.append(column + rate * columns[-1].sin())
    return opgrad.stack(columns, -1)


def assert_same_function(found, expected, *inputs):
    assert_close(found(*inputs), expected(*inputs))
    gradients = [opgrad.autograd.grad(f(*inputs).sin().sum(), inputs) for f in (found, expected)]
    assert_close(*gradients)
    primals = tuple(each.detach() for each in inputs)
    assert_close(*(func.jvp(f, primals, primals) for f in (found, expected)))


@pytest.mark.parametrize(
    "shapes", [[(4,), ()], [(2, 3, 4), (3,)], [(4,), (2, 1)], [(0, 4), ()], [(3, 1), (3,)]]
)
def test_leading_dimensions_broadcast(ops, shapes, rng):
    inputs = leaves(*(rng.normal(size=each) for each in shapes))
    before = inputs[0].detach().clone()
    assert_same_function(ops.decay, decay, *inputs)
    assert_close(inputs[0].detach(), before)


@pytest.mark.parametrize("dtype", [opgrad.float16, opgrad.float32, opgrad.float64])
def test_dtypes_and_strides(ops, dtype, rng):
    x = opgrad.tensor(rng.normal(size=(8, 3)), dtype=dtype, requires_grad=True)
    for f in (lambda x: ops.decay(x[::2].T, x[0]), lambda x: ops.energy(x[:, 1])):
        found, exact = f(x), f(x.double())
        assert_close(found, exact.to(dtype))
        assert_close(*(opgrad.autograd.grad(each.sum(), x) for each in (found, exact)))
        assert func.jvp(f, (x.detach(),), (x.detach(),))[1].dtype == dtype


def test_empty_input(ops):
    [x] = leaves([])
    assert ops.decay(x, opgrad.tensor(1.0)).shape == (0,)
    assert ops.energy(x).item() == 0
    assert opgrad.autograd.grad(ops.energy(x), x)[0].shape == (0,)
    assert func.vmap(ops.energy)(opgrad.ones(3, 0)).tolist() == [0, 0, 0]
    assert func.vmap(func.grad(ops.energy))(opgrad.ones(0, 3)).shape == (0, 3)


def test_optional_string_and_list_arguments(ops):
    x, weights = leaves([1, 2, 3], [4, 5, 6])
    assert ops.energy(x).item() == 14
    assert ops.energy(x, skip=[0, 2]).item() == 4
    assert_same_function(
        lambda x, w: ops.energy(x, w, "cube", [1]), lambda x, w: (w * x**3)[::2].sum(), x, weights
    )
    [found] = opgrad.autograd.grad(ops.energy(x.detach(), weights), weights)
    assert found.tolist() == [1, 4, 9]
    with pytest.raises(ValueError, match=r"unknown kind other \(at ops.yaml:\d+\)"):
        ops.energy(x, kind="other")


def test_integer_and_bool_results(ops):
    [x] = leaves([[1, 3, 2], [5, 4, 4.5]])
    for found in (ops.peak(x), func.vmap(ops.peak)(x)):
        assert [each.tolist() for each in found] == [[1, 0], [9, 25], [[1, 0], [0, 1]]]
        assert [each.dtype for each in found] == [opgrad.int64, opgrad.float64, opgrad.bool]
        assert opgrad.autograd.grad(found[1].sum(), x)[0].tolist() == [[0, 6, 0], [10, 0, 0]]
    assert gradcheck(lambda x: ops.peak(x).height, [x], check_forward_ad=True)


def test_a_list_of_tensors_and_no_declared_shape(ops, rng):
    inputs = leaves(*rng.normal(size=(3, 2, 2)))
    assert_same_function(lambda *xs: ops.chain(xs, 1.0), lambda a, b, c: a * b * c + 1, *inputs)
    fixed = inputs[0].detach()
    assert_same_function(lambda x: ops.chain([fixed[0], x]), lambda x: fixed[0] * x, inputs[1])
    assert_close(func.vmap(lambda x: ops.chain([x, x]))(fixed), fixed * fixed)


def test_a_shape_that_depends_on_values(ops):
    for values in ([1, -2, 3], [-1, -2, 3], [-1, -2, -3]):
        assert_same_function(ops.positives, lambda x: x[x > 0] ** 2, *leaves(values))


@pytest.mark.parametrize("dtype", [opgrad.int32, opgrad.int64])
def test_integer_and_bool_arguments(ops, dtype):
    index, keep = opgrad.tensor([2, -1, 0], dtype=dtype), opgrad.tensor([True, True, False])
    [table] = leaves([1, 2, 3])
    assert_same_function(
        lambda t: ops.lookup(t, index, keep, 0.5, True), lambda t: t[index] ** 2 * keep / 2, table
    )
    found = func.vmap(ops.lookup, (None, 0, None))(table, opgrad.stack([index, index * 0]), keep)
    assert found.tolist() == [[6, 6, 0], [2, 2, 0]]


def test_families(ops, rng):
    x, knee = leaves(rng.normal(size=(2, 3)), rng.normal(size=3))
    assert_same_function(lambda x: ops.power_sum(x, 1, True), lambda x: (x**3).sum(1, True), x)
    assert_same_function(ops.power_sum, lambda x: (x**3).sum(), x)
    assert_same_function(ops.power_sum, lambda x: x**3, *leaves(2))
    assert_same_function(lambda x: ops.centred(x, 0), lambda x: (x - x.mean(0)) ** 2, x)
    assert_same_function(ops.centred, lambda x: (x - x.mean(-1, True)) ** 2, x)
    assert_same_function(ops.centred, lambda x: 0 * x, *leaves(2))
    assert_close(func.vmap(ops.centred, 1, 1)(x), ops.centred(x, 0))
    assert_close(func.vmap(ops.power_sum)(x), ops.power_sum(x, 1))
    assert_close(func.vmap(ops.power_sum)(knee), knee**3)
    assert_same_function(ops.ramp, lambda x, k: x * x - (x - k).relu() ** 2, x, knee)
    assert_same_function(lambda x: ops.ramp(x, 0.25), lambda x: x * x - (x - 0.25).relu() ** 2, x)
    assert_close(ops.ramp(opgrad.tensor([1, 5]), 2), opgrad.tensor([1, 16]))
    assert_close(func.vmap(ops.ramp, (0, None))(opgrad.tensor([1, 5]), 2), opgrad.tensor([1, 16]))


def test_in_place_and_out(ops, rng):
    x, rate = leaves(rng.normal(size=4), 0.5)
    assert_same_function(lambda x, rate: ops.decay_(x.clone(), rate), decay, x, rate)
    out = opgrad.empty(4, dtype=x.dtype)
    assert ops.decay(x.detach(), rate.detach(), out=out) is out
    assert_close(out, decay(x, rate).detach())


def test_a_write_to_a_saved_argument_is_noticed(ops):
    x = leaves([1, 2])[0].clone()
    found = ops.decay(x, opgrad.tensor(0.5))
    x.mul_(2)
    with pytest.raises(RuntimeError, match="place"):
        found.sum().backward()


def test_one_tensor_as_two_arguments(ops):
    [x] = leaves([1, 2])
    assert_same_function(lambda x: ops.energy(x, x), lambda x: (x**3).sum(), x)
    assert gradgradcheck(lambda x: ops.energy(x, x), [x])


def test_a_gradient_is_the_callers_to_change(ops):
    [x] = leaves([1, 2])
    total = ops.energy(x)
    for _ in range(2):
        assert opgrad.autograd.grad(total, x, retain_graph=True)[0].mul_(2).tolist() == [4, 8]


def test_nested_vmap_with_shared_operands(ops, rng):
    def table(f):
        return func.vmap(func.vmap(f, (1, None)), (None, 0))

    inputs = leaves(rng.normal(size=(4, 3)), rng.normal(size=2))
    assert_same_function(table(ops.decay), table(decay), *inputs)


def test_vmap_on_threads(ops, three_threads, rng):
    def gradients(f):
        return func.vmap(func.grad(lambda x, r: f(x, r).sum(), (0, 1)), (0, None))(x, rate)

    x, rate = leaves(rng.normal(size=(3001, 20)), 0.5)
    assert_close(gradients(ops.decay), gradients(decay))


def test_meta(ops):
    x = opgrad.empty(5, 4, device="meta", requires_grad=True)
    assert ops.decay(x, x[:, 0]).shape == (5, 4)
    assert func.vmap(ops.peak)(x).rises.shape == (5, 3)
    for found in (ops.decay(x, x[:, 0]).sum(), ops.energy(x[0]), func.vmap(ops.energy)(x).sum()):
        [gradient] = opgrad.autograd.grad(found, x)
        assert (gradient.shape, gradient.device.type) == ((5, 4), "meta")


def test_compile_and_checkpoint(ops, rng):
    def f(x, rate):
        return ops.energy(ops.decay(x, rate), x) * 2

    def same(x, rate):
        return (decay(x, rate) ** 2 * x).sum() * 2

    compiled, gradient = (opgrad.compile(each, fullgraph=True) for each in (f, func.grad(f)))
    for _ in range(3):
        inputs = leaves(rng.normal(size=4), rng.normal())
        expected = opgrad.autograd.grad(same(*inputs), inputs)
        assert_close(opgrad.autograd.grad(compiled(*inputs), inputs), expected)
        assert_close(gradient(*(each.detach() for each in inputs)), expected[0])
    for reentrant in (False, True):
        inputs[0].grad = None
        checkpoint(f, *inputs, use_reentrant=reentrant).backward()
        assert_allclose(inputs[0].grad.numpy(), expected[0].numpy(), rtol=1e-12)


def test_a_zero_cotangent_wins_over_an_infinite_partial(ops):
    [x] = leaves([np.inf, 1])
    assert opgrad.autograd.grad(ops.energy(x), x, x.new_zeros(()))[0].tolist() == [0, 0]
