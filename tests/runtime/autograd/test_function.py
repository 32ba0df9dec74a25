"""`autograd.Function`: each style and set of methods, under every nesting of the transforms."""

import gc
import itertools
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad.autograd import Function, forward_ad, gradcheck, gradgradcheck
from opgrad.autograd.function import once_differentiable
from opgrad.func import grad, jacfwd, jacrev, jvp, vmap


def const(data):
    return opgrad.tensor(data, dtype=opgrad.float64)


def leaf(data):
    return const(data).requires_grad_()


def check(tensor, expected):
    expected = expected.detach().numpy() if isinstance(expected, opgrad.Tensor) else expected
    assert tuple(tensor.shape) == np.shape(expected)
    assert_allclose(tensor.detach().numpy(), expected, rtol=1e-10, atol=1e-12, equal_nan=False)


def define(name="Custom", **methods):
    members = {key: staticmethod(m) if callable(m) else m for key, m in methods.items()}
    return type(name, (Function,), members).apply


def forward_mode(f):
    return lambda x: jvp(f, (x,), (opgrad.ones_like(x),))[1]


def reverse_mode(f):
    return grad(lambda x: f(x).sum())


def exp_of_product(style, with_jvp, batching):
    """`exp(x y)`, whose derivatives read both inputs and the output."""

    def compute(x, y):
        if batching == "generated":
            return (x * y).exp()
        return const(np.exp(x.numpy() * y.numpy()))

    def setup_context(ctx, inputs, output):
        if style == "attributes":
            ctx.kept = {"inputs": list(inputs), "output": output}
        else:
            ctx.save_for_backward(*inputs, output)
            ctx.save_for_forward(*inputs, output)

    def forward(ctx, x, y):
        output = compute(x, y)
        setup_context(ctx, (x, y), output)
        return output

    def kept(ctx):
        return ctx.saved_tensors or (*ctx.kept["inputs"], ctx.kept["output"])

    def backward(ctx, g):
        x, y, out = kept(ctx)
        return tuple(
            g * out * z if on else None for z, on in zip((y, x), ctx.needs_input_grad, strict=True)
        )

    def tangent(ctx, dx, dy):
        x, y, out = kept(ctx)
        return out * (dx * y + x * dy)

    def rule(info, in_dims, *args):
        pairs = zip(args, in_dims, strict=True)
        last = [
            opgrad.stack([a] * info.batch_size, -1) if d is None else a.movedim(d, -1)
            for a, d in pairs
        ]
        return apply(*last), -1

    methods = {"forward": forward, "backward": backward}
    if style == "setup_context":
        methods.update(forward=compute, setup_context=setup_context)
    methods.update({"jvp": tangent} if with_jvp else {})
    methods.update(
        {"own": {"vmap": rule}, "generated": {"generate_vmap_rule": True}}.get(batching, {})
    )
    apply = define(**methods)
    return apply


