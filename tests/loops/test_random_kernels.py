"""Random kernels, right and broken. OPGRAD_TEST_KERNELS sets how many."""

import ast
import contextlib
import os
import random
import re
import warnings

import numpy as np
import pytest
from loop_harness import BACKENDS, Compiled
from random_kernels import random_kernel

from opgrad_loops.parse.errors import KernelError, Unreachable

COUNT = int(os.environ.get("OPGRAD_TEST_KERNELS", 12))
WORDS = """
    x a n s u b small None True 'text' 1e400 -1 0 () [] ... np np.zeros np.eye len range zip min
    x.T x[None] a[0] (s,t) [1,2] lambda:0 *u 2**62 int(s) not and or is in + - * @ // % ** << ~
    < == , : . [ ] ( ) = += break continue return pass raise yield del soften mix f .shape .sum()
""".split()  # noqa: SIM905


def arguments(rng):
    n = int(rng.integers(3, 6))
    return rng.normal(size=n), rng.normal(size=n), rng.normal(size=(n, n)), n


@pytest.mark.parametrize("number", range(COUNT))
def test_a_random_kernel_is_right_in_every_mode(number, seed):
    rng = np.random.default_rng([seed, number])
    kernel = Compiled(random_kernel(f"{seed} {number}"), *arguments(rng), fixed=number % 4 == 0)
    print(kernel.text)
    kernel.check(rng, order=1 + (number % 3 == 0), backends=BACKENDS[::-1])


def mutated(text, rng):
    """The text with a few tokens replaced, such that it still parses."""
    # A broken `while` might never end. Its `break` must stay in a loop, or nothing would parse.
    text = re.sub(r"while (.*):", r"for _ in range(\1):", text)
    while True:
        tokens = re.findall(r"\w+|\s+|.", text)
        for _ in range(rng.randint(1, 2)):
            tokens[rng.randrange(len(tokens))] = rng.choice(WORDS)
        with contextlib.suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
            found = "".join(tokens)
            compile(found, "", "exec")
            if [node.name for node in ast.parse(found).body if hasattr(node, "name")][-1:] == ["f"]:
                return found


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize("number", range(COUNT // 4))
def test_a_broken_kernel_is_refused_with_its_line_or_means_what_python_does(number, seed):
    rng, args = random.Random(f"{seed} {number}"), arguments(np.random.default_rng(seed))
    for attempt in range(25):
        text = mutated(random_kernel(rng.random()), rng)
        if re.search(r"range\([^)]*2\*\*62", text):
            continue
        try:
            kernel = Compiled(text, *args)
            found = kernel.value(BACKENDS[-(attempt % 5 == 0)])
        except (
            KernelError,
            IndexError,
            ValueError,
            ArithmeticError,
            TypeError,
            NameError,
        ) as error:
            assert re.search(r"\(at kernel.py:\d+\)$", str(error)), text
            continue
        except (MemoryError, Unreachable):
            continue
        try:
            expected = kernel.expected()
        except Exception:  # such as math.sin of an array, or of infinity
            continue
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-9, err_msg=text)
