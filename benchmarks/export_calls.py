"""The cost of one call of an exported operator, beside that of the framework's own."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import common

Calls = dict[str, Callable[[], Any]]


def in_torch(exported: bool) -> Calls:
    import torch

    import opgrad

    exp = opgrad.interop.to_torch(opgrad.exp) if exported else torch.exp
    x = torch.ones(8, dtype=torch.float64)
    leaf = x.clone().requires_grad_()
    return {
        "PyTorch": lambda: exp(x),
        "PyTorch, recorded": lambda: exp(leaf),
        "PyTorch, with backward": lambda: torch.autograd.grad(exp(leaf), leaf, x),
    }


def in_jax(exported: bool) -> Calls:
    import jax

    import opgrad

    jax.config.update("jax_enable_x64", True)
    exp = opgrad.interop.to_jax(opgrad.exp) if exported else jax.numpy.exp
    x = jax.numpy.ones(8)
    functions = {
        "JAX": exp,
        "JAX, `jit`": jax.jit(exp),
        "JAX, `jit` of `grad`": jax.jit(jax.grad(lambda x: exp(x).sum())),
    }
    return {
        label: functools.partial(lambda f: f(x).block_until_ready(), function)
        for label, function in functions.items()
    }


def measure(framework: Callable[[bool], Calls], seconds: float) -> dict[str, dict[str, float]]:
    rows: dict[str, dict[str, float]] = {}
    for column, exported in (("exported_us", True), ("own_us", False)):
        for label, call in framework(exported).items():
            call()
            rows.setdefault(label, {})[column] = 1e6 * common.median_seconds(call, seconds)
    return rows


def main() -> None:
    options, rows = common.parser_for(__doc__, "").parse_args(), {}
    for framework in (in_torch, in_jax):
        rows |= common.in_fresh_process(measure, framework, options.scale)
    for label, row in rows.items():
        print(f"{label:26}{row['exported_us']:8.1f} us exported{row['own_us']:8.1f} us own")
    common.save(options.json, {"export_calls": {"rows": rows}})


if __name__ == "__main__":
    main()
