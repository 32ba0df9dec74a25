"""The built-in library as a user's formulas see it: a topic is read when a name first needs it."""

from __future__ import annotations

import importlib.util
import json
import threading
from pathlib import Path, PurePosixPath

from opgrad_codegen.parse.diagnostics import Report
from opgrad_codegen.parse.library import (
    BUILTIN_PACKAGE,
    builtin_folder,
    parse_included,
    parse_library,
)
from opgrad_codegen.resolve.symbols import SymbolTable

INDEX = "_index.json"  # in the built-in package


def index_of(table: SymbolTable) -> str:
    """For the folder of each included topic, the names that it defines."""
    names: dict[str, set[str]] = {topic.name: set() for topic in table.topics}
    for name, symbol in (*table.callables.items(), *table.methods.items()):
        names[symbol.topic.name].add(name)
    for name, declaration in table.special_methods.items():
        names[table.topic_of(declaration).name].add(name)
    index = {
        str(PurePosixPath(topic.files[0]).parent): sorted(names[topic.name])
        for topic in table.topics[1:]
    }
    return json.dumps(index, indent=1) + "\n"


class BuiltinTable(SymbolTable):
    def __init__(self) -> None:
        report = Report()
        super().__init__(parse_library(builtin_folder(), report, with_included=False), report)
        report.raise_if_any()
        index = json.loads(builtin_file(INDEX).read_bytes())
        self._unread = {place: set(names) for place, names in index.items()}
        self._lock = threading.Lock()  # one table serves the whole process

    def load(self, name: str | None = None) -> SymbolTable:
        with self._lock:
            for place, names in list(self._unread.items()):
                if name is None or name in names:
                    self._add_topics(
                        [parse_included(self.library, PurePosixPath(place), self._report)]
                    )
                    del self._unread[place]
        self._report.raise_if_any()
        return self


def builtin_file(name: str) -> Path:
    """A file of the built-in package, which the generator must not import."""
    spec = importlib.util.find_spec(BUILTIN_PACKAGE)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(
            f"{BUILTIN_PACKAGE} is missing; run `opgrad gen` in opgrad's own folder"
        )
    return Path(spec.origin).with_name(name)
