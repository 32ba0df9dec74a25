"""What the front end raises for code that it cannot compile."""

from __future__ import annotations

from opgrad_loops.form.program import Line


class KernelError(TypeError):
    """With `depends_on_types`, arguments of other ranks or dtypes might be accepted."""

    def __init__(self, line: Line, cause: str, depends_on_types: bool = False) -> None:
        super().__init__(f"{cause} (at {line})")
        self.line, self.cause, self.depends_on_types = line, cause, depends_on_types

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.line, self.cause, self.depends_on_types)


class Unreachable(Exception):
    """The path that is being read has surely raised `error` by now, so nothing follows on it."""

    def __init__(self, error: Exception) -> None:
        self.error = error
