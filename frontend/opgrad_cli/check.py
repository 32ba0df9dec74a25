"""`opgrad check`."""

from __future__ import annotations

import sys
import textwrap
from pathlib import Path

from opgrad_codegen.generate import generate

_FEATURES = (
    "reference",
    "plain Python",
    "reverse",
    "forward",
    "second",
    "vmap",
    "meta",
    "compiled",
    "opgrad.compile",
    "torch",
    "jax",
)


def run(
    folder: Path,
    op: list[str] | None,
    seed: int,
    device: str,
    compiled: bool | None,
    exports: list[str] | None,
) -> int:
    generate(folder)  # before opgrad is imported, as this may be its own library
    import opgrad
    from opgrad.interop._checking import check_export
    from opgrad.testing._checking import check_operator
    from opgrad.testing._records import Catalogue

    catalogue = Catalogue(folder)
    try:
        names = [name for each in op or () for name in catalogue.select(each)]
        names = names or list(catalogue.records)
        opgrad.empty(0, device=device)
    except (ValueError, RuntimeError) as error:  # an unknown operator or device
        print(error, file=sys.stderr)
        return 2
    compiled = not catalogue.is_builtin if compiled is None else compiled
    failed, unsupported, untested = [], 0, 0
    width = max(map(len, names), default=0)
    for position, name in enumerate(names, 1):
        count = f"{position:{len(str(len(names)))}}/{len(names)}"
        print(f"[{count}] {name:{width}}  ", end="", flush=True)
        outcome = check_operator(catalogue, name, seed, device, compiled)
        for target in exports or ():
            if not outcome.failures:
                check_export(catalogue, name, seed, target, outcome)
        if outcome.failures:
            failed.append(name)
            print("FAILED", textwrap.indent("\n".join(outcome.failures), "    "), sep="\n")
        elif outcome.unsupported:
            unsupported += 1
            print(f"not on {device}: no kernel for {', '.join(sorted(outcome.unsupported))}")
        elif outcome.is_untested:
            untested += 1
            print("not covered")
        else:
            features = "".join(f", {each}" for each in _FEATURES if each in outcome.features)
            if len(modes := outcome.features & {"reverse", "forward"}) == 1:
                features += f", {modes.pop()} mode only"
            features += f", to a tolerance of {outcome.tolerance:g}" * (outcome.tolerance > 0)
            print(f"ok: {outcome.samples} sample{'s' * (outcome.samples != 1)}{features}")
        if not outcome.failures:
            for cause in outcome.not_covered:
                print(f"    not covered: {textwrap.shorten(cause, 160)}")
    listed = f": {', '.join(failed)}" if failed else ""
    left_out = f"{unsupported} not on {device}, " if unsupported else ""
    left_out += f"{untested} not covered, " if untested else ""
    passed = len(names) - len(failed) - unsupported - untested
    print(f"{passed} passed, {left_out}{len(failed)} failed{listed}")
    return 1 if failed else 0
