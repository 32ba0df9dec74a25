"""Time the value and gradient of scientific objectives in float64, beside a peer.

    python benchmarks/science_race.py derived    # science/loops.py, with derived derivatives
    python benchmarks/science_race.py exported --peer torch   # those loops, inside PyTorch
    python benchmarks/science_race.py compiled   # science/problems.py, under opgrad.compile
    python benchmarks/science_race.py eager --peer torch --scale 0.3   # with Python's loops

Each runner has its own process, and one waits while another runs. A problem counts only
if its results agree with the peer's, which is jax.jit by default. "cost" is the time over
that of the value alone under Numba. Warm-up starts from an empty cache.
"""

from __future__ import annotations

import argparse
import functools
import inspect
import multiprocessing
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import common
import numpy as np
from science import loops, problems

ROUND_SECONDS = 0.15
SETTLE_SECONDS = 0.1  # idle threads of the other process spin for a while
PROBLEMS = dict(inspect.getmembers(problems, inspect.isfunction))
_SHARED = "concat cos exp eye linalg log log1p sin sqrt stack tanh where zeros".split()  # noqa: SIM905

Step = Callable[[], Any]  # gives the value and the gradients
Build = Callable[[Any], Any]  # a problem, from a library's functions


def _functions(lib: Any, **others: Any) -> Any:
    return SimpleNamespace(**{name: getattr(lib, name) for name in _SHARED}, **others)


def _tensor_functions(lib: Any, scan: Any) -> Any:
    def pad(x: Any) -> Any:
        return lib.nn.functional.pad(x, (1, 1) * x.ndim)

    lib.set_default_dtype(lib.float64)
    return _functions(lib, scan=scan, pad=pad, logsumexp=lib.logsumexp)


def _taped(lib: Any, objective: Any, weights: list[Any], data: list[Any]) -> Step:
    leaves = [lib.tensor(each, requires_grad=True) for each in weights]
    others = [lib.tensor(each) for each in data]

    def step() -> Any:
        value = objective(*leaves, *others)
        return value.detach(), lib.autograd.grad(value, leaves)

    return step


def _derived(name: str, build: Build, scratch: Path) -> Step:
    import opgrad

    return _taped(opgrad, getattr(opgrad.load_ops(scratch / "science"), name), *build(None)[1:])


def _exported(name: str, build: Build, scratch: Path) -> Step:
    import torch

    import opgrad

    function = opgrad.interop.to_torch(getattr(opgrad.load_ops(scratch / "science"), name))
    return _taped(torch, function, *build(None)[1:])


def _compiled(name: str, build: Build, scratch: Path) -> Step:
    import opgrad

    objective, weights, data = build(_tensor_functions(opgrad, opgrad.scan))
    both = opgrad.func.grad_and_value(objective, tuple(range(len(weights))))
    both, tensors = opgrad.compile(both, fullgraph=True), [*map(opgrad.tensor, weights + data)]
    return lambda: both(*tensors)[::-1]


def _looped(package: str, name: str, build: Build, scratch: Path) -> Step:
    lib = __import__(package)

    def scan(step: Any, carry: Any, xs: Any, length: int = 0) -> Any:
        outputs, rows = [], zip(*xs, strict=True) if isinstance(xs, tuple) else xs
        for x in [None] * length if xs is None else rows:
            carry, output = step(carry, x)
            outputs.append(output)
        return carry, None if output is None else lib.stack(outputs)

    return _taped(lib, *build(_tensor_functions(lib, scan)))


def _jax(name: str, build: Build, scratch: Path) -> Step:
    import jax

    jax.config.update("jax_enable_x64", True)
    pad = functools.partial(jax.numpy.pad, pad_width=1)
    xp = _functions(jax.numpy, pad=pad, scan=jax.lax.scan, logsumexp=jax.nn.logsumexp)
    objective, weights, data = build(xp)
    both = jax.jit(jax.value_and_grad(objective, tuple(range(len(weights)))))
    arrays = [jax.numpy.asarray(each) for each in weights + data]
    return lambda: jax.block_until_ready(both(*arrays))


