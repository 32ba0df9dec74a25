"""`Formulas` from tables, for the generated module that holds the built-in operators' own."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from opgrad_loops.form.program import Foreign

Formula: TypeAlias = Callable[..., Any]


class Catalogue:
    """`values` go by dotted names, `partials` by the compiler's, and `in_c` by foreign ones."""

    def __init__(
        self,
        values: Mapping[str, Formula],
        partials: Mapping[str, Formula],
        in_c: Mapping[str, str],
    ) -> None:
        self.values, self._in_c = values, in_c
        self._partials: dict[str | Foreign, Formula] = dict(partials.items())

    def value(self, called: object) -> Formula | None:
        for path, formula in self.values.items():
            # Whoever holds one of SciPy's functions has imported its module.
            module, _, name = path.rpartition(".")
            if module in sys.modules and getattr(sys.modules[module], name) is called:
                return formula
        return None

    def partials(self, function: str | Foreign) -> Formula:
        return self._partials[function]

    def foreign(
        self, name: str, kernel: Formula, formula: Formula | None, partials: Formula, *options: Any
    ) -> Foreign:
        """An operator with fixed `options`. The formulas take them first, and `kernel` not."""
        name = foreign_name(name, options)

        def evaluate(*args: float) -> Any:
            return np.float64(kernel(*map(np.asarray, args)))

        formula = formula and functools.partial(formula, *options)
        function = Foreign(name, evaluate, formula, self._in_c.get(name))
        self._partials[function] = functools.partial(partials, *options)
        return function


def foreign_name(name: str, options: tuple[Any, ...]) -> str:
    return f"{name}({', '.join(map(repr, options))})" if options else name
