"""Write the results in benchmarks/results into the pages of docs/, and draw docs/race.svg.

Each table goes between `<!-- name -->` and `<!-- /name -->`. The rest of a page is left alone.
"""

from __future__ import annotations

import argparse
import json
import re
import statistics
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import sweep

HERE = Path(__file__).parent
PAGES = ("performance.md", "benchmarks.md")
Results = dict[str, Any]


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def verdict(ratio: float) -> str:
    """`ratio` is PyTorch's time over opgrad's."""
    return f"{ratio:.2f}x faster" if ratio >= 1 else f"**{1 / ratio:.2f}x slower**"


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    cells = ([figure(c) if isinstance(c, float) else str(c) for c in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def sources(results: Iterable[Results], machines: list[str]) -> str:
    """`machines` has those that the page has named so far, and gains these."""
    commands: dict[str, dict[str, None]] = {}
    for result in results:
        commands.setdefault(result["machine"], {})[f"`{result['command']}`"] = None
    lines = []
    for machine, each in commands.items():
        named = "the same machine" if machine in machines[-1:] else machine
        lines.append(f"From {', '.join(each)} on {named}.")
        machines.append(machine)
    return "\n".join(lines)


def eager_only(results: Results) -> Results:
    """Compiled code beside eager PyTorch would flatter it, so it is shown beside `jax.jit`."""
    return {name: result for name, result in results.items() if result["group"] != "compiled"}


def by_group(results: Results) -> dict[str, Results]:
    groups: dict[str, Results] = {}
    for name, result in results.items():
        groups.setdefault(result["group"], {})[name] = result
    return groups


def summary(results: Results) -> str:
    rows = []
    for group, members in by_group(eager_only(results)).items():
        ratios = [each["ratio"] for each in members.values() if "ratio" in each]
        picks = (statistics.geometric_mean, min, max)
        figures = [verdict(pick(ratios)) if ratios else "" for pick in picks]
        rows.append([group, *figures, f"{sum(r > 1 for r in ratios)} of {len(members)}"])
    return table(["Group", "Geometric mean", "Worst", "Best", "Wins"], rows)


def race(results: Results) -> str:
    def cells(result: Results) -> list[Any]:
        if "error" in result:
            return ["", "", f"**failed:** {result['error'].splitlines()[0]}", ""]
        times = result["ms"], result["torch_ms"]
        return [*times, verdict(result["ratio"]), f"{result['warm_up_s']:.1f}"]

    header = ["Workload", "Group", "opgrad, ms", "PyTorch, ms", "opgrad is", "Warm-up, s"]
    shown = eager_only(results).items()
    return table(header, ([f"`{name}`", r["group"], *cells(r)] for name, r in shown))


def peers(results: Results) -> str:
    rows = [
        [f"`{name}`", peer, result["ms"], ms, verdict(ms / result["ms"])]
        for name, result in results.items()
        for peer, ms in result.get("peers_ms", {}).items()
    ]
    rows.sort(key=lambda row: row[1])
    return table(["Workload", "Peer", "opgrad, ms", "Peer, ms", "opgrad is"], rows)


def science(results: Results) -> str:
    def cells(result: Results) -> list[Any]:
        if "error" in result:
            return ["", "", f"**failed:** {result['error'].splitlines()[0]}", "", ""]
        times, warm_up = (result["ms"], result["peer_ms"]), f"{result['warm_up_s']:.1f}"
        return [*times, verdict(result["ratio"]), result.get("cost", ""), warm_up]

    rows = [[f"`{name}`", *cells(result)] for name, result in results.items()]
    if all("ratio" in each for each in results.values()):
        ratio = statistics.geometric_mean(each["ratio"] for each in results.values())
        costs = [each["cost"] for each in results.values() if "cost" in each]
        cost = statistics.geometric_mean(costs) if costs else ""
        rows.append(["Geometric mean", "", "", verdict(ratio), cost, ""])
    return table(["Problem", "opgrad, ms", "Peer, ms", "opgrad is", "Cost", "Warm-up, s"], rows)


def every_operator(results: Results) -> str:
    rows = sweep.timings(results)
    counts = []
    for direction in ("forward", "backward"):
        times = [(own, theirs) for _, way, own, theirs in rows if way == direction]
        if ratios := [theirs / own for own, theirs in times]:
            mean, wins = statistics.geometric_mean(ratios), sum(ratio > 1 for ratio in ratios)
            slow = sum(sweep.is_slow(*pair) for pair in times)
            counts.append([direction, len(ratios), verdict(mean), wins, len(ratios) - wins, slow])
    header = ["Direction", "Operators", "Geometric mean", "Faster", "Slower", "Over 5x slower"]
    return table(header, counts)


def slow_operators(results: Results) -> str:
    parts, computing, copying = [], [], []
    for name, direction, own, theirs in sweep.timings(results):
        if sweep.is_slow(own, theirs):
            cells = [own, theirs, verdict(theirs / own)]
            if (copied := sweep.copying(results, name, direction)) is None:
                computing.append([f"`{name}`", direction, *cells])
            else:
                copying.append([f"`{name}`", *cells, copied, verdict(copied / own)])
    header = ["opgrad, ms", "PyTorch, ms", "opgrad is"]
    if computing:
        parts.append(table(["Operator", "Direction", *header], computing))
    if copying:
        header = ["Backward of", *header, "PyTorch and a copy, ms", "opgrad is then"]
        parts.append(table(header, copying))
    if failed := [f"- `{name}`: {r['error']}" for name, r in results.items() if "error" in r]:
        parts.append("\n".join(["Not compared in full:\n", *failed]))
    return "\n\n".join(parts)


def rows_of(header: Sequence[str], cells: Callable[..., Sequence[Any]]) -> Callable[[Results], str]:
    """A table for one measure, whose rows give their figures to `cells` by keyword."""

    def render(results: Results) -> str:
        [result] = results.values()
        return table(header, ([label, *cells(**row)] for label, row in result["rows"].items()))

    return render


def _memory(**row: float) -> list[Any]:
    own, theirs = row["above_import_mb"], row["torch_above_import_mb"]
    pairs = [f"{row[k]:.0f} / {row[f'torch_{k}']:.0f}" for k in ("above_loaded_mb", "peak_mb")]
    return [f"{own:.0f} / {theirs:.0f}", f"{own / theirs:.2f}", *pairs]


def _growth(ms: float, mb: float, tenfold_ms: float, tenfold_mb: float) -> list[Any]:
    memory_factor = f"{tenfold_mb / mb:.1f}x" if mb else ""
    return [ms, tenfold_ms, f"{tenfold_ms / ms:.1f}x", mb, tenfold_mb, memory_factor]


def _in_order(**row: float) -> list[Any]:
    return list(row.values())


_MEMORY = ["Model", "Above the import, MB", "Ratio", "Above first use, MB", "Whole process, MB"]
_GROWTH = ["Workload", "ms", "ms at 10x", "Time grows", "MB", "MB at 10x", "Memory grows"]
_CACHE = ["Workload", "First: compiled", "First: s", "Second: compiled", "Second: s"]
_POISSON = ["Problem", "SciPy, s", "With gradients, s", "Ratio", "Factorisations"]
_HESSIAN = ["Problem", "Peak, MB", "After one gradient, MB"]
_EXPORT = ["Call", "Exported, µs", "The framework's own, µs"]
_RANKS = ["Model", "One rank, ms", "Two ranks, ms", "Speed-up"]

# For each marker: the file of results, the entry in it if not all, and what makes the table.
SECTIONS: dict[str, tuple[str, str | None, Callable[[Results], str]]] = {
    "summary": ("race", None, summary),
    "race": ("race", None, race),
    "peers": ("race", None, peers),
    "no_fast": ("no_fast", None, summary),
    "cuda": ("cuda", None, race),
    "exported": ("exported", None, science),
    "export_calls": ("export_calls", None, rows_of(_EXPORT, _in_order)),
    "derived": ("derived", None, science),
    "compiled": ("compiled", None, science),
    "eager": ("eager", None, science),
    "pairs": ("costs", "pairs", rows_of(["Problem", "Before, MB", "More, MB"], _in_order)),
    "sweep": ("sweep", None, every_operator),
    "slowest": ("sweep", None, slow_operators),
    "memory": ("costs", "memory", rows_of(_MEMORY, _memory)),
    "growth": ("costs", "growth", rows_of(_GROWTH, _growth)),
    "cache": ("costs", "cache", rows_of(_CACHE, _in_order)),
    "import": ("costs", "import", rows_of(["Package", "ms"], _in_order)),
    "generation": ("costs", "generation", rows_of(["Library", "Seconds"], _in_order)),
    "sparse": ("costs", "sparse", rows_of(["Matrix", "Seconds", "Peak, MB"], _in_order)),
    "poisson": ("costs", "poisson", rows_of(_POISSON, _in_order)),
    "hessian": ("costs", "hessian", rows_of(_HESSIAN, _in_order)),
    "two_ranks": ("two_ranks", "two_ranks", rows_of(_RANKS, _in_order)),
}


def load(path: Path) -> Results:
    return json.loads(path.read_text()) if path.exists() else {}


def filled(page: str, folder: Path) -> str:
    machines: list[str] = []

    def section(match: re.Match[str]) -> str:
        file, entry, render = SECTIONS[match[1]]
        results = load(folder / f"{file}.json")
        results = {name: result for name, result in results.items() if entry in (None, name)}
        text = "Not measured."
        if results:
            text = f"{render(results)}\n\n{sources(results.values(), machines)}"
        return f"<!-- {match[1]} -->\n{text}\n<!-- /{match[1]} -->"

    return re.sub(r"<!-- (\w+) -->.*?<!-- /\1 -->", section, page, flags=re.DOTALL)


def draw(results: Results, path: Path) -> None:
    """Bars from parity on a logarithmic axis, so that a loss is as long as an equal win."""
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "race", "font.size": 9})
    groups = by_group(results)
    chart = Figure(figsize=(8, 0.2 * (len(results) + 1.5 * len(groups)) + 1), layout="constrained")
    axes, row, labels = chart.subplots(), 0.0, {}
    for group, members in groups.items():
        labels[row] = group
        for name, result in members.items():
            row += 1
            labels[row], ratio = name, result.get("ratio", 1)
            axes.barh(row, ratio - 1, left=1, color="#2a78b5" if ratio >= 1 else "#d95f02")
            text = verdict(ratio).strip("*") if "ratio" in result else "failed"
            axes.text(ratio, row, f" {text} ", va="center", ha="left" if ratio >= 1 else "right")
        row += 1.5
    ratios = [1, *(result.get("ratio", 1) for result in results.values())]
    axes.set_xscale("log", base=2)
    axes.set(xlim=(min(ratios) / 3, max(ratios) * 3), ylim=(row - 0.5, -1))
    axes.xaxis.set_major_formatter(lambda x, _: f"{x:g}x" if x >= 1 else f"1/{1 / x:g}")
    axes.set_yticks(list(labels), list(labels.values()))
    for label in axes.get_yticklabels():
        label.set_fontweight("bold" if label.get_text() in groups else "normal")
    axes.tick_params(axis="y", length=0)
    axes.spines[["left", "right", "top"]].set_visible(False)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("opgrad's speed over that of eager PyTorch, on a CPU")
    chart.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=HERE / "results")
    parser.add_argument("--docs", type=Path, default=HERE.parent / "docs")
    options = parser.parse_args()
    for page in map(options.docs.joinpath, PAGES):
        page.write_text(filled(page.read_text(), options.results))
    if results := load(options.results / "race.json"):
        draw(eager_only(results), options.docs / "race.svg")


if __name__ == "__main__":
    main()
