"""The engine's unchecked steps, and the transforms', give way whenever a check is due."""

import itertools
import operator
import pickle
import traceback
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgrad
from opgrad.autograd import grad
from opgrad.func import jvp, vmap
from opgrad.nn import functional
from opgrad.utils.checkpoint import checkpoint
from opgrad_runtime.operators.operator import OPERATORS
from opgrad_runtime.tensor.deferred import load_topics

WRITTEN = "modified by an inplace operation"
EDGES = [0.0, -0.0, 1.5, -2.0, 1e30, np.inf, -np.inf, np.nan]


def leaf(values, dtype=opgrad.float64):
    return opgrad.tensor(values, dtype=dtype, requires_grad=True)


def test_a_write_before_the_newest_nodes_is_seen():
    factor = opgrad.ones(2).double()
    product = leaf([1.0, 2.0]) * factor
    factor.add_(1)
    with pytest.raises(RuntimeError, match=WRITTEN):
        product.sin().sum().backward()


def test_a_write_by_a_hook_is_seen():
    factor = opgrad.ones(2).double()
    top = (leaf([1.0, 2.0]) * factor).sin()
    top.register_hook(lambda _: factor.add_(1) * 1)
    with pytest.raises(RuntimeError, match=WRITTEN):
        top.sum().backward()


def test_a_write_by_accumulation_is_seen():
    x, factor = leaf([1.0, 2.0]), opgrad.ones(2).double()
    product = x * factor
    late = leaf([1.0, 1.0])
    late.grad = factor
    with pytest.raises(RuntimeError, match=WRITTEN):
        (product + late).sum().backward()


def test_saved_values_are_released():
    middle = leaf([1.0, 2.0]) + 1
    array, loss = weakref.ref(middle._data), middle.sin().sum()
    del middle
    loss.backward(retain_graph=True)
    assert array() is not None
    loss.backward()
    assert array() is None
    with pytest.raises(RuntimeError, match="retain_graph=True"):
        loss.backward()


def test_a_quick_step_that_was_released_shows_no_inner_error():
    result = leaf(1.0).sin()
    result.backward()
    with pytest.raises(RuntimeError, match="retain_graph=True") as caught:
        result.backward()
    assert "TypeError" not in "".join(traceback.format_exception(caught.value))


def test_seeds_of_one_output_add_up_quietly():
    x = leaf([1.0])
    with np.errstate(all="raise"):
        opgrad.autograd.backward([x * 2] * 2, [opgrad.full_like(x, 1e308)] * 2)
    assert x.grad.item() == np.inf


