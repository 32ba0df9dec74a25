"""The entry `derived`: checking that the loop compiler takes the kernel.

The programs themselves are made when the operator is called, for the types of that call.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from opgrad_codegen.parse.diagnostics import Mistake, Origin
from opgrad_codegen.parse.model import Declaration, DerivativeEntry
from opgrad_codegen.resolve import syntax
from opgrad_codegen.resolve.imports import local_module
from opgrad_codegen.resolve.translate import Context
from opgrad_loops.form.formulas import Formulas
from opgrad_loops.form.program import BOOL, FLOAT, INT, Line
from opgrad_loops.parse.errors import KernelError, Unreachable
from opgrad_loops.parse.kernel import ArrayType, Signature, parse
from opgrad_loops.parse.sources import Function, Snippet, Sources
from opgrad_runtime.base.schema import REQUIRED, is_dimension

_NUMBERS = {"int": INT, "float": FLOAT, "bool": BOOL}
_RANKS = (1, 2, 0, 3)  # to try, for an argument whose rank is not declared
_MOST_TRIED = 65  # one more than the ranks of three tensors give

Patterns: TypeAlias = Mapping[str, Sequence[int | str]]  # by argument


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
    shapes: Patterns,
    ranks: tuple[int, ...],
    formulas: Formulas,
) -> None:
    """`ranks` are the results', if declared. What other types might mend is left to the call."""
    library, schema = context.table.library, declaration.schema
    roots = [module.partition(".")[0] for module, _, _ in snippet.imports]
    homes = {root: local_module(library, context.topic, root) for root in roots}
    sources = Sources(library.folder, {root: path for root, path in homes.items() if path})

    def attempt(function: Function, kinds: tuple[Any, ...]) -> KernelError | Unreachable | None:
        try:
            parse(
                function, Signature(kinds, (None,) * len(schema.results), ranks), sources, formulas
            )
        except (KernelError, Unreachable) as error:
            if isinstance(error, KernelError) and not error.depends_on_types:
                raise
            return error
        return None

    try:
        function, failures = sources.snippet(snippet, list(schema.by_name)), {}
        strings = sources.strings(function)
        for kinds in likely_types(declaration, shapes, strings):
            if failure := attempt(function, kinds):
                failures[kinds] = failure
                continue
            for other in _other_options(declaration, kinds, strings):
                attempt(function, other)
            return
        if len(failures) < _MOST_TRIED and not any(map(_is_open, schema.arguments)):
            _raise_if_common(failures, Line(snippet.file, snippet.line))
    except KernelError as error:
        origin = Origin(library.folder, error.line.file, error.line.number)
        raise Mistake(origin, error.cause) from None


def _raise_if_common(
    failures: Mapping[tuple[Any, ...], KernelError | Unreachable], line: Line
) -> None:
    """A mistake that every likely type shows is taken for one that no type mends.

    A number in place of an array fails sooner than the array would, so that shows nothing.
    """

    def numbers(kinds: tuple[Any, ...]) -> list[bool]:
        return [isinstance(each, ArrayType) and not each.shape for each in kinds]

    likeliest = numbers(next(iter(failures)))
    first, *others = (error for kinds, error in failures.items() if numbers(kinds) == likeliest)
    if isinstance(first, Unreachable):
        if len(failures) == 1:
            raise KernelError(line, f"the kernel always raises {first.error!r}")
    elif all(each.args == first.args for each in others):
        raise first


def _is_open(argument: Any) -> bool:
    """Whether it may be something that `_types` does not think of."""
    is_plain = argument.kind in ("Tensor", "Scalar", *_NUMBERS)
    return not is_plain or argument.optional or (argument.is_list and not argument.length)


def _other_options(
    declaration: Declaration, kinds: tuple[Any, ...], strings: Sequence[str]
) -> Iterator[tuple[Any, ...]]:
    """One change at a time, to reach the branches that None and strings decide."""
    for n, argument in enumerate(declaration.schema.arguments):
        is_string = argument.kind == "str" and not argument.is_list
        for option in [*[None] * argument.optional, *(strings if is_string else ())]:
            if option != kinds[n]:
                yield (*kinds[:n], option, *kinds[n + 1 :])


def likely_types(
    declaration: Declaration, shapes: Patterns, strings: Sequence[str]
) -> Iterator[tuple[Any, ...]]:
    """For all the arguments, the likeliest first. `strings` are those that the kernel mentions."""
    choices = [_types(declaration, each, shapes, strings) for each in declaration.schema.arguments]
    return itertools.islice(itertools.product(*choices), _MOST_TRIED)


def _types(
    declaration: Declaration, argument: Any, shapes: Patterns, strings: Sequence[str]
) -> list[Any]:
    default = None if argument.default is REQUIRED else argument.default
    if argument.is_tensor:
        kinds = list(_array_types(declaration, argument.name, shapes))
    elif is_dimension(argument.name, declaration.family, declaration.dims):
        kinds = [0, 1]
    elif argument.kind in _NUMBERS:
        kinds = [_NUMBERS[argument.kind]]
    elif argument.kind == "str":
        kinds = [default] if isinstance(default, str) else [*strings, ""]
    elif argument.kind == "ScalarType":
        kinds = [np.dtype(float)]
    else:
        kinds = [FLOAT, INT] if argument.kind == "Scalar" else [FLOAT, INT, default]
    if argument.is_list:
        lengths = [argument.length] if argument.length else [2, 1, 3]
        kinds = [(kind,) * length for kind in kinds for length in lengths]
    return kinds


def _array_types(declaration: Declaration, name: str, shapes: Patterns) -> Iterator[Any]:
    word = declaration.dtype.arguments.get(name, declaration.dtype.inputs)
    elements = {"bool": [BOOL], "index": [INT], "any": [FLOAT, INT], "keep": [FLOAT, INT]}
    if name in shapes:
        choices = [tuple(each for each in shapes[name] if each != "...")]
    else:
        ranks = (0,) if declaration.family == "pointwise" else _RANKS
        choices = [tuple(f"{name}_{axis}" for axis in range(rank)) for rank in ranks]
    return (ArrayType(kind, shape) for kind in elements.get(word, [FLOAT]) for shape in choices)
