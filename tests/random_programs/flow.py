"""Drawing a program with control flow: nested regions and Python loops around drawn programs."""

import dataclasses
import itertools
import random
import re
import textwrap

import opgrad

from .checking import is_overwritten
from .drawing import draw_program, summary

# Each changes `x`, and keeps its shape. `{0}` and `{1}` are blocks that do the same.
REGIONS = [
    """
def step(x, row):
{0}
    return (x + row * w).sin(), x.sum()
x, ys = xp.scan(step, x, xp.stack([w, x, w * x]), reverse={flag})
x = x + ys[{row}].cos()
""",
    """
def step(carry, _):
    x, count = carry
{0}
    return (x / (count + 1), count + 1), None
x = xp.scan(step, (x, xp.tensor(0)), None, 5, recompute={flag})[0][0]
""",
    """
def first(x):
{0}
    return x
def second(x):
{1}
    return x * w
x = xp.cond((x * w).sum() > 0.0137, first, second, (x,))
""",
    """
def step(x, clock):
{0}
    return x, clock + 0.5 + x.sum().cos().square()
x = xp.while_loop(lambda x, clock: clock < 2.0137, step, (x, w.sum().sin()))[0]
""",
    """
for number in range(8):
{0}
    x = (x + 0.1 * number * w).sin()
""",
]


def draw_flow(seed, *, is_plain=False):
    """The source defines `f(x)`. Its innermost blocks call `g`, a program of `draw_program`.

    A plain one has neither complex nor empty tensors, which machine code leaves to the kernels.
    """
    choose = random.Random(seed)
    leaves = (draw_program(seed + 2**32 * attempt, 3) for attempt in itertools.count())
    leaf = next(each for each in leaves if _is_fit(each, is_plain))

    def block(depth):
        if not depth:
            return choose.choice(["x = (x + 0.3 * g(x)).sin()", "x = x * w.cos() + 0.1 * g(w)"])
        inner = [block(choose.randrange(depth) if n else depth - 1) for n in range(2)]
        options = {"flag": choose.random() < 0.5, "row": choose.randrange(3)}
        indented = [textwrap.indent(each, "    ") for each in inner]
        return choose.choice(REGIONS).strip().format(*indented, **options)

    body = textwrap.indent(f"w = x.cos()\n{block(choose.choice([1, 2]))}", "    ")
    source = leaf.source.replace("def f(", "def g(")
    source += f"\ndef f(x):\n{body}\n    return summary(xp, x)"
    return dataclasses.replace(leaf, source=source)


def _is_fit(program, is_plain):
    """Its gradient must exist, and a graph cannot hold a shape that depends on a mask."""
    if not program.x.size or re.search(r"\[xp.tensor\(", program.source):
        return False
    f, seen = program.function(opgrad), []
    f.__globals__["summary"] = lambda xp, *tensors: seen.extend(tensors) or summary(xp, *tensors)
    try:
        f(opgrad.tensor(program.x, requires_grad=True)).backward()
    except RuntimeError as error:
        if not is_overwritten(error):
            raise
        return False
    return not is_plain or all(each.numel() and not each.is_complex() for each in seen)
