"""Functions of a 2 x 2 matrix, written for `flow`: either opgrad, or `ByHand`."""

import numpy as np

import opgrad
from opgrad import func, nn

XS = opgrad.tensor(np.sin(np.arange(12.0)).reshape(6, 2))
WEIGHT = opgrad.tensor(np.array([[0.5, -0.3], [0.2, 0.9]]))
LAYER = nn.Linear(2, 2, dtype=opgrad.float64).requires_grad_(False)
LAYER.load_state_dict({"weight": WEIGHT.T, "bias": XS[1]})


class ByHand:
    """The three functions as Python's own loops and branches. It cannot branch under `vmap`."""

    @staticmethod
    def scan(f, carry, xs, length=None, reverse=False, recompute=False):
        order, ys = slice(None, None, -1 if reverse else 1), []
        for x in ([None] * length if xs is None else list(xs))[order]:
            carry, y = f(carry, x)
            ys.append(y)
        return carry, None if ys[0] is None else opgrad.stack(ys[order])

    @staticmethod
    def while_loop(test, step, carries):
        while test(*carries):
            carries = step(*carries)
        return carries

    @staticmethod
    def cond(test, first, second, operands=()):
        return (first if test else second)(*operands)


def recurrent(flow, w):
    def step(state, x):
        h = (w @ state["h"] + x).tanh()
        return {"h": h, "count": state["count"] + 1}, h * state["count"]

    last, ys = flow.scan(step, {"h": w[0], "count": opgrad.tensor(0)}, XS, reverse=True)
    return (ys * XS).sum() + last["h"].prod()


def newton(flow, w):
    target = w.square().sum() + 1
    return flow.while_loop(
        lambda x: (x * x / target - 1).abs() > 1e-13,
        lambda x: ((x + target / x) / 2,),
        (target * 4,),
    )[0]


def branch(flow, w):
    """Each side is NaN where it is not taken."""
    return flow.cond(w[0, 0] > 0, lambda x: x.sqrt() * w[1, 1], lambda x: (-x).log(), (w[0, 0],))


def scan_in_scan(flow, w):
    def outer(h, x):
        h, ys = flow.scan(lambda c, row: ((c * row + x).sin(), c.sum()), h, w)
        return h, ys

    h, ys = flow.scan(outer, w[1], XS[:3])
    return h.sum() + ys.square().sum()


def cond_in_scan(flow, w):
    def step(h, x):
        return flow.cond(h @ x > 0, lambda: (w @ h).sin(), lambda: h * w[0] + x), h

    return flow.scan(step, w[0], XS)[1].square().sum()


def while_in_scan(flow, w):
    def step(h, x):
        [h] = flow.while_loop(lambda h: h.norm() > 0.4, lambda h: (h.sin() * 0.6,), (w @ h + x,))
        return h, None

    return flow.scan(step, w[0], XS[:3])[0].prod()


def scan_in_while(flow, w):
    def step(n, h):
        return n + 1, flow.scan(lambda c, x: ((w @ c + x).tanh(), None), h, XS[:2])[0]

    return flow.while_loop(lambda n, h: n < 2 + w[0, 0], step, (opgrad.tensor(0), w[1]))[1].prod()


def while_in_while(flow, w):
    def step(n, x):
        inner = lambda k, y: (k + 1, (y * w[0]).cos())  # noqa: E731
        return n + 1, flow.while_loop(lambda k, y: k <= n, inner, (n * 0, x))[1]

    return flow.while_loop(lambda n, x: n < 3, step, (opgrad.tensor(0), w[1]))[1].prod()


def loops_in_cond(flow, w):
    return flow.cond(w[0, 0] > 0, lambda: newton(flow, w), lambda: recurrent(flow, w))


def flags_and_counts(flow, w):
    def step(carry, x):
        is_on, count, h = carry
        h = opgrad.where(is_on, h * w[0], h + w[1] * x).sin()
        return (is_on ^ (x[0] > 0), count + is_on, h), XS[count] @ h

    (_, count, h), ys = flow.scan(step, (opgrad.tensor(True), opgrad.tensor(0), w[0]), XS)
    return ys.sum() + count * h.sum()


