"""Measure what the race does not: memory, growth, start-up and generation.

    python benchmarks/costs.py                   # everything
    python benchmarks/costs.py memory import     # some

Every figure comes from a fresh process.
"""

from __future__ import annotations

import importlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import common
import numpy as np
import workloads
from common import in_fresh_process, peak_megabytes, seconds_of

ROOT = Path(__file__).parents[1]
Rows = Iterator[tuple[str, dict[str, float]]]


def _step_memory(lib_name: str, name: str, scale: float) -> dict[str, float]:
    lib = importlib.import_module(lib_name)
    imported = peak_megabytes()
    # Both libraries load much on first use: opgrad LLVM, and PyTorch its compiler, for optimisers.
    weight = lib.ones(1 << 17, requires_grad=True)
    weight.sigmoid().sum().backward()
    lib.optim.Adam([weight]).step()
    loaded = peak_megabytes()
    step = workloads.WORKLOADS[name](workloads.Bench(lib, scale))
    times = [seconds_of(step) for _ in range(4)]
    return {
        "imported": imported,
        "loaded": loaded,
        "peak": peak_megabytes(),
        "ms": statistics.median(times[1:]) * 1e3,
    }


def _warm_step_memory(lib_name: str, name: str, scale: float) -> dict[str, float]:
    """The compiler takes memory of its own, so a run that adds to the cache is repeated."""
    from opgrad_loops.cache import folder

    before = set(folder().glob("*"))
    found = in_fresh_process(_step_memory, lib_name, name, scale)
    compiled = set(folder().glob("*")) != before
    return in_fresh_process(_step_memory, lib_name, name, scale) if compiled else found


def memory(scale: float) -> Rows:
    """Peak resident memory of each model's training step."""
    for name in workloads.GROUPS["models"]:
        row = {}
        for lib, prefix in (("opgrad", ""), ("torch", "torch_")):
            found = _warm_step_memory(lib, name, scale)
            row[f"{prefix}above_import_mb"] = found["peak"] - found["imported"]
            row[f"{prefix}above_loaded_mb"] = found["peak"] - found["loaded"]
            row[f"{prefix}peak_mb"] = found["peak"]
        yield name, row


def growth(scale: float) -> Rows:
    """Time and memory at a size and at ten times that."""
    for name in ("layer_norm", "cdist_p1", *workloads.GROUPS["models"]):
        row = {}
        for factor, prefix in ((1, ""), (10, "tenfold_")):
            found = _warm_step_memory("opgrad", name, scale * factor)
            row[f"{prefix}ms"], row[f"{prefix}mb"] = found["ms"], found["peak"] - found["loaded"]
        yield name, row


def _compilations(folder: str, name: str, scale: float) -> tuple[int, float]:
    os.environ["OPGRAD_CACHE_DIR"] = folder
    import opgrad
    from opgrad_loops import cache

    bench = workloads.Bench(opgrad, scale)
    before = len(list(cache.folder().glob("*")))

    def warm_up() -> None:
        step = workloads.WORKLOADS[name](bench)
        step()
        step()

    seconds = seconds_of(warm_up)
    return len(list(cache.folder().glob("*"))) - before, seconds


def cache(scale: float) -> Rows:
    """The loops that are compiled, in two processes that share a cache that starts empty."""
    for name in ("mlp", "convnet", "transformer", "compiled_large_pointwise"):
        row = {}
        with tempfile.TemporaryDirectory() as folder:
            for turn in ("first", "second"):
                found = in_fresh_process(_compilations, folder, name, scale)
                row[f"{turn}_compiled"], row[f"{turn}_s"] = found
        yield name, row


def _python(*arguments: str) -> str:
    # Bytecode is cached, as it is for an installed package.
    env = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    return subprocess.check_output([sys.executable, *arguments], text=True, env=env)


def imports(scale: float) -> Rows:
    """The import statement alone, in turns. That of opgrad includes NumPy's."""
    code = "from time import perf_counter as now; start = now(); import {}; print(now() - start)"
    times: dict[str, list[float]] = {"numpy": [], "opgrad": [], "torch": []}
    for turn in range(12):
        for name, found in times.items():
            if name != "torch" or turn < 3:
                found.append(float(_python("-c", code.format(name))))
    for name, found in times.items():
        yield name, {"ms": statistics.median(found[1:]) * 1e3}


