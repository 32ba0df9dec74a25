"""A folder's ops.yaml and derivatives.yaml, and the pairs that they include."""

from __future__ import annotations

import keyword
import re
from pathlib import Path, PurePosixPath

from opgrad_codegen.parse.declarations import parse_declaration
from opgrad_codegen.parse.derivatives import parse_derivative
from opgrad_codegen.parse.diagnostics import Mistake, Report
from opgrad_codegen.parse.model import FORMAT, Helper, Import, Library, Topic
from opgrad_codegen.parse.nodes import (
    Fields,
    Text,
    YamlNode,
    as_fields,
    as_items,
    as_text,
    as_texts,
    fields_at,
    refuse_unknown,
    text_at,
)
from opgrad_codegen.parse.reader import read_yaml
from opgrad_runtime.operators.operator import BUILTIN_LIBRARY

OPS, DERIVATIVES = "ops.yaml", "derivatives.yaml"
BUILTIN_PACKAGE = "opgrad_ops"
_TOOLS = ("opgrad_cli", "opgrad_codegen", "opgrad_loops", "opgrad_modules", "opgrad_runtime")
_INTERNAL_PACKAGES = (*_TOOLS, BUILTIN_PACKAGE)
_OWN_PACKAGES = ("opgrad", *_TOOLS, "topic")
TOPIC_FIELDS = ("format", "imports", "templates", "helpers", "ops")
ROOT_FIELDS = (*TOPIC_FIELDS, "package", "include", "namespaces", "keyword_aliases")


def builtin_folder() -> Path:
    """An installed copy holds the built-in declarations; in a checkout they are at the root."""
    package = Path(__file__).parents[1]
    return package / "builtin" if (package / "builtin").is_dir() else package.parents[1]


def parse_library(folder: Path, report: Report, *, with_included: bool = True) -> Library:
    root = read_yaml(folder, OPS, report)
    refuse_unknown(root, ROOT_FIELDS, OPS, report)
    package = root.find("package")
    if package is None:
        raise Mistake(root.origin, f"{OPS} needs `package`, the name to import it by")
    package = _identifiers(as_text(package, "`package`"), dotted=False)
    if package in _OWN_PACKAGES:
        raise Mistake(package.origin, f"`{package}` is a name that opgrad uses itself")
    namespaces = tuple(_identifiers(n) for n in as_texts(root.find("namespaces"), "`namespaces`"))
    aliases = _section(root, "keyword_aliases")
    reader = _TopicReader(folder, namespaces, _imports(root), report)
    topics = []
    with report.catching():
        topics.append(reader.read("core", PurePosixPath(), root))
    for pattern in as_texts(root.find("include"), "`include`") if with_included else ():
        with report.catching():
            for place in _included(folder, pattern):
                with report.catching():
                    name = _topic_name(place)
                    if name in [topic.name for topic in topics] or not name.isidentifier():
                        raise Mistake(pattern.origin, f"the folder {place} needs another name")
                    topics.append(reader.read_included(place))
    if package != BUILTIN_PACKAGE:
        _refuse_internals(topics, report)
    return Library(
        folder=folder,
        package=str(package),
        name=BUILTIN_LIBRARY if package == BUILTIN_PACKAGE else str(package),
        namespaces=namespaces,
        keyword_aliases={key: as_text(value, "a keyword") for key, value in aliases.items()},
        topics=tuple(topics),
        unreadable=frozenset(reader.unreadable),
    )


def _refuse_internals(topics: list[Topic], report: Report) -> None:
    """What only the built-in library may use, since it ships with its runtime."""
    for topic in topics:
        for each in topic.imports:
            root, *inside = each.module.split(".")
            if root in _INTERNAL_PACKAGES or (root == "opgrad" and "_" in [p[0] for p in inside]):
                cause = f"`{each.module}` is internal to opgrad, and changes between versions"
                report.add(each.module.origin, cause)
        for declaration in topic.declarations:
            for name, given in (("role", declaration.role), ("lowering", declaration.lowering)):
                if given is not None:
                    report.add(given.origin, f"`{name}` is only for the built-in operators")