def test_a_hook_belongs_to_one_node_and_may_raise():
    x = leaf([1.0, 2.0])
    hooked, other = x * 2, x * 3
    handle = hooked.register_hook(lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        grad(hooked.sum(), x, retain_graph=True)
    assert opgrad.is_grad_enabled()
    handle.remove()
    hooked.register_hook(lambda each: each.mul_(10))
    assert grad((hooked + other).sum(), x)[0].tolist() == [23, 23]


def test_interior_inputs_and_retained_gradients():
    x, unwanted = leaf([1.0, 2.0]), leaf(5.0)
    middle = x * 2
    top = middle * unwanted
    top.retain_grad()
    (top * 3 + middle).sum().backward(inputs=[middle, x, x])
    assert (middle.grad.tolist(), x.grad.tolist()) == ([16, 16], [32, 32])
    assert top.grad.tolist() == [3, 3] and unwanted.grad is None


@pytest.mark.parametrize("sparse_first", [False, True])
def test_a_sparse_gradient_meets_quick_steps(sparse_first):
    x = leaf([1.0, 2.0])
    middle = x * 2
    terms = [middle + 1, middle + 2]
    terms[sparse_first].register_hook(lambda each: each.to_sparse())
    [alone] = grad(terms[sparse_first].sum(), x, retain_graph=True)
    assert alone.is_sparse and alone.to_dense().tolist() == [2, 2]
    sum(terms).sum().backward()
    assert x.grad.tolist() == [4, 4]


def test_checkpoint_and_anomaly_mode_replace_quick_steps():
    x = leaf([0.0, 1.0])
    assert_allclose(grad(checkpoint(opgrad.sin, x).sum(), x)[0].numpy(), np.cos([0, 1]))
    with opgrad.autograd.detect_anomaly(), pytest.raises(RuntimeError, match="SqrtBackward"):
        (x.sqrt() * 0).sum().backward()


@pytest.mark.parametrize("shape", [(), (1,), (3,)])
def test_gradients_that_pass_through_share_no_memory(shape):
    x, y, seed = leaf(np.ones(shape)), leaf(np.ones(shape)), opgrad.ones(shape).double()
    output = (x + y)[None][0] + x[...]
    found = grad(output, [x, y], seed, retain_graph=True)
    output.backward(seed)
    arrays = [each.numpy() for each in (*found, x.grad, y.grad, seed)]
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations(arrays, 2))
    assert [each.max() for each in arrays] == [2, 1, 2, 1, 1]


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b, c: a @ b,
        lambda a, b, c: a + b,
        lambda a, b, c: (a + a) * c,
        lambda a, b, c: a - a,
        lambda a, b, c: opgrad.addcmul(a, a, b),
        lambda a, b, c: a * b + a @ a,
        lambda a, b, c: a * 1 + b * c[0],
        lambda a, b, c: (a + b).sin(),
        lambda a, b, c: opgrad.where(c > 0, a, b),
    ],
)
def test_large_gradients_that_leaves_keep_share_no_memory(function, rng):
    a, b, c, seed = (opgrad.tensor(each) for each in rng.normal(size=(4, 256, 256)))
    leaves = [a.requires_grad_(), b.requires_grad_()]
    before, result = seed.clone(), function(a, b, c)
    once = grad(result, leaves, seed, retain_graph=True, materialize_grads=True)
    for passes in (1, 2):
        result.backward(seed, retain_graph=True)
        grads = [(each.grad, due) for each, due in zip(leaves, once, strict=True)]
        grads = [pair for pair in grads if pair[0] is not None]
        for found, due in grads:
            assert_allclose(found.numpy(), passes * due.numpy(), atol=1e-10)
        arrays = [each.detach().numpy() for each in (a, b, c, seed, result, *dict(grads))]
        assert not any(np.may_share_memory(*pair) for pair in itertools.combinations(arrays, 2))
    assert opgrad.equal(seed, before)


def test_a_stale_view_can_be_the_output():
    x = leaf([1.0, 2.0])
    base = x * 1
    view = base[0]
    base.mul_(3)
    assert grad(view, x)[0].tolist() == [3, 0]


def test_threads_share_a_leaf():
    x = leaf([1.0, 2.0])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: (x * x + x).sum().backward(), range(200)))
    assert x.grad.tolist() == [600, 1000]


@pytest.mark.parametrize("name", ["float16", "float32", "float64", "complex64", "int8", "bool"])
def test_0d_arithmetic_is_that_of_vectors(name):
    with np.errstate(all="ignore"):
        values = opgrad.tensor(
            np.array([0, 1, 127, -128] if "o" not in name else EDGES).astype(name)
        )
    operators = [opgrad.add, opgrad.mul, opgrad.div] + [opgrad.sub] * (name != "bool")
    for function, first, second in itertools.product(operators, values, values):
        found, expected = function(first, second).numpy(), function(first[None], second).numpy()
        assert_array_equal(found, expected.reshape(()), strict=True)


@pytest.mark.parametrize("shape", [(5,), (3, 4), (1, 3), (2, 3, 4), (2, 0, 3), (64, 64), (17, 241)])
def test_small_sums_over_any_dimensions(shape, rng):
    array = rng.normal(size=shape[::-1]).T
    array.flat[:1] = np.inf
    for count, keepdim in itertools.product(range(1, len(shape) + 1), [False, True]):
        for dims in itertools.permutations(range(len(shape)), count):
            x = opgrad.from_numpy(array).requires_grad_()
            total = x.sum(dims, keepdim)
            expected = array.sum(dims, keepdims=keepdim)
            assert_allclose(total.detach().numpy(), expected, atol=1e-12, strict=True)
            seed = rng.normal(size=total.shape)
            spread = np.broadcast_to(seed if keepdim else np.expand_dims(seed, dims), shape)
            assert_array_equal(grad(total, x, opgrad.tensor(seed))[0].numpy(), spread)


