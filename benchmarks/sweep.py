"""Time every operator at one large size against PyTorch, and list those over five times slower.

    python benchmarks/sweep.py                       # all of them
    python benchmarks/sweep.py 'F.*pool*' cumsum     # name patterns; F. is nn.functional

A call comes from large_calls.yaml, or else from the operator's family or shape pattern.
Each library runs all calls in a process of its own, one library after the other. Calls that
look slow get further rounds, in which each library keeps its best time.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import itertools
import math
import operator
import statistics
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import common
import numpy as np
import yaml
from workloads import Tensor

SLOW, SUSPECT = 5, 3  # times PyTorch's time
TIMING_SECONDS = 0.02
NOTICEABLE_MS = 0.1  # below this a call does no work on elements, and only overhead is compared


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str
    random: bool
    has_backward: bool = True


def derived_arguments(record: Any) -> str | None:
    from opgrad_runtime.base.schema import REQUIRED

    declaration, pattern = record.declaration, record.operator.pattern
    required = [each for each in declaration.schema.arguments if each.default is REQUIRED]
    along = ["dim=1"] if declaration.family in ("reduction", "along") else []
    if not (along or pattern or declaration.family == "pointwise") or not required:
        return None
    pieces = []
    for each in required:
        if along and each.name == "dim":
            continue
        if not each.is_tensor or each.is_list:
            return None
        dims = pattern.arguments[each.name] if pattern else "nn"
        shape = ", ".join(str(d) if isinstance(d, int) else "n" for d in dims if d != "...")
        low, high = declaration.domain.get(each.name, (-math.inf, math.inf))
        ends = (("low", low), ("high", high))
        bounds = "".join(f", {key}={value}" for key, value in ends if math.isfinite(value))
        is_mask = declaration.dtype.arguments.get(each.name) == "bool"
        pieces.append(f"mask({shape})" if is_mask else f"t({shape}{bounds})")
    return ", ".join(pieces + along)


def plan(patterns: Sequence[str]) -> tuple[list[Call], list[str]]:
    """The calls for the public operators that match, and the names of those that have none."""
    from opgrad.testing._records import Catalogue, is_public

    table = yaml.safe_load(Path(__file__).with_name("large_calls.yaml").read_text())
    written = [(pattern, text) for text, names in table.items() for pattern in names.split()]
    calls, lacking = [], []
    for full_name, records in Catalogue().records.items():
        name = full_name.replace("nn.functional.", "F.")
        if not is_public(records[0].declaration):
            continue
        if patterns and not any(fnmatchcase(name, pattern) for pattern in patterns):
            continue
        listed = [text for pattern, text in written if fnmatchcase(name, pattern)]
        if listed and listed[0] is None:
            continue
        text = next(filter(None, itertools.chain(listed, map(derived_arguments, records))), None)
        if text is None:
            lacking.append(name)
        else:
            draws = "random" in str(records[0].declaration.origin) or any(
                word in name for word in ("dropout", "rrelu", "gumbel", "fractional")
            )
            calls.append(Call(name, text, draws))
    return calls, lacking


@functools.lru_cache(maxsize=8)
def _uniform(shape: tuple[int, ...], position: int) -> Any:
    return np.random.default_rng(position).random(shape, "float32")


class Words:
    """The language of `samples`, for either library. Both draw the same values."""

    def __init__(self, lib: Any) -> None:
        self.lib, self.positions, self.constants = lib, itertools.count(), []

    def _draw(self, shape: tuple[int, ...]) -> Any:
        return _uniform(shape, next(self.positions))

    def t(self, *shape: int, low: float | None = None, high: float | None = None) -> Tensor:
        low = min(2 if high is None else high, 2) - 4 if low is None else low
        high = max(low, -2) + 4 if high is None else high
        return self.lib.from_numpy(low + (high - low) * self._draw(shape))

    def index(self, high: int, *shape: int) -> Tensor:
        return self.lib.from_numpy((self._draw(shape) * np.float64(high)).astype("int64"))

    def mask(self, *shape: int) -> Tensor:
        return self.lib.from_numpy(self._draw(shape) < 0.5)

    def perm(self, n: int) -> Tensor:
        return self.lib.from_numpy(self._draw((n,)).argsort())

    def invertible(self, n: int) -> Tensor:
        return self.lib.eye(n) + self.t(n, n) * (0.3 / n**0.5)

    def spd(self, n: int) -> Tensor:
        factor = self.invertible(n)
        return factor @ factor.mT

    def sparse(self, n: int) -> Tensor:
        return self.lib.sparse_coo_tensor(self.index(n, 2, n * 64), self.t(n * 64), (n, n))

    def const(self, tensor: Tensor) -> Tensor:
        self.constants.append(tensor)
        return tensor


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _tensors(item)
    elif hasattr(value, "requires_grad"):
        yield value


def _milliseconds(function: Callable[[], Any]) -> float:
    return common.median_seconds(function, TIMING_SECONDS) * 1e3


def _function(lib: Any, name: str) -> Any:
    return operator.attrgetter(name.replace("F.", "nn.functional."))(lib)


def in_pytorch(names: Sequence[str]) -> set[str]:
    torch, found = importlib.import_module("torch"), set()
    for name in names:
        with contextlib.suppress(AttributeError):
            _function(torch, name)
            found.add(name)
    return found


def _time_call(lib: Any, call: Call, scale: float, found: dict[str, Any]) -> None:
    n, m = (8 * max(2, round(size * scale**0.5 / 8)) for size in (1024, 256))
    words, functional = Words(lib), lib.nn.functional
    names = {word: getattr(words, word) for word in vars(Words) if not word.startswith("_")}
    names.update(n=n, m=m, b=max(2, round(16 * scale)), F=functional, linalg=lib.linalg)
    args, kwargs = eval(f"(lambda *args, **kwargs: (args, kwargs))({call.arguments})", names)
    function = _function(lib, call.name)
    run = functools.partial(function if callable(function) else function.__get__, *args, **kwargs)

    first = next(_tensors(run()), None)
    if first is not None and not first.is_sparse:
        found["shape"] = tuple(first.shape)
        found["size"] = float(np.abs(np.nan_to_num(first.resolve_conj().numpy())).sum(dtype=float))
    found["forward"] = _milliseconds(run)
    if not call.has_backward:
        return

    inexact = [each for each in _tensors(args) if each.is_floating_point() or each.is_complex()]
    leaves = [each for each in inexact if not any(each is other for other in words.constants)]
    for leaf in leaves:
        leaf.requires_grad_()
    outputs = [each for each in _tensors(run()) if each.requires_grad and not each.is_sparse]
    if outputs:
        # The eigenvectors' arbitrary phase has no derivative.
        outputs = outputs[:1] if call.name == "linalg.eig" else outputs
        seeds = [lib.ones_like(each) for each in outputs]

        def backward() -> Any:
            return lib.autograd.grad(outputs, leaves, seeds, retain_graph=True, allow_unused=True)

        shared = [_shares_memory(each, seeds) for each in backward()]
        found["backward"] = _milliseconds(backward)
        if any(shared):
            found["copied"] = _milliseconds(
                lambda: [each.clone() for each in itertools.compress(backward(), shared)]
            )


def _shares_memory(grad: Tensor | None, seeds: Sequence[Tensor]) -> bool:
    if grad is None or grad.is_sparse:
        return False
    return any(np.may_share_memory(grad.resolve_conj().numpy(), seed.numpy()) for seed in seeds)


def time_calls(lib_name: str, calls: Sequence[Call], scale: float) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore")
    lib, results = importlib.import_module(lib_name), []
    for count, call in enumerate(calls, 1):
        if sys.stderr.isatty():
            print(f"\r{lib_name} {count}/{len(calls)} {call.name:50}", end="\r", file=sys.stderr)
        results.append(found := {})
        try:
            _time_call(lib, call, scale, found)
        except Exception as error:
            found["error"] = f"{lib_name}: {type(error).__name__}: {error}".splitlines()[0][:160]
    return results


def compare(call: Call, ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    """Milliseconds as [opgrad, PyTorch] for each direction that both have."""
    result: dict[str, Any] = {"arguments": call.arguments}
    # PyTorch may lack a derivative, or refuse one; then only the forward call is compared.
    if "error" in ours or "forward" not in theirs:
        result["error"] = ours.get("error") or theirs["error"]
    with contextlib.suppress(KeyError):
        close = call.random or math.isclose(ours["size"], theirs["size"], rel_tol=2e-2)
        if not close or ours["shape"] != theirs["shape"]:
            return {**result, "error": "the results differ"}
    for direction in ("forward", "backward"):
        if direction in ours and direction in theirs:
            result[direction] = [ours[direction], theirs[direction]]
    if "backward" in result and "copied" in theirs:
        result["copied"] = theirs["copied"]
    return result


def measure(calls: Sequence[Call], scale: float, rounds: int) -> dict[str, Any]:
    """A shared machine's speed swings from minute to minute, hence the further rounds."""
    best: dict[str, list[dict[str, Any]]] = {call.name: [{}, {}] for call in calls}
    results = {}
    for _ in range(rounds):
        for side, lib in ((1, "torch"), (0, "opgrad")):
            for call, found in zip(
                calls, common.in_fresh_process(time_calls, lib, calls, scale), strict=True
            ):
                kept = best[call.name][side]
                times = found.keys() & kept.keys() & {"forward", "backward", "copied"}
                kept.update(found, **{key: min(found[key], kept[key]) for key in times})
            calls = [replace(c, has_backward="backward" in best[c.name][1]) for c in calls]
        results.update({call.name: compare(call, *best[call.name]) for call in calls})
        suspects = {name for name, _, own, theirs in timings(results) if own > SUSPECT * theirs}
        calls = [call for call in calls if call.name in suspects]
    return results


