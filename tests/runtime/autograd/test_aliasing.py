"""The corners of views and writes that random programs seldom reach."""

import numpy as np
import pytest

import opgrad
from opgrad.autograd import forward_ad, gradcheck, gradgradcheck
from opgrad.func import grad, jvp, vmap
from opgrad.nn import functional as F

from ...closed_forms import check


def const(data):
    return opgrad.tensor(data, dtype=opgrad.float64)


def leaf(data):
    return const(data).requires_grad_()


def fill_rows(x):
    out = opgrad.zeros(3, 2, dtype=x.dtype)
    early = out[1]
    for row in range(3):
        out[row] = x ** (row + 1)
    return out * early


def write_in_column_order(x):
    base = opgrad.ones(2, 3, dtype=x.dtype).t().clone()
    flat = base.t().view(-1)
    flat[1:3] = x
    flat[::2].mul_(x[0])
    return base * base


def write_real_part(x):
    z = opgrad.ones(2, dtype=opgrad.complex128)
    z.imag.mul_(x)
    z.real.add_(x * x)
    return (z * z).abs()


def write_overlapping(x):
    y = opgrad.cat([x, x * x])
    y[1:] = y[:-1]
    y[1:] += y[:-1]
    return y * y


def reshape_in_place(x):
    y = x * x[:, None].exp()
    row = y[0]
    y.t_()
    y[0].mul_(x)
    row.add_(x)
    return y * row


def write_unbound_rows(x):
    y = x * x[:, None].exp()
    first, second = y.unbind(0)
    first.mul_(second.clone())
    return y * first


@pytest.mark.parametrize(
    "f",
    [
        fill_rows,
        write_in_column_order,
        write_real_part,
        write_overlapping,
        reshape_in_place,
        write_unbound_rows,
    ],
)
def test_every_mode_sees_the_write(f):
    x = leaf([[0.5, -1.5], [2.0, 0.75]])
    assert vmap(f)(x).tolist() == [f(row).tolist() for row in x]
    for each in (lambda x: f(x[0]), vmap(f), vmap(grad(lambda x: f(x).sum()))):
        assert gradcheck(each, x, check_forward_ad=True, check_batched_grad=True)
        assert gradgradcheck(each, x, check_fwd_over_rev=True)


def test_a_view_follows_a_base_that_starts_to_require_grad():
    base = const([1.0, 2.0])
    view = base[1:]
    base.requires_grad_()
    view.sum().backward()
    assert base.grad.tolist() == [0, 1]


def test_a_view_made_a_leaf_leaves_its_base():
    base = const([1.0, 2.0])
    view = base[1:].requires_grad_()
    base.mul_(2)
    (view * view).sum().backward()
    assert (view.grad.tolist(), base.requires_grad) == ([8], False)


def test_writes_that_cannot_be_recorded_are_refused_and_change_nothing():
    x = leaf([1.0, 2.0])
    y = x * 1
    with opgrad.no_grad():
        unrecorded = y[:1]
    for target, words in ((x[:1], "leaf"), (unrecorded, "no_grad"), (y[:1].expand(2), "share")):
        with pytest.raises(RuntimeError, match=words):
            target.mul_(2)
    assert x.tolist() == y.tolist() == [1, 2]


def test_untouched_tangents_keep_their_history_through_a_write_under_no_grad():
    direction = leaf([1.0, 1.0])
    with forward_ad.dual_level():
        y = forward_ad.make_dual(const([1.0, 2.0]), direction) * 3
        with opgrad.no_grad():
            y[0] = 0
        tangent = forward_ad.unpack_dual(y).tangent
    tangent.sum().backward()
    assert direction.grad.tolist() == [0, 3]


def test_tangents_are_copied_on_the_way_in_and_out():
    direction = const([1.0])
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(const([1.0]), direction)
        other = dual + 1
        direction.zero_()
        forward_ad.unpack_dual(other).tangent.zero_()
        other.mul_(5)
        assert forward_ad.unpack_dual(dual).tangent.tolist() == [1]