_OPERATORS = """\
  - op: wave{0}(Tensor x, Tensor y) -> Tensor
    family: pointwise
    dtype: float
    kernel: xp.sin(x) * y + {0}
  - op: apply{0}(Tensor a, Tensor b) -> Tensor
    shape: (..., p, m), (..., m, r) -> (..., p, r)
    kernel: a @ b * {0}
"""
_DERIVATIVES = """\
wave{0}:
  partials:
    x: cos(x) * y
    y: sin(x)
apply{0}:
  backward:
    a: apply{0}(grad, b.mT)
    b: apply{0}(a.mT, grad)
  forward: multilinear
"""


def _write_library(folder: Path, operators: int) -> Path:
    folder.mkdir()
    pairs = range(max(1, operators // 2))
    declarations = "".join(map(_OPERATORS.format, pairs))
    (folder / "ops.yaml").write_text(f"package: timed\nops:\n{declarations}")
    (folder / "derivatives.yaml").write_text("".join(map(_DERIVATIVES.format, pairs)))
    return folder


def _generation_seconds(folder: Path) -> float:
    from opgrad_codegen.generate import generate

    generate(_write_library(folder / "first", 2))  # which reads the built-in declarations
    return seconds_of(lambda: generate(folder))


def generation(scale: float) -> Rows:
    """`opgrad gen` as a whole process, and the generator alone on more and more operators."""

    def whole_process(folder: Path) -> float:
        shutil.rmtree(folder / "generated", ignore_errors=True)
        return seconds_of(lambda: _python("-m", "opgrad_cli", "gen", str(folder)))

    def typical(folder: Path) -> dict[str, float]:
        return {"s": statistics.median(whole_process(folder) for _ in range(3))}

    with tempfile.TemporaryDirectory() as scratch:
        small, builtin = _write_library(Path(scratch, "small"), 4), Path(scratch, "builtin")
        yield "4 operators, whole process", typical(small)
        shutil.copytree(ROOT / "ops", builtin / "ops")
        for name in ("ops.yaml", "derivatives.yaml"):
            shutil.copy(ROOT / name, builtin)
        yield "The built-in library, whole process", typical(builtin)
        for count in (round(100 * scale), round(1000 * scale)):
            folder = _write_library(Path(scratch, str(count)), count)
            seconds = in_fresh_process(_generation_seconds, folder)
            yield f"{count} operators, generator alone", {"s": seconds}


def _sparse_product(side: int, entries: int) -> dict[str, float]:
    import opgrad

    rng = np.random.default_rng(0)
    places, numbers = rng.integers(side, size=(2, entries)), rng.random(entries, "float32")
    factor, cotangent = rng.random((2, side, 4), "float32")
    values, dense = (opgrad.from_numpy(each).requires_grad_() for each in (numbers, factor))

    def step() -> None:
        matrix = opgrad.sparse_coo_tensor(opgrad.from_numpy(places), values, (side, side))
        (matrix @ dense).backward(opgrad.from_numpy(cotangent))

    found = {"s": seconds_of(step), "peak_mb": peak_megabytes()}
    rows, columns = places
    np.testing.assert_allclose(values.grad, (cotangent[rows] * factor[columns]).sum(1), rtol=1e-4)
    expected = np.bincount(columns, numbers * cotangent[rows, 0], side)
    np.testing.assert_allclose(dense.grad[:, 0], expected, rtol=1e-4)
    return found


def sparse(scale: float) -> Rows:
    """Build a sparse matrix, multiply 4 dense columns, and differentiate in both operands."""
    side, entries = round(1_000_000 * scale), round(5_000_000 * scale)
    label = f"{side:,} squared, {entries:,} entries"
    yield label, in_fresh_process(_sparse_product, side, entries)


def _banded_hessian(folder: str, size: int) -> dict[str, float]:
    os.environ["OPGRAD_CACHE_DIR"] = folder
    import scipy.sparse

    import opgrad

    def rosenbrock(x: Any) -> Any:
        return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

    x, direction = np.random.default_rng(0).uniform(-1, 1, (2, size))
    pattern = scipy.sparse.diags_array([1.0] * 3, offsets=[-1, 0, 1], shape=(size, size))
    opgrad.func.grad(rosenbrock)(opgrad.from_numpy(x))
    after_gradient = peak_megabytes()
    hessian = opgrad.func.sparse_hessian(rosenbrock, pattern)(opgrad.from_numpy(x))
    found = {"peak_mb": peak_megabytes(), "after_gradient_mb": after_gradient}
    from scipy.optimize import rosen_hess_prod

    expected = rosen_hess_prod(x, direction)
    np.testing.assert_allclose(hessian @ direction, expected, atol=1e-9)
    return found


def hessian(scale: float) -> Rows:
    """Peak resident memory of a process that computes a tridiagonal Hessian by colouring."""
    size = round(100_000 * scale)
    with tempfile.TemporaryDirectory() as folder:
        for loops in ("compiling", "cached"):
            yield f"{size:,} variables, {loops}", in_fresh_process(_banded_hessian, folder, size)


def _poisson(side: int) -> dict[str, float]:
    import scipy.sparse
    import scipy.sparse.linalg

    import opgrad

    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    matrix = scipy.sparse.kronsum(line, line, "csc")
    source = np.random.default_rng(0).uniform(size=side * side)
    stored = opgrad.as_tensor(matrix).coalesce()
    indices, values = stored.indices(), stored.values().clone().requires_grad_()
    right = opgrad.tensor(source, requires_grad=True)

    def value_and_gradient() -> tuple[Any, ...]:
        solution = opgrad.sparse.spsolve(
            opgrad.sparse_coo_tensor(indices, values, stored.shape), right
        )
        return solution, *opgrad.autograd.grad(solution.square().sum() / 2, (values, right))

    with mock.patch("scipy.sparse.linalg.splu", wraps=scipy.sparse.linalg.splu) as factorise:
        solution, by_values, adjoint = (each.detach().numpy() for each in value_and_gradient())
    rows, columns = indices.numpy()
    np.testing.assert_allclose(matrix @ solution, source, atol=1e-6)
    np.testing.assert_allclose(matrix.T @ adjoint, solution, rtol=1e-6)
    np.testing.assert_allclose(by_values, -adjoint[rows] * solution[columns])
    steps = (lambda: scipy.sparse.linalg.spsolve(matrix, source), value_and_gradient)
    alone, ours = np.median([list(map(common.seconds_of, steps)) for _ in range(3)], axis=0)
    return {
        "scipy_s": alone,
        "opgrad_s": ours,
        "ratio": ours / alone,
        "factorisations": factorise.call_count,
    }


def poisson(scale: float) -> Rows:
    """A sparse solve with its gradients in both operands, against SciPy's solve alone."""
    side = round(500 * scale**0.5)
    yield f"{side * side:,} unknowns", in_fresh_process(_poisson, side)


def _pair_gradient(folder: str, atoms: int) -> dict[str, float]:
    os.environ["OPGRAD_CACHE_DIR"] = f"{folder}/cache"
    import opgrad

    energy = opgrad.load_ops(f"{folder}/science").lennard_jones
    lattice = 1.1 * np.stack(np.unravel_index(np.arange(atoms), (atoms // 400 + 1, 20, 20)), 1)
    x = opgrad.tensor(lattice, requires_grad=True)
    energy(x[:2]).backward()
    before = peak_megabytes()
    energy(x).backward()
    return {"before_mb": before, "more_mb": peak_megabytes() - before}


def pairs(scale: float) -> Rows:
    """Peak resident memory that a derived gradient over all pairs of atoms adds."""
    atoms = round(8000 * scale)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "benchmarks" / "science", f"{folder}/science")
        in_fresh_process(_pair_gradient, folder, 2)  # compiling has a peak that would hide it
        label = f"{atoms * (atoms - 1) // 2:,} pairs"
        yield label, in_fresh_process(_pair_gradient, folder, atoms)


MEASURES = {
    "memory": memory,
    "growth": growth,
    "cache": cache,
    "import": imports,
    "generation": generation,
    "sparse": sparse,
    "hessian": hessian,
    "poisson": poisson,
    "pairs": pairs,
}


def main() -> None:
    parser = common.parser_for(__doc__, ", ".join(MEASURES))
    options = parser.parse_args()
    common.refuse_unknown(parser, options.names, MEASURES)
    for name in options.names or MEASURES:
        print(f"{name}: {MEASURES[name].__doc__}")
        rows: dict[str, Any] = {}
        for label, row in MEASURES[name](options.scale):
            rows[label] = row
            figures = "  ".join(f"{key} {value:.4g}" for key, value in row.items())
            print(f"  {label:38}{figures}", flush=True)
        common.save(options.json, {name: {"rows": rows}})


if __name__ == "__main__":
    main()
