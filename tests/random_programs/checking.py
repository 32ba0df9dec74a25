"""Comparing reverse mode, forward mode, vmap and finite differences on one program."""

import contextlib

import opgrad
from opgrad.autograd import forward_ad
from opgrad.func import grad, jvp, vmap

from .drawing import draw_program


def taped(f, x, **options):
    return opgrad.autograd.grad(f(x), x, materialize_grads=True, **options)[0]


def leaf(x):
    return x.clone().requires_grad_()


def pushed(f, v):
    return lambda x: jvp(f, (x,), (v,))[1]


def dual(f, x, v):
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(f(forward_ad.make_dual(x, v))).tangent
    return opgrad.zeros_like(v) if tangent is None else tangent


def pair(x):
    return opgrad.stack([x * 0.5, x], -1).movedim(-1, 0)


# Each gives the slope of `f` along `v`. Some programs take one of these, or of the next.
SLOPES = {
    "grad": lambda f, x, v: (grad(f)(x) * v).sum(),
    "dual": lambda f, x, v: dual(f, x.clone(), v).sum(),
    "vmap of grad": lambda f, x, v: (vmap(grad(f))(pair(x))[1] * v).sum(),
    "vmap of jvp": lambda f, x, v: vmap(pushed(f, v))(pair(x))[1],
    "jvp of vmap": lambda f, x, v: pushed(vmap(f), pair(v))(pair(x))[1],
    "tape of vmap": lambda f, x, v: (taped(lambda b: vmap(f)(b)[1], leaf(pair(x)))[1] * v).sum(),
}
# Each gives the second derivative along `v`.
CURVATURES = {
    "tape of tape": lambda f, x, v: (
        taped(lambda x: ((taped(f, x, create_graph=True) + 0 * x) * v).sum(), leaf(x)) * v
    ).sum(),
    "jvp of grad": lambda f, x, v: (pushed(grad(f), v)(x) * v).sum(),
    "grad of jvp": lambda f, x, v: (grad(pushed(f, v))(x) * v).sum(),
    "jvp of jvp": lambda f, x, v: pushed(pushed(f, v), v)(x),
}
NESTINGS = [*SLOPES, *CURVATURES, *[None] * 20]  # they cost as much as all the rest


def is_overwritten(error):
    """Whether backward refused a saved value that the program wrote to, as it must."""
    return isinstance(error, RuntimeError) and "modified" in str(error)


@contextlib.contextmanager
def unless_overwritten(refusals):
    try:
        yield
    except RuntimeError as error:
        if not is_overwritten(error):
            raise
        refusals.append(error)


def near(got, expected, tolerance):
    return abs(got - expected) <= tolerance * (1 + abs(expected))


def agree(what, got, expected):
    assert near(got.item(), expected, 1e-9), f"{what} gives {got.item()}, not {expected}"


def agree_with_differences(what, got, f, x, v):
    """A kink or a steep slope may spoil one step, but a wrong derivative fits none."""
    found = []
    for step in (1e-6, 1e-4, 1e-8):
        found.append((f(x + step * v).item() - f(x - step * v).item()) / (2 * step))
        if near(got, found[-1], 1e-5):
            return
    raise AssertionError(f"{what} gives {got}, but finite differences give {found}")


def check_program(seed):
    """Raises at a fault. Returns whether reverse mode ran, and did not refuse a saved value."""
    program, refusals = draw_program(seed), []
    f, x, v = program.function(opgrad), opgrad.tensor(program.x), opgrad.tensor(program.direction)
    nesting = NESTINGS[seed % len(NESTINGS)]
    try:
        value, slope = (each.item() for each in jvp(f, (x,), (v,)))
        agree_with_differences("jvp", slope, f, x, v)
        agree("vmap", vmap(f)(pair(x))[1], value)
        recorded = f(variable := leaf(x))
        agree("the plain call", recorded, value)
        with unless_overwritten(refusals):
            recorded.backward()
            agree("the tape", (variable.grad * v).sum(), slope)
        with unless_overwritten([]):
            if nesting in SLOPES:
                agree(nesting, SLOPES[nesting](f, x, v), slope)
            elif nesting in CURVATURES:
                curvature = CURVATURES[nesting](f, x, v).item()
                agree_with_differences(nesting, curvature, pushed(f, v), x, v)
    except Exception as error:
        error.add_note(f"seed {seed}, {nesting}, x of shape {program.x.shape}:\n{program.source}")
        raise
    return not refusals