VARIANTS = list(
    itertools.product(
        ["ctx", "attributes", "setup_context"], [True, False], ["loop", "own", "generated"]
    )
)


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_every_nesting_agrees_with_the_built_in_operators(rng, variant):
    custom, scale = exp_of_product(*variant), const(0.7)
    for order in itertools.product([forward_mode, reverse_mode, vmap], repeat=3):
        found = []
        x = leaf(rng.normal(size=(2,) * order.count(vmap)))
        for operator in (custom, lambda x, y: (x * y).exp()):

            def f(x, operator=operator):
                return operator(x, x.sin()) * operator(scale, x)

            for transform in order:
                f = transform(f)
            value = f(x)
            found.append((value, opgrad.autograd.grad(value.sum(), x)[0]))
        for got, expected in zip(*found, strict=True):
            check(got, expected)


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_finite_differences_with_an_unbatched_argument(rng, variant):
    f = vmap(exp_of_product(*variant), in_dims=(1, None))
    inputs = leaf(rng.uniform(-1, 1, (1, 2))), leaf(rng.uniform(-1, 1, 1))
    assert gradcheck(f, inputs, check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(f, inputs, check_fwd_over_rev=True)


def test_several_outputs_constants_and_absent_gradients():
    seen = []

    def forward(ctx, x, materialize):
        ctx.set_materialize_grads(materialize)
        sign = x.sgn()
        ctx.mark_non_differentiable(sign)
        return x * 2, "text", x * 3, sign

    def backward(ctx, *grads):
        seen.append([None if each is None else each.tolist() for each in grads])
        return grads[2] * 3, None

    for materialize in (True, False):
        x = leaf([1.0])
        _, text, tripled, sign = define(forward=forward, backward=backward)(x, materialize)
        assert (text, sign.requires_grad, tripled.grad_fn.name()) == (
            "text",
            False,
            "CustomBackward",
        )
        tripled.backward()
        check(x.grad, [3.0])
    assert seen == [[[0.0], None, [1.0], [0.0]], [None, None, [1.0], None]]


def test_tensors_in_containers_defaults_and_keywords():
    apply = define(
        forward=lambda pair, scale=2.0: pair[0] * pair[1] * scale,
        setup_context=lambda ctx, inputs, _: vars(ctx).update(pair=inputs[0], scale=inputs[1]),
        backward=lambda ctx, g: ([g * ctx.pair[1] * ctx.scale, g * ctx.pair[0] * ctx.scale], None),
    )
    for f in (lambda x, y: apply([x, y]), lambda x, y: apply([x, y], scale=5.0)):
        assert gradcheck(f, (leaf(2.0), leaf(3.0)), check_forward_ad=True)
        assert gradgradcheck(f, (leaf(2.0), leaf(3.0)))


def exp_in_place(ctx, x):
    ctx.mark_dirty(x)
    ctx.save_for_backward(x)
    return x.exp_()


@pytest.mark.parametrize("generate", [False, True])
@pytest.mark.parametrize("key", [..., slice(1, None)])
def test_mark_dirty_updates_the_input_and_its_base(key, generate):
    apply = define(
        forward=exp_in_place,
        backward=lambda ctx, g: g * ctx.saved_tensors[0],
        jvp=lambda ctx, t: t.mul_(ctx.saved_tensors[0]),
        generate_vmap_rule=generate,
    )

    def f(x):
        base = x * 1
        part = base[key]
        assert apply(part) is part
        return base + x

    x = leaf([[0.5, -1.0], [0.25, 2.0]])
    check(vmap(f)(x)[:, 1], np.exp([-1.0, 2.0]) + np.array([-1.0, 2.0]))
    for each in (f, vmap(f), vmap(reverse_mode(f))):
        assert gradcheck(each, x, check_forward_ad=True)
        assert gradgradcheck(each, x)


def test_returning_the_input_and_writing_to_the_gradient_harm_nothing():
    reverse = define(forward=lambda ctx, x: x, backward=lambda ctx, g: g.neg_())
    x, y = leaf([1.0, 2.0]), leaf([3.0, 4.0])
    (reverse(x).mul_(2) + reverse(x) + y).sum().backward()
    check(x, [1.0, 2.0])
    check(x.grad, [-3.0, -3.0])
    check(y.grad, [1.0, 1.0])


def test_a_gradient_is_summed_only_from_the_shape_of_an_output():
    x, y = leaf(np.ones((2, 3))), leaf(np.ones(3))
    define(forward=lambda ctx, x, y: x + y, backward=lambda ctx, g: (g, g))(x, y).sum().backward()
    check(y.grad, [2.0, 2.0, 2.0])
    for wrong in (lambda g: g[:1], lambda g: g.sum(), lambda g: g.expand(2, 3), lambda g: g[None]):
        apply = define(
            forward=lambda ctx, x: x * 2,
            backward=lambda ctx, g, wrong=wrong: wrong(g),
            jvp=lambda ctx, t, wrong=wrong: wrong(t),
        )
        with pytest.raises(RuntimeError, match=r"Custom gave a gradient of shape.*\(3,\)"):
            apply(y).sum().backward()
        with forward_ad.dual_level(), pytest.raises(RuntimeError, match="tangent of shape"):
            apply(forward_ad.make_dual(y, y))


@pytest.mark.parametrize(
    ("methods", "error", "words"),
    [
        ({}, NotImplementedError, "no backward"),
        ({"backward": lambda ctx, g: g}, RuntimeError, "must return 2 values"),
        ({"backward": lambda ctx, g: (g, g)}, RuntimeError, "position 1, not None"),
        ({"backward": lambda ctx, g: (1.0, None)}, RuntimeError, "float at position 0"),
        ({"forward": lambda ctx, x, n: x.mul_(n)}, RuntimeError, "without mark_dirty"),
        ({"forward": lambda ctx, x, n: ctx.mark_dirty(x)}, RuntimeError, "be returned"),
        ({"forward": lambda ctx, x, n: ctx.save_for_backward(n)}, TypeError, "not int"),
    ],
)
def test_mistakes_name_their_cause(methods, error, words):
    with pytest.raises(error, match=words):
        define(**{"forward": lambda ctx, x, n: x * n, **methods})(leaf(1.0) * 1, 2).backward()


def save_cosine(ctx, x):
    ctx.save_for_backward(x.cos())
    return x.sin()


def keep_array(ctx, x):
    ctx.cosine = np.cos(x.numpy())
    return x.sin()


def save_input(ctx, x):
    ctx.save_for_backward(x)
    return x.sin()


FIRST_ORDER_SINES = [
    define(forward=save_cosine, backward=lambda ctx, g: g * ctx.saved_tensors[0]),
    define(forward=keep_array, backward=lambda ctx, g: g * const(ctx.cosine)),
    define(
        forward=save_input,
        backward=once_differentiable(lambda ctx, g: g * ctx.saved_tensors[0].cos()),
        jvp=lambda ctx, t: t * const(np.cos(ctx.saved_tensors[0].numpy(force=True))),
    ),
]


@pytest.mark.parametrize("sine", FIRST_ORDER_SINES)
def test_a_second_derivative_that_is_unknown_is_never_zero(sine):
    x = leaf(0.5)
    for mode in (reverse_mode, forward_mode):
        check(mode(sine)(x), np.cos(0.5))
        with pytest.raises(RuntimeError, match="cannot differentiate twice"):
            mode(reverse_mode(sine))(x)
    (slope,) = opgrad.autograd.grad(sine(x), x, create_graph=True)
    with pytest.raises(RuntimeError, match="cannot differentiate twice"):
        (slope + x).backward()
    with forward_ad.dual_level(), pytest.raises(RuntimeError, match="cannot differentiate twice"):
        sine(forward_ad.make_dual(x, const(1.0))).backward()


@pytest.mark.parametrize("sine", FIRST_ORDER_SINES[:2])
@pytest.mark.parametrize("mode", [reverse_mode, forward_mode])
def test_a_tangent_from_an_intermediate_value_is_not_differentiated(sine, mode):
    with pytest.raises(RuntimeError, match="cannot differentiate twice"):
        mode(forward_mode(sine))(const(0.5))


def test_an_intermediate_value_is_batched_and_may_be_declared_constant():
    def forward(ctx, x):
        mask = (x > 0).double()
        ctx.save_for_backward(mask)
        ctx.mark_non_differentiable(mask)
        return x * mask

    relu = define(forward=forward, backward=lambda ctx, g: g * ctx.saved_tensors[0])
    check(vmap(jacfwd(jacrev(lambda x: relu(x) ** 2)))(const([-1.0, 3.0])), [0.0, 2.0])
    check(vmap(grad(FIRST_ORDER_SINES[0]))(const([0.0, 1.0])), np.cos([0.0, 1.0]))


def test_a_context_that_differs_between_samples_is_refused():
    def forward(ctx, x):
        ctx.value = x.item()
        return x * x

    square = define(forward=forward, backward=lambda ctx, g: g * 2 * ctx.value)
    x = const([1.0, 2.0])
    check(grad(lambda x: vmap(square)(x).sum())(x), [2.0, 4.0])
    with pytest.raises(RuntimeError, match="differs between the samples"):
        vmap(grad(square))(x)


@pytest.mark.parametrize(
    "backward",
    [
        lambda ctx, g: g.detach(),
        lambda ctx, g: g / 2 + g.detach() / 2,
        lambda ctx, g: g.clamp(-1, 1),
        once_differentiable(lambda ctx, g: g),
    ],
)
def test_a_jvp_is_not_derived_from_a_backward_that_is_not_linear(backward):
    identity = define(forward=lambda ctx, x: x, backward=backward)
    for transform in (forward_mode, jacfwd):
        with pytest.raises(NotImplementedError, match="jvp"):
            transform(identity)(const([1.0, 2.0]))


def test_a_derived_jvp_of_a_complex_function():
    rotate = define(forward=lambda ctx, z: z.conj() * 2j, backward=lambda ctx, g: g.conj() * 2j)
    z = opgrad.tensor([1 + 2j, 3j], dtype=opgrad.complex128, requires_grad=True)
    assert gradcheck(rotate, z, check_forward_ad=True)


def test_a_captured_tensor_of_a_transform_is_refused():
    for transform in (forward_mode, vmap):
        with pytest.raises(RuntimeError, match="not among its arguments"):
            transform(lambda y: define(forward=lambda ctx, x: x * y)(const(1.0)))(const([1.0]))


@pytest.mark.parametrize("generate", [False, True])
def test_randomness_in_forward(generate):
    noisy = define(forward=lambda ctx, x: x + opgrad.rand(()), generate_vmap_rule=generate)
    with pytest.raises(RuntimeError, match="randomness"):
        vmap(noisy)(opgrad.zeros(4))
    assert len(set(vmap(noisy, randomness="same")(opgrad.zeros(4)).tolist())) == 1
    assert len(set(vmap(noisy, randomness="different")(opgrad.zeros(4)).tolist())) == 4


def test_saved_tensors_are_checked_and_released_without_the_cycle_collector():
    apply = exp_of_product("attributes", False, "loop")
    x = leaf([1.0]) * 1
    out = apply(x, x)
    x.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        out.backward()
    gc.disable()
    try:
        out = apply(x, x)
        memory, node = weakref.ref(out._data), weakref.ref(out.grad_fn)
        del out
        assert memory() is None
        assert node() is None
    finally:
        gc.enable()


def test_gradcheck_catches_each_wrong_formula():
    def sine(backward=lambda x: x.cos(), tangent=lambda x: x.cos()):
        return define(
            forward=save_input,
            backward=lambda ctx, g: g * backward(*ctx.saved_tensors),
            jvp=lambda ctx, t: t * tangent(*ctx.saved_tensors),
        )

    x, wrong = leaf([1.0, 2.0]), lambda x: x.cos() * 1.01
    for fast in (False, True):
        assert gradcheck(sine(), x, check_forward_ad=True, fast_mode=fast)
        assert not gradcheck(sine(backward=wrong), x, raise_exception=False, fast_mode=fast)
        with pytest.raises(opgrad.autograd.GradcheckError, match="forward mode"):
            gradcheck(sine(tangent=wrong), x, check_forward_ad=True, fast_mode=fast)
    assert not gradcheck(sine(backward=lambda x: x * np.nan), x, raise_exception=False)
    assert not gradcheck(lambda x: x.detach() * 2, x, raise_exception=False)
    assert not gradgradcheck(sine(backward=lambda x: x.cos().detach()), x, raise_exception=False)
    assert not gradgradcheck(
        sine(backward=lambda x: x.detach().cos()), x, const([1.0, 1.0]), raise_exception=False
    )
    unconjugated = define(forward=lambda ctx, z: z * 1j, backward=lambda ctx, g: g * 1j)
    assert not gradcheck(unconjugated, x.cdouble().detach().requires_grad_(), raise_exception=False)
    check(x, [1.0, 2.0])


def test_a_custom_jvp_of_the_wrong_size_is_refused():
    class Wrong(opgrad.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2

        @staticmethod
        def jvp(ctx, tangent):
            return tangent[0] * 2

    with forward_ad.dual_level(), pytest.raises(RuntimeError, match=r"size|shape"):
        Wrong.apply(forward_ad.make_dual(opgrad.ones(2, 3), opgrad.ones(2, 3)))