def parse_included(library: Library, place: PurePosixPath, report: Report) -> Topic:
    """One of the topics that `parse_library` left out."""
    inherited = list(library.topics[0].imports)
    return _TopicReader(library.folder, library.namespaces, inherited, report).read_included(place)


class _TopicReader:
    def __init__(
        self, folder: Path, namespaces: tuple[str, ...], imports: list[Import], report: Report
    ) -> None:
        self.folder, self.report = folder, report
        self.namespaces, self.imports = namespaces, imports
        self.unreadable: set[str] = set()

    def read_included(self, place: PurePosixPath) -> Topic:
        fields = read_yaml(self.folder, str(place / OPS), self.report)
        refuse_unknown(fields, TOPIC_FIELDS, f"an included {OPS}", self.report)
        return self.read(_topic_name(place), place, fields)

    def read(self, name: str, place: PurePosixPath, fields: Fields) -> Topic:
        version = fields.find("format")
        if version is not None and version != str(FORMAT):
            raise Mistake(version.origin, f"this opgrad reads format {FORMAT}, not `{version}`")
        files = [str(place / OPS)]
        entries = fields_at(fields.origin)
        if (self.folder / place / DERIVATIVES).exists():
            files.append(str(place / DERIVATIVES))
            entries = read_yaml(self.folder, files[1], self.report)
        declarations, helpers, derivatives = [], [], {}
        for item in as_items(fields.find("ops")):
            with self.report.catching():
                entry = as_fields(item, "each of `ops`")
                written = str(entry.find("op")).partition("(")[0].strip()
                self.unreadable.add(written)
                declarations.append(parse_declaration(entry, self.namespaces, self.report))
                self.unreadable.discard(written)
        for key, value in (*_section(fields, "helpers").items(), *entries.items()):
            with self.report.catching():
                if "(" in key or key not in entries:
                    helpers.append(_helper(key, value))
                else:
                    self.unreadable.add(f"derivative of {key}")
                    derivatives[key] = parse_derivative(key, value, self.report)
                    self.unreadable.discard(f"derivative of {key}")
        imports = tuple(dict.fromkeys((*self.imports, *_imports(fields))))
        return Topic(name, tuple(files), imports, tuple(declarations), tuple(helpers), derivatives)


def _topic_name(place: PurePosixPath) -> str:
    return re.sub(r"\W", "_", place.name, flags=re.ASCII)


def _section(fields: Fields, key: str) -> Fields:
    value = fields.find(key)
    return fields_at(fields.origin) if value is None else as_fields(value, f"`{key}`")


def _identifiers(text: Text, dotted: bool = True) -> Text:
    for part in text.split(".") if dotted else [text]:
        if not part.isidentifier() or keyword.iskeyword(part):
            raise Mistake(text.origin, f"`{text}` is not a name that Python can import")
    return text


def _imports(fields: Fields) -> list[Import]:
    found = []
    for text in as_texts(fields.find("imports"), "`imports`"):
        module, _, alias = text.partition(" as ")
        if alias:
            _identifiers(text_at(text.origin, alias.strip()), dotted=False)
        found.append(
            Import(_identifiers(text_at(text.origin, module.strip())), alias.strip() or None)
        )
    return found


def _included(folder: Path, pattern: Text) -> list[PurePosixPath]:
    path = PurePosixPath(pattern)
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise Mistake(pattern.origin, "an included folder must lie inside the library's own")
    places = sorted(
        file.parent.relative_to(folder).as_posix() for file in folder.glob(f"{path}/{OPS}")
    )
    if not places:
        raise Mistake(pattern.origin, f"`{pattern}` matches no folder that holds an {OPS}")
    return [PurePosixPath(place) for place in places]


def _helper(key: Text, value: YamlNode) -> Helper:
    name, opening, rest = key.partition("(")
    if not (name.strip().isidentifier() and opening and rest.endswith(")")):
        raise Mistake(key.origin, "a helper's key reads `name(first, second)`")
    if isinstance(value, Fields):
        raise Mistake(key.origin, f"brackets make this a helper; a derivative's key is `{name}`")
    return Helper(name.strip(), text_at(key.origin, rest[:-1]), as_text(value, "a helper"))