def swapped_and_unchanged(flow, w):
    def step(carry, x):
        a, b, same, _ = carry
        return (b, (a * same + x).sin(), same, XS[0]), a

    (a, b, same, last), ys = flow.scan(step, (w[0], w[1], w[0], w[1]), XS)
    return (a * b * same * last).sum() + ys.prod(1).sum()


def without_a_carry(flow, w):
    return flow.scan(lambda _, x: (None, (w @ x).sin()), None, XS * w[0])[1].square().sum()


def complex_carry(flow, w):
    turn = opgrad.complex(w[0], w[1]) / 3
    z, ys = flow.scan(lambda z, x: (z * turn + x, z.abs()), turn.exp(), XS[:3])
    return z.imag.sum() + ys.sum()


def local_writes(flow, w):
    def step(h, x):
        out = opgrad.zeros(2, dtype=h.dtype)
        out[0] = h @ w[0]
        out[1:] += x[:1] * h[1]
        out.narrow(0, 1, 1).tanh_()
        return out.mul_(0.5).sin(), None

    return flow.scan(step, w[1], XS)[0].prod()


def detached(flow, w):
    def step(h, x):
        return (h * w[0].detach() + h.detach() * w[1] + x).sin(), None

    return flow.scan(step, w[1], XS)[0].prod()


def unrecorded(flow, w):
    def step(h, x):
        with opgrad.no_grad():
            scale = (h * w[0]).cos()
        return (h * scale + x * w[1]).sin(), None

    return flow.scan(step, w[1], XS)[0].prod()


def through_a_module(flow, w):
    return flow.scan(lambda h, _: (LAYER(h * w[0]).tanh(), None), w[1], None, length=4)[0].prod()


def without_machine_code(flow, w):
    def step(h, x):
        return opgrad.fft.fft(h * w[0] + x).real.sin(), opgrad.linalg.matrix_exp(w * h[0] / 4)[0]

    return flow.scan(step, w[1], XS[:2])[1].prod()


def kalman(flow, w):
    eye = opgrad.eye(2, dtype=w.dtype)

    def step(belief, seen):
        mean, spread = w @ belief[0], w @ belief[1] @ w.T + eye
        gain, miss = opgrad.linalg.solve(spread + eye, spread).T, seen - mean
        size = opgrad.linalg.cholesky(spread + eye).diagonal().log().sum()
        return (mean + gain @ miss, spread - gain @ spread), size + miss @ miss

    return flow.scan(step, (XS[0], eye), XS[:3])[1].sum()


def gradient_in_the_body(flow, w):
    force = func.grad(lambda q: (w @ q).cos().sum())
    return flow.scan(lambda q, x: (q - 0.3 * force(q) + x, None), w[0], XS[:3])[0].prod()


def vmap_in_the_body(flow, w):
    return flow.scan(lambda h, x: (func.vmap(opgrad.dot, (0, None))(w, h + x).sin(), h), w[0], XS)[
        1
    ].sum()


def recomputing(flow, w):
    xs = opgrad.cat([XS, XS[:5] * w[0]])
    step = lambda h, x: ((w @ h + x).tanh(), h.prod())  # noqa: E731
    h, ys = flow.scan(step, w[1], xs, reverse=True, recompute=True)
    return h.sum() + ys @ xs[:, 0]


def wide(flow, w):
    """Its carry is too large for registers."""
    start = opgrad.linspace(0, 1, 40, dtype=w.dtype) * w[0, 0]

    def step(u, x):
        return u + 0.1 * w[1, 1] * (u.roll(1) - u).sin() + x @ w[0], u[::13]

    u, ys = flow.scan(step, start, XS)
    [u] = flow.while_loop(lambda u: u.abs().amax() > 0.3, lambda u: (u.sin() * 0.5,), (u,))
    return u.sum() + ys.square().sum()


BASIC = [recurrent, newton, branch]
OTHERS = [
    scan_in_scan,
    cond_in_scan,
    while_in_scan,
    scan_in_while,
    while_in_while,
    loops_in_cond,
    flags_and_counts,
    swapped_and_unchanged,
    without_a_carry,
    complex_carry,
    local_writes,
    detached,
    unrecorded,
    through_a_module,
    without_machine_code,
    kalman,
    gradient_in_the_body,
    vmap_in_the_body,
    recomputing,
    wide,
]