@pytest.mark.parametrize("dtype", [opgrad.float16, opgrad.float64])
def test_logsumexp_at_the_edges(dtype):
    inf, nan = np.inf, np.nan
    x = leaf([[-inf, -inf], [-inf, 1], [2, 2], [inf, 1], [inf, nan], [inf, -inf]] * 20, dtype)
    result = x.logsumexp(1)
    assert_allclose(result[:6].tolist(), [-inf, 1, 2 + np.log(2), inf, nan, inf], rtol=1e-3)
    [found] = grad(result, x, opgrad.ones_like(result))
    assert found.dtype == dtype
    assert found[:3].tolist() == [[0, 0], [0, 1], [0.5, 0.5]]


def test_unpickled_float16_is_summed_in_float32():
    x = pickle.loads(pickle.dumps(opgrad.zeros(70_000, 2, dtype=opgrad.float16)))
    assert_allclose(x.logsumexp(0).tolist(), np.log(70_000), rtol=1e-3)
    assert_allclose(x.log_softmax(0)[0].tolist(), -np.log(70_000), rtol=1e-3)
    assert (x + 1).mean(0).tolist() == [1, 1]
    assert pickle.loads(pickle.dumps(x + 1)).mean(0).tolist() == [1, 1]


@pytest.mark.parametrize("ignore_index", [-100, 1, 3])
def test_cross_entropy_ignores_and_checks_targets(ignore_index, rng):
    x = opgrad.tensor(rng.normal(size=(3, 3)))
    found = functional.cross_entropy(
        x, opgrad.tensor([0, ignore_index, 2]), ignore_index=ignore_index
    )
    assert_allclose(found.item(), -x.log_softmax(1).diagonal()[::2].mean().item())
    with pytest.raises(IndexError):
        functional.cross_entropy(x, opgrad.tensor([0, -1, 2]), ignore_index=ignore_index)


def _reads_a_stale_view(x):
    base = x * 1
    view = base[:1]
    base.mul_(3)
    return view * base + base * view


def test_the_transforms_refresh_a_stale_view():
    x = opgrad.tensor([1.0, 2.0])
    value, tangent = jvp(_reads_a_stale_view, (x,), (opgrad.ones(2),))
    assert (value.tolist(), tangent.tolist()) == ([18, 36], [36, 54])
    assert vmap(_reads_a_stale_view)(x[None]).tolist() == [[18, 36]]


@pytest.mark.parametrize("shape", [(), (3,), (1, 3)])
@pytest.mark.parametrize("outer", ["grad", "jvp", "vmap"])
def test_a_tangent_of_an_outer_level_broadcasts(outer, shape):
    ones, matrix = opgrad.ones(shape), opgrad.arange(6.0).reshape(2, 3)

    def pushed(tangent):
        return jvp(lambda x: x * matrix, (ones,), (tangent,))[1].sum()

    found = {
        "grad": lambda: opgrad.func.grad(pushed)(ones).sum(),
        "jvp": lambda: jvp(pushed, (ones,), (ones,))[1],
        "vmap": lambda: vmap(pushed)(opgrad.stack([ones, ones]))[1],
    }[outer]()
    assert found.item() == 15


def test_a_tensor_that_left_vmap_is_refused():
    escaped = []
    vmap(lambda x: escaped.append(x) or x)(opgrad.ones(2, 3))
    for call in (lambda: escaped[0] * 2, lambda: opgrad.ones(3) * escaped[0]):
        with pytest.raises(RuntimeError, match="vmap"):
            call()


def test_an_overridden_kernel_is_seen_by_every_short_cut():
    x = opgrad.tensor([2.0, 3.0])
    with opgrad.library.Library("opgrad", "IMPL") as library:
        library.impl("mul", lambda first, second: first + second, "CPU")
        assert (x[0] * x[1]).item() == 5
        assert (x * x).tolist() == vmap(lambda each: each * each)(x).tolist() == [4, 6]
        assert jvp(lambda each: each * each, (x,), (x,))[0].tolist() == [4, 6]


