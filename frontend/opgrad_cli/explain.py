"""`opgrad explain`."""

from __future__ import annotations

import inspect
import re
import sys
from pathlib import Path

import opgrad
from opgrad_codegen.derivatives.derived import likely_types
from opgrad_codegen.parse.diagnostics import Report
from opgrad_codegen.parse.library import parse_library
from opgrad_codegen.parse.model import SOURCE_FOLDER
from opgrad_loops.form.program import FLOAT, Scalar
from opgrad_loops.parse.kernel import ArrayType, Signature
from opgrad_runtime.base.schema import did_you_mean
from opgrad_runtime.derived import Derived
from opgrad_runtime.operators.operator import BUILTIN_LIBRARY, OPERATORS, Operator
from opgrad_runtime.tensor.deferred import load_topics

# The comment that starts an operator's code.
_HEADING = r"^# .*\.yaml:\d+, "
_PARAMETERS = """\
# Arrays are flat. Each takes the arguments, the module's arrays, the lengths of both arguments
# and results, any tangents or cotangents, and last the arrays that it fills."""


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
    parts += _programs(op)
    return "\n\n".join(str(part) for part in parts if part)


def _saved(op: Operator) -> str:
    if op.derivative is None:
        return "Saved for backward: nothing of its own"
    names = [re.sub(r"^_(\w+)_(\w+)$", r"\1.\2", name) for name in op.derivative.saved]
    return f"Saved for backward, if a needed gradient reads it: {', '.join(names) or 'nothing'}"


def _programs(op: Operator) -> list[str]:
    """Of a derived operator, for the likeliest types that its kernel takes."""
    if not isinstance(derived := op.derivative, Derived):
        return []
    library = parse_library(
        Path(op.function.__code__.co_filename).parents[1] / SOURCE_FOLDER, Report()
    )
    [declaration] = [
        x for topic in library.topics for x in topic.declarations if x.full_name == op.full_name
    ]
    results = tuple(FLOAT if n in derived.results else None for n in range(len(op.schema.results)))
    failures = []
    for kinds in likely_types(
        declaration, op.pattern.arguments if op.pattern else {}, derived.kernel.strings
    ):
        try:
            listings = derived.kernel.listings(Signature(kinds, results), derived.results)
        except Exception as error:  # a kernel may raise anything for types that it is not meant for
            failures.append(error)
            continue
        types = ", ".join(map("{}: {}".format, op.schema.by_name, map(_spelt, kinds)))
        return [
            f"# The loop programs for {types}\n{_PARAMETERS}",
            *map(str.strip, listings.values()),
        ]
    return [f"The loop programs depend on the types of a call. With the likeliest: {failures[0]}"]


def _spelt(kind: object) -> str:
    match kind:
        case ArrayType(element, shape):
            return f"{element.value}[{', '.join(map(str, shape))}]"
        case Scalar():
            return str(kind.value)
        case tuple():
            return f"[{', '.join(map(_spelt, kind))}]"
    return repr(kind)


def _code(op: Operator) -> str:
    source = Path(op.function.__code__.co_filename).read_text("utf-8")
    pattern = rf"{_HEADING}{re.escape(op.full_name)}$(?s:.*?)(?={_HEADING}|\Z)"
    match = re.search(pattern, source, re.MULTILINE)
    return match[0].strip() if match else ""
