"""Time workloads on opgrad and on PyTorch, in turns, and print how much faster opgrad is.

    python benchmarks/race.py                    # every group
    python benchmarks/race.py small cdist_p1     # groups or single workloads
    python benchmarks/race.py --scale 0.7        # other sizes

Each library has its own process and its default threads, and one waits while
the other runs. A workload counts only if both give the same results. HIPS
autograd and JAX join in on the CPU where they are installed.
"""

from __future__ import annotations

import argparse
import importlib
import importlib.util
import multiprocessing
import os
import statistics
import sys
import time
from multiprocessing.connection import Connection
from typing import Any

import common
import numpy as np
import peers
import workloads

ROUND_SECONDS = 0.15
SETTLE_SECONDS = 0.15  # idle threads of the other process spin for a while


def prepare(lib_name: str, name: str, options: argparse.Namespace) -> tuple[Any, Any]:
    """A function that does one whole step, and the first two steps' results and seconds."""
    if lib_name in peers.PEERS:
        bench, make = peers.PeerBench(lib_name, options.scale), peers.WORKLOADS[name]
    else:
        lib = importlib.import_module(lib_name)
        if lib_name == "torch":  # both must compute in float32
            lib.backends.cudnn.allow_tf32 = False
        bench, make = workloads.Bench(lib, options.scale, options.device), workloads.WORKLOADS[name]
    start = time.perf_counter()
    step = make(bench)
    results = [bench.array(tensor) for _ in range(2) for tensor in step()]
    return lambda: bench.finish(step()), (results, time.perf_counter() - start)


def serve(connection: Connection, lib_name: str, options: argparse.Namespace) -> None:
    """Answer a workload's name with its results, and None with its seconds per step."""
    importlib.import_module(options.module)
    while True:
        try:
            name = connection.recv()
        except EOFError:
            return
        try:
            if name:
                step, answer = prepare(lib_name, name, options)
            else:
                answer = common.median_seconds(step, ROUND_SECONDS)
        except Exception as error:
            answer = RuntimeError(f"{lib_name}: {type(error).__name__}: {error}")
        connection.send(answer)


class Side:
    """A library in a process of its own."""

    def __init__(self, lib_name: str, options: argparse.Namespace) -> None:
        context = multiprocessing.get_context("spawn")
        self.name, (self.connection, far) = lib_name, context.Pipe()
        context.Process(target=serve, args=(far, lib_name, options), daemon=True).start()
        far.close()

    def ask(self, request: str | None) -> Any:
        self.connection.send(request)
        answer = self.connection.recv()
        if isinstance(answer, Exception):
            raise answer
        return answer

    def milliseconds(self) -> float:
        time.sleep(SETTLE_SECONDS)
        return self.ask(None) * 1e3


def agree(ours: list[Any], theirs: list[Any], tolerance: float) -> bool:
    return len(ours) == len(theirs) and all(
        (a.shape, a.dtype) == (b.shape, b.dtype)
        and np.linalg.norm(a - b) <= tolerance * np.linalg.norm(b) + 1e-20
        for a, b in zip(ours, theirs, strict=True)
    )


def race(sides: list[Side], name: str, rounds: int) -> dict[str, Any]:
    """`sides` are opgrad, PyTorch and any peers."""
    answers = [side.ask(name) for side in sides]
    # Rounding flips near-ties in max pooling, which moves a model's gradient by up to about 0.5%.
    tolerance = 2e-2 if name in workloads.GROUPS["models"] else 2e-3
    for side, (results, _) in zip(sides, answers, strict=True):
        if side is not sides[1] and not agree(results, answers[1][0], tolerance):
            raise RuntimeError(f"the results of {side.name} differ from those of torch")
    turns = [[side.milliseconds() for side in sides] for _ in range(rounds)]
    own, theirs, *others = map(statistics.median, zip(*turns, strict=True))
    return {
        "ms": own,
        "torch_ms": theirs,
        "peers_ms": {side.name: ms for side, ms in zip(sides[2:], others, strict=True)},
        "ratio": statistics.median(turn[1] / turn[0] for turn in turns),
        "warm_up_s": answers[0][1],
    }


def describe(result: dict[str, Any]) -> str:
    if "error" in result:
        return result["error"]
    line = "{ms:10.3f} ms {torch_ms:10.3f} ms {ratio:7.2f}x   warm-up {warm_up_s:.1f} s"
    others = (f"   {peer} {ms:.3f} ms" for peer, ms in result["peers_ms"].items())
    return line.format(**result) + "".join(others)


def start_peers(group: str, options: argparse.Namespace) -> list[Side]:
    if options.no_peers or options.no_fast or options.device != "cpu":
        return []
    return [
        Side(peer, options)
        for peer, (package, runs_in) in peers.PEERS.items()
        if runs_in == group and importlib.util.find_spec(package)
    ]


def parse_options() -> argparse.Namespace:
    parser = common.parser_for(__doc__, "groups or workloads")
    parser.add_argument("--lib", default="opgrad")
    parser.add_argument("--module", default="workloads", help="a module that adds workloads")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--no-fast", action="store_true", help="run opgrad on NumPy alone")
    parser.add_argument("--no-peers", action="store_true", help="leave out autograd and JAX")
    parser.add_argument("--mean", type=float, default=0, help="exit 1 below this geometric mean")
    parser.add_argument("--worst", type=float, default=0, help="exit 1 if a workload is below this")
    options = parser.parse_args()
    importlib.import_module(options.module)
    common.refuse_unknown(parser, options.names, [*workloads.GROUPS, *workloads.WORKLOADS])
    return options


def main() -> int:
    options = parse_options()
    if options.no_fast:
        os.environ["OPGRAD_COMPILED"] = "never"
    sides = [Side(options.lib, options), Side("torch", options)]
    figures, short = [], False
    for group, members in workloads.GROUPS.items():
        chosen = [name for name in members if not options.names or {group, name} & {*options.names}]
        if not chosen:
            continue
        print(f"{group:28}{options.lib:>13} {'torch':>13}  faster")
        others, results = start_peers(group, options), {}
        for name in chosen:
            try:
                entrants = sides + others if name in peers.WORKLOADS else sides
                result = race(entrants, name, options.rounds)
            except RuntimeError as error:
                result = {"error": str(error)}
            results[name] = {"group": group, **result}
            print(f"  {name:26}{describe(result)}", flush=True)
        for side in others:
            side.connection.close()
        common.save(options.json, results)
        ratios = [result["ratio"] for result in results.values() if "ratio" in result]
        failed = len(chosen) - len(ratios)
        mean, worst = (statistics.geometric_mean(ratios), min(ratios)) if ratios else (0, 0)
        figures.append(f"{group} {mean:.2f}x (worst {worst:.2f}x, {failed} failed)")
        short |= bool(failed) or mean < options.mean or worst < options.worst
    print("; ".join(figures))
    return int(short)


if __name__ == "__main__":
    sys.exit(main())