def _numba(name: str, build: Build, scratch: Path) -> Step:
    function, (_, weights, data) = getattr(loops, name), build(None)
    return lambda: (function(*weights, *data), [])


RUNNERS: dict[str, Callable[[str, Build, Path], Step]] = {
    "derived": _derived,
    "exported": _exported,
    "compiled": _compiled,
    "eager": functools.partial(_looped, "opgrad"),
    "torch": functools.partial(_looped, "torch"),
    "jax": _jax,
    "numba": _numba,
}
_steps: dict[str, Step] = {}  # of this process's runner


def _prepare(runner: str, name: str, scale: float, scratch: Path) -> tuple[list[Any], float]:
    """The second step's results, and the seconds until then."""

    def build(xp: Any) -> Any:
        return PROBLEMS[name](xp, np.random.default_rng(0), lambda n: round(n * scale))

    start = time.perf_counter()
    step = _steps[name] = RUNNERS[runner](name, build, scratch)
    value, gradients = [step(), step()][1]
    return [np.array(each) for each in (value, *gradients)], time.perf_counter() - start


def _milliseconds(name: str) -> float:
    time.sleep(SETTLE_SECONDS)
    return 1e3 * common.median_seconds(_steps[name], ROUND_SECONDS)


def race(
    sides: dict[str, ProcessPoolExecutor], name: str, options: argparse.Namespace, scratch: Path
) -> dict[str, Any]:
    """`sides` has the runner, the peer, and Numba if the problem has loops."""
    (ours, warm_up), (theirs, peer_warm_up), *bare = (
        side.submit(_prepare, runner, name, options.scale, scratch).result()
        for runner, side in sides.items()
    )
    pairs = [*zip(ours, theirs, strict=True), *((found[0], theirs[0]) for found, _ in bare)]
    if not all(np.linalg.norm(a - b) <= 1e-7 * np.linalg.norm(b) for a, b in pairs):
        raise RuntimeError("the results differ")
    own, peer, *value = np.transpose(
        [
            [side.submit(_milliseconds, name).result() for side in sides.values()]
            for _ in range(options.rounds)
        ]
    )
    figures = {"ms": own, "peer_ms": peer, "ratio": peer / own}
    if value:
        figures["cost"] = own / value[0]
    medians = {key: float(np.median(each)) for key, each in figures.items()}
    return {**medians, "warm_up_s": warm_up, "peer_warm_up_s": peer_warm_up}


def main() -> int:
    parser = common.parser_for(__doc__, "")
    parser.add_argument("runner", choices=["derived", "exported", "compiled", "eager"])
    parser.add_argument("names", nargs="*", help=", ".join(PROBLEMS))
    parser.add_argument("--peer", choices=["jax", "torch"], default="jax")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    needs_loops = options.runner in ("derived", "exported")
    known = [name for name in PROBLEMS if not needs_loops or hasattr(loops, name)]
    common.refuse_unknown(parser, options.names, known)
    results: dict[str, Any] = {}
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        shutil.copytree(Path(__file__).with_name("science"), scratch / "science")
        os.environ["OPGRAD_CACHE_DIR"] = str(scratch / "cache")
        context = multiprocessing.get_context("spawn")
        pools = {
            runner: stack.enter_context(ProcessPoolExecutor(1, context))
            for runner in (options.runner, options.peer, "numba")
        }
        for name in options.names or known:
            sides = dict([*pools.items()][: 2 + hasattr(loops, name)])
            try:
                results[name] = race(sides, name, options, scratch)
                shown = "  ".join(f"{key} {value:.3g}" for key, value in results[name].items())
            except Exception as error:
                results[name] = {"error": (shown := f"{type(error).__name__}: {error}")}
            print(f"{name:22}{shown}", flush=True)
    common.save(options.json, results)
    if any("error" in each for each in results.values()):
        return 1
    ratios = [each["ratio"] for each in results.values()]
    print(f"{statistics.geometric_mean(ratios):.2f}x {options.peer}, at worst {min(ratios):.2f}x")
    return 0


if __name__ == "__main__":
    sys.exit(main())