def test_a_gradient_of_a_subclass_meets_quick_steps():
    x, seed = leaf([1.0, 2.0]), opgrad.nn.Parameter(opgrad.ones(2).double())
    middle = x * 2
    middle.register_hook(lambda _: seed)
    (middle + x * 3).backward(seed)
    assert type(x.grad) is opgrad.Tensor and x.grad.tolist() == [5, 5]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(), (2, 3)])
def test_results_of_quick_steps_give_what_leaves_give(shape, dtype, rng):
    load_topics()
    quick = [op for op in OPERATORS.values() if op.builtin and hasattr(op.derivative, "small")]
    calls = [
        (op.function, op.leading_tensors)
        for op in quick
        if op.leading_tensors == len(op.schema.arguments)
    ]
    calls += [(each, 2) for each in (operator.add, operator.sub, operator.mul, operator.truediv)]
    assert len(calls) > 30
    for function, count in calls:
        arrays = rng.uniform(0.2, 0.8, (count, *shape)).astype(dtype)
        leaves = [opgrad.tensor(each, requires_grad=True) for each in arrays]
        results = function(*leaves), function(*[each * 1 for each in leaves])
        found = [
            [result, *grad(result.sum(), leaves, materialize_grads=True)] for result in results
        ]
        for direct, inherited in zip(*found, strict=True):
            assert_array_equal(inherited.detach().numpy(), direct.detach().numpy(), strict=True)
        with opgrad.no_grad():
            assert not function(*[results[1]] * count).requires_grad


@pytest.mark.parametrize("other", [np.ones((2, 1), "float32"), np.ones(3, "float64")])
def test_results_of_quick_steps_still_broadcast_and_promote(other):
    x, y = opgrad.ones(3, requires_grad=True), opgrad.tensor(other, requires_grad=True)
    result = (x * 2) * (y * 3)
    assert_array_equal(result.detach().numpy(), 6 * np.ones(3, "float32") * other, strict=True)
    assert [each.sum().item() for each in grad(result.sum(), (x, y))] == [6 * result.numel()] * 2


@pytest.mark.parametrize("shape", [(), (3,)])
@pytest.mark.parametrize("function", [operator.add, operator.sub, operator.mul, operator.truediv])
def test_results_of_quick_steps_meet_any_partner_as_leaves_do(function, shape):
    numbers = [2, 0.1, 0, 0.0, -0.0, True, 1e300, 1j]
    arrays = [np.array(0.1), np.float32([1, 2, 3]), np.float32(4), np.ones((2, 1)), np.arange(3)]
    tracked = [leaf(3.0, opgrad.float32), leaf([1.0, 2.0, 3.0], opgrad.float32)]
    for partner, order in itertools.product(
        [*numbers, *map(opgrad.tensor, arrays), *tracked], [1, -1]
    ):
        x = leaf(np.full(shape, -1.5), opgrad.float32)
        inputs = [x, partner] if getattr(partner, "requires_grad", False) else [x]
        results = [function(*(each, partner)[::order]) for each in (x, x * 1)]
        found = [[each, *grad(each, inputs, opgrad.ones_like(each))] for each in results]
        for direct, inherited in zip(*found, strict=True):
            assert (inherited.dtype, inherited.shape) == (direct.dtype, direct.shape)
            assert inherited.detach().numpy().tobytes() == direct.detach().numpy().tobytes()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * x,
        lambda x: x**2,
        lambda x: x.maximum(x + 1),
        lambda x: x.clamp(0, 1),
        lambda x: x @ x,
        lambda x: x.max(0).values,
        lambda x: opgrad.linalg.slogdet(x).logabsdet,
    ],
)
def test_any_number_of_saved_values_is_released(function):
    x = leaf([[1.0, 2.0], [3.0, 5.0]])
    total = function(x + 0).sum()
    total.backward()
    with pytest.raises(RuntimeError, match="retain_graph=True"):
        total.backward()


def test_a_write_to_one_of_several_results_is_seen():
    values, indices = leaf([[1.0, 2.0], [3.0, 0.0]]).max(0)
    indices.zero_()
    with pytest.raises(RuntimeError, match=WRITTEN):
        values.sum().backward()