def timings(results: dict[str, Any]) -> list[tuple[str, str, float, float]]:
    """Name, direction and both times, from the worst for opgrad to the best."""
    rows = [
        (name, direction, *result[direction])
        for name, result in results.items()
        for direction in ("forward", "backward")
        if direction in result
    ]
    return sorted(rows, key=lambda row: row[3] / row[2])


def is_slow(own: float, theirs: float) -> bool:
    return own > SLOW * theirs and own > NOTICEABLE_MS


def copying(results: dict[str, Any], name: str, direction: str) -> float | None:
    """PyTorch's time with a copy, where its gradient is the cotangent's own memory."""
    return results[name].get("copied") if direction == "backward" else None


def main() -> None:
    parser = common.parser_for(__doc__, "patterns of operators' names")
    parser.add_argument("--all", action="store_true", help="print every timing")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    calls, lacking = plan(options.names)
    shared = common.in_fresh_process(in_pytorch, [*lacking, *(call.name for call in calls)])
    calls, lacking = [call for call in calls if call.name in shared], shared.intersection(lacking)
    if not calls and not lacking:
        parser.error(f"no swept operator matches {' '.join(options.names)}")
    results = measure(calls, options.scale, options.rounds)
    results.update({name: {"error": "no large call is written for it"} for name in lacking})
    common.save(options.json, results)
    rows = timings(results)
    print(f"{'':49}{'opgrad':>13} {'torch':>13}  slower")
    for name, direction, own, theirs in rows:
        if options.all or options.names or is_slow(own, theirs):
            line = f"{name:40}{direction:9}{own:10.3f} ms {theirs:10.3f} ms {own / theirs:7.2f}x"
            copied = copying(results, name, direction)
            print(line if copied is None else f"{line}, {own / copied:.2f}x with a copy")
    failed = {name: result["error"] for name, result in results.items() if "error" in result}
    for name, error in failed.items():
        print(f"{name:40}{error}")
    slow = sum(is_slow(*row[2:]) for row in rows)
    for direction in ("forward", "backward"):
        if speeds := [row[3] / row[2] for row in rows if row[1] == direction]:
            print(f"{direction}: {statistics.geometric_mean(speeds):.2f}x PyTorch's speed")
    print(f"{len(results)} operators, {len(rows)} timings: {slow} slow, {len(failed)} failed")


if __name__ == "__main__":
    main()
