"""Mistakes in declarations, located and reported all at once."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True, order=True)
class Origin:
    folder: Path
    file: str  # relative to `folder`, so that generated code does not depend on where it was made
    line: int

    def below(self, lines: int) -> Origin:
        return replace(self, line=self.line + lines)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Mistake(Exception):
    def __init__(self, origin: Origin, cause: str) -> None:
        super().__init__(origin, cause)
        self.origin, self.cause = origin, cause

    def __str__(self) -> str:
        path = self.origin.folder / self.origin.file
        lines = path.read_bytes().splitlines() if os.path.isfile(path) else []
        quoted = lines[self.origin.line - 1 : self.origin.line]
        shown = "".join(
            f"\n    {line.decode('utf-8-sig', 'replace').strip()[:200]}" for line in quoted
        )
        return f"{path}:{self.origin.line}: {self.cause}{shown}"


class DeclarationError(Exception):
    """The declarations hold mistakes. The message gives each with its file and line."""

    def __init__(self, mistakes: list[Mistake]) -> None:
        distinct = {(each.origin, each.cause): each for each in mistakes}
        self.mistakes = [distinct[key] for key in sorted(distinct)]
        super().__init__("\n".join(map(str, self.mistakes)))


class Report:
    """Collects mistakes, so that one does not hide the next."""

    def __init__(self) -> None:
        self.mistakes: list[Mistake] = []

    def add(self, origin: Origin, cause: str) -> None:
        self.mistakes.append(Mistake(origin, cause))

    @contextlib.contextmanager
    def catching(self) -> Iterator[None]:
        """Note a mistake and go on."""
        try:
            yield
        except Mistake as mistake:
            self.mistakes.append(mistake)

    def error(self) -> DeclarationError:
        return DeclarationError(self.mistakes)

    def raise_if_any(self) -> None:
        if self.mistakes:
            raise self.error()
