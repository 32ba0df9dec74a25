"""The entry `derived`: checking that the loop compiler takes the kernel.

The programs themselves are made when the operator is called, for the types of that call.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from opgrad_codegen.parse.diagnostics import Mistake, Origin
from opgrad_codegen.parse.model import Declaration, DerivativeEntry
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.imports import local_module
from opgrad_codegen.resolve.translate import Context
from opgrad_loops.form.formulas import Formulas
from opgrad_loops.form.program import BOOL, FLOAT, INT
from opgrad_loops.parse.errors import KernelError, Unreachable
from opgrad_loops.parse.kernel import ArrayType, Signature, parse
from opgrad_loops.parse.sources import Snippet, Sources
from opgrad_runtime.base.schema import REQUIRED

_NUMBERS = {"int": INT, "float": FLOAT, "bool": BOOL}
_RANKS = (1, 2, 0, 3)  # to try, for an argument whose rank is not declared
_MOST_TRIED = 40


def snippet_of(context: Context, declaration: Declaration, entry: DerivativeEntry) -> Snippet:
    code, name = declaration.kernels.get(""), declaration.full_name
    if code is None or len(declaration.kernels) > 1 or declaration.composite or declaration.large:
        raise Mistake(entry.origin, f"`derived` needs {name} to have one kernel, and nothing else")
    for field in ("complex", "random", "effects"):
        if getattr(declaration, field):
            raise Mistake(entry.origin, f"`derived` cannot serve an operator with `{field}: true`")
    if declaration.family == "view":
        raise Mistake(entry.origin, "`derived` cannot serve a view")
    read = syntax.names_read(syntax.function_body(code))
    library, topic = context.table.library, context.topic
    imports = tuple(
        (str(x.module), x.alias, local_module(library, topic, x.module.split(".")[0]) is not None)
        for x in topic.imports
        if x.bound in read
    )
    return Snippet(str(code), code.origin.file, code.origin.line, imports)


def check_kernel(
    context: Context,
    declaration: Declaration,
    snippet: Snippet,
    shapes: Mapping[str, Sequence[int | str]],
    formulas: Formulas,
) -> None:
    """`shapes` are the arguments' patterns. What other types might mend is left to the call."""
    library = context.table.library
    roots = [module.partition(".")[0] for module, _, _ in snippet.imports]
    homes = {root: local_module(library, context.topic, root) for root in roots}
    sources = Sources(library.folder, {root: path for root, path in homes.items() if path})
    choices = [list(_types(declaration, each, shapes)) for each in declaration.schema.arguments]
    is_settled = all(len(each) == 1 for each in choices)
    results = (None,) * len(declaration.schema.results)
    for kinds in itertools.islice(itertools.product(*choices), _MOST_TRIED):
        try:
            function = sources.snippet(snippet, list(declaration.schema.by_name))
            parse(function, Signature(kinds, results), sources, formulas)
            return
        except Unreachable:  # as for a string that it does not know
            continue
        except KernelError as error:
            if is_settled or not error.depends_on_types:
                raise _as_mistake(library.folder, error) from None


def _as_mistake(folder: Path, error: KernelError) -> Mistake:
    return Mistake(Origin(folder, error.line.file, error.line.number), error.cause)


def _types(declaration: Declaration, argument: Any, shapes: Mapping[str, Any]) -> Iterator[Any]:
    """The types that an argument may have, the likeliest first."""
    default = None if argument.default is REQUIRED else argument.default
    if argument.is_tensor:
        kinds = list(_array_types(declaration, argument.name, shapes))
    elif argument.name in declaration.dims or declaration.family in ("along", "reduction"):
        kinds = [0, 1]
    elif argument.kind in _NUMBERS:
        kinds = [_NUMBERS[argument.kind]]
    elif argument.kind == "str":
        kinds = [default or "", ""]
    else:
        kinds = [FLOAT, INT, default]
    if argument.is_list:
        lengths = [argument.length] if argument.length else [2, 1, 3]
        kinds = [(kind,) * length for kind in kinds for length in lengths]
    yield from kinds


def _array_types(declaration: Declaration, name: str, shapes: Mapping[str, Any]) -> Iterator[Any]:
    word = declaration.dtype.arguments.get(name, declaration.dtype.inputs)
    elements = {"bool": [BOOL], "index": [INT], "any": [FLOAT, INT], "keep": [FLOAT, INT]}
    if name in shapes:
        choices = [tuple(each for each in shapes[name] if each != "...")]
    else:
        ranks = (0,) if declaration.family == "pointwise" else _RANKS
        choices = [tuple(f"{name}_{axis}" for axis in range(rank)) for rank in ranks]
    return (ArrayType(kind, shape) for kind in elements.get(word, [FLOAT]) for shape in choices)
