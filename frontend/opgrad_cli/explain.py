"""`opgrad explain`."""

from __future__ import annotations

import inspect
import re
import sys
from pathlib import Path

import opgrad
from opgrad_runtime.base.schema import did_you_mean
from opgrad_runtime.operators.operator import BUILTIN_LIBRARY, OPERATORS, Operator
from opgrad_runtime.tensor.deferred import load_topics

# The comment that starts an operator's code.
_HEADING = r"^# .*\.yaml:\d+, "


def run(name: str, folder: Path) -> int:
    load_topics()
    libraries = [BUILTIN_LIBRARY]
    if (folder / "ops.yaml").is_file():
        libraries.insert(0, opgrad.load_ops(folder).__name__)
    library, _, name = name.rpartition("::")
    for each in [library] if library else libraries:
        if found := _named(each, name):
            print("\n\n".join(map(_explain, found)))
            return 0
    known = [op.full_name for op in OPERATORS.values()]
    print(f"there is no operator `{name}`{did_you_mean(name, known)}", file=sys.stderr)
    return 1


def _named(library: str, name: str) -> list[Operator]:
    """Every overload of that name; if there is none, those of that name in any namespace."""
    own = [op for key, op in OPERATORS.items() if key.startswith(f"{library}::")]
    exact = [op for op in own if name in (op.full_name, op.function.__qualname__)]
    return exact or [op for op in own if op.function.__name__ == name]


def _explain(op: Operator) -> str:
    parts = [op.signature, inspect.getdoc(op.function), op.table, _saved(op), _code(op)]
    return "\n\n".join(str(part) for part in parts if part)


def _saved(op: Operator) -> str:
    if op.derivative is None:
        return "Saved for backward: nothing of its own"
    names = [re.sub(r"^_(\w+)_(\w+)$", r"\1.\2", name) for name in op.derivative.saved]
    return f"Saved for backward, if a needed gradient reads it: {', '.join(names) or 'nothing'}"


def _code(op: Operator) -> str:
    source = Path(op.function.__code__.co_filename).read_text("utf-8")
    pattern = rf"{_HEADING}{re.escape(op.full_name)}$(?s:.*?)(?={_HEADING}|\Z)"
    match = re.search(pattern, source, re.MULTILINE)
    return match[0].strip() if match else ""
