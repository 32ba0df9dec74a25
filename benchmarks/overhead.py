"""Time every operator eagerly and compiled, and list the compiled calls that are over 3 us slower.

    python benchmarks/overhead.py                    # all of them
    python benchmarks/overhead.py 'linalg.*' cumsum  # name patterns

A call is the operator's first sample, in float32 if possible, with and without a recorded node.
"""

from __future__ import annotations

import contextlib
import functools
import sys
import timeit
import warnings
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

import common
import numpy as np

import opgrad
from opgrad._trees import extract_tensors
from opgrad.testing._drawing import Drawer
from opgrad.testing._records import Catalogue, is_public

ALLOWED = 3.0  # microseconds
CALLS, ROUNDS, MORE_ROUNDS = 513, 1, 6  # the calls span one period of a function's guards


def calls(patterns: Sequence[str]) -> Iterator[tuple[str, Callable[..., Any], list[Any]]]:
    for name, (record, *_) in Catalogue().records.items():
        is_chosen = not patterns or any(fnmatchcase(name, each) for each in patterns)
        is_pure = not (record.writes or record.declaration.effects)
        if not (is_chosen and is_pure and is_public(record.declaration) and record.samples):
            continue
        for dtype in (opgrad.float32, opgrad.int64, opgrad.complex64):
            drawer = Drawer(dtype, np.random.default_rng(0), "cpu")
            tensors, fill = extract_tensors(drawer.arguments(record, record.samples[0].text))
            args, kwargs = fill(tensors)
            function = functools.partial(record.function, **kwargs)
            with contextlib.suppress(RuntimeError, TypeError):  # it refuses this dtype
                function(*args)
                break
        yield name, function, args
        leaves = [x.detach().requires_grad_(x.is_floating_point()) for x in tensors]
        if any(each.requires_grad for each in leaves):
            args, kwargs = fill(leaves)
            yield f"{name}, recorded", functools.partial(record.function, **kwargs), args


def microseconds(function: Callable[..., Any], args: Sequence[Any]) -> list[float]:
    """The best times of a call, eager and compiled. One that looks slow gets more rounds."""
    runs = [functools.partial(each, *args) for each in (function, opgrad.compile(function))]
    best = [float("inf")] * 2
    for count in range(MORE_ROUNDS):
        times = [timeit.timeit(run, number=CALLS) / CALLS * 1e6 for run in runs]
        best = [*map(min, best, times)]
        if count >= ROUNDS and best[1] <= best[0] + ALLOWED:
            break
    return best


def main() -> None:
    parser = common.parser_for(__doc__, "patterns of operators' names")
    parser.add_argument("--all", action="store_true", help="print every timing")
    options, results, slow = parser.parse_args(), {}, 0
    warnings.simplefilter("ignore")  # a call that falls back to eager mode counts too
    print(f"{'':52}{'eager':>9} {'compiled':>11}")
    for name, function, args in calls(options.names):
        try:
            function(*args)
        except (RuntimeError, TypeError) as error:  # as where an argument takes no gradient
            print(f"{name:52}left out: {error}"[:120])
            continue
        eager, compiled = microseconds(function, args)
        results[name] = {"eager": eager, "compiled": compiled}
        slow += (is_slow := compiled > eager + ALLOWED)
        if is_slow or options.all or options.names:
            print(f"{name:52}{eager:6.1f} us {compiled:8.1f} us")
    common.save(options.json, results)
    print(f"{len(results)} calls: {slow} over {ALLOWED:g} us slower")
    sys.exit(slow > 0)


if __name__ == "__main__":
    main()