def test_the_primal_of_a_dual_can_become_dual_only_once_the_dual_is_gone():
    primal = const([2.0])
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(primal, const([1.0]))
        factor = forward_ad.make_dual(const([3.0]), const([10.0]))
        with pytest.raises(RuntimeError, match="behind an input"):
            primal.mul_(factor)
        del dual
        assert forward_ad.unpack_dual(primal.mul_(factor)).tangent.tolist() == [20]


@pytest.mark.parametrize("transform", [grad, lambda f: lambda x: jvp(f, (x,), (x * 0 + 1,))])
def test_an_input_cannot_be_written_through_a_closure_too(transform):
    x = const(2.0)
    with pytest.raises(RuntimeError, match="closure"):
        transform(lambda y: x.mul_(y) * y)(x)
    assert x.item() == 2


def test_vmap_refuses_to_move_a_tensor_that_has_an_alias():
    def f(x):
        out = opgrad.zeros(2)
        alias = out.detach()
        out += x
        return alias

    with pytest.raises(RuntimeError, match="shares its memory"):
        vmap(f)(opgrad.ones(3, 2))


def test_vmap_writes_through_to_its_input():
    x = opgrad.ones(2, 3)
    vmap(lambda column, k: column[1:].mul_(k), in_dims=(1, 0))(x, opgrad.arange(3.0))
    assert x.tolist() == [[1, 1, 1], [0, 1, 2]]


def test_vmap_draws_as_randomness_says():
    draw = lambda x: x + opgrad.rand(())  # noqa: E731
    with pytest.raises(RuntimeError, match="randomness"):
        vmap(draw)(opgrad.zeros(5))
    for chunk_size in (None, 2):
        for randomness, distinct in (("same", 1), ("different", 5)):
            drawn = vmap(draw, randomness=randomness, chunk_size=chunk_size)(opgrad.zeros(5))
            assert len(set(drawn.tolist())) == distinct
    nested = vmap(vmap(draw, randomness="different"), randomness="same")(opgrad.zeros(2, 3))
    assert nested[0].tolist() == nested[1].tolist()
    assert len(set(nested[0].tolist())) == 3


def test_a_leaf_that_requires_grad_is_not_overwritten():
    x = leaf([-1.0, 2.0])
    with pytest.raises(RuntimeError, match="leaf"):
        F.elu(x, inplace=True)
    check(x, [-1.0, 2.0])


def test_overwriting_a_saved_output_never_gives_a_silent_wrong_gradient():
    """After a write to a value that backward needs, backward raises or is still right."""
    data = np.array([0.3, -0.8, 1.1])
    x = leaf(data)
    y = opgrad.tanh(x)
    y[1:].mul_(5.0)
    try:
        y.sum().backward()
    except RuntimeError:
        return
    check(x.grad, np.array([1.0, 5.0, 5.0]) / np.cosh(data) ** 2)


def test_in_place_writes_to_a_transposed_view_update_the_base_tangent():
    """A view and its base share one tangent through every later in-place write."""
    start = np.array([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
    factor = np.array([[2.0, -1.0], [0.5, 3.0], [-2.0, 1.5]])
    direction = np.array([[1.0, 10.0], [2.0, 20.0], [3.0, 30.0]])
    base = const(start)
    view = base.t()
    with forward_ad.dual_level():
        view.mul_(forward_ad.make_dual(const(factor), const(direction)))
        view.mul_(-3.0)
        primal, tangent = forward_ad.unpack_dual(base)
        check(primal, -3 * start * factor.T)
        check(tangent, -3 * start * direction.T)


def test_leaves_never_share_a_grad_buffer():
    """Accumulating into one leaf's .grad leaves every other leaf's .grad unchanged."""
    a, b = leaf([1.0, 2.0, 3.0, 4.0]), leaf([5.0, 6.0, 7.0, 8.0])
    ((a.view(2, 2) + b.view(2, 2)) * const([[1.0, 2.0], [3.0, 4.0]])).sum().backward()
    (a * 10).sum().backward()
    check(a.grad, [11.0, 12.0, 13.0, 14.0])
    check(b.grad, [1.0, 2.0, 3.0, 4.0])
