"""From a package's plan to the text of its files. Templates only arrange what is decided."""

from __future__ import annotations

import functools
import re
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from jinja2.bccache import Bucket

from opgrad_codegen.internals import internals_version
from opgrad_codegen.package.modules import SUBMODULE
from opgrad_codegen.package.plan import PackagePlan, TopicPlan
from opgrad_codegen.parse.diagnostics import DeclarationError, Mistake, Origin
from opgrad_codegen.parse.model import SOURCE_FOLDER
from opgrad_codegen.render.layout import WIDTH, laid_out
from opgrad_codegen.render.output import is_cache, is_shared_library
from opgrad_codegen.resolve.builtin import INDEX, index_of
from opgrad_codegen.resolve.names import HIDDEN_BUILTINS, RUNTIME_NAMES
from opgrad_codegen.resolve.syntax import literal, targets, tuple_of
from opgrad_codegen.specialise.formulas import ARITIES, plan_formulas
from opgrad_loops import cache

_ORIGIN = re.compile(r"^ *# (\S.*?\.yaml):(\d+)", re.MULTILINE)
# Every topic imports all of these, which costs microseconds, so no template need say what it uses.
_BUILTINS = [f"{name} as _{name}" for name in HIDDEN_BUILTINS]
_SUPPORT = [
    name if alias == name else f"{name} as {alias}" for alias, name in sorted(RUNTIME_NAMES.items())
]
_OPTIONS: dict[str, Any] = {
    "undefined": jinja2.StrictUndefined,
    "trim_blocks": True,
    "lstrip_blocks": True,
    "keep_trailing_newline": True,
    "optimized": False,  # folding constants takes longer than it saves
}


def _listed(items: Sequence[str], before: str, after: str, indent: int = 0) -> str:
    """The items between `before` and `after`: on one line if they fit, and else one to a line."""
    line = f"{before}{', '.join(items)}{after}"
    if indent + len(line) <= WIDTH:
        return line
    margin = " " * indent
    return "".join([before, *(f"\n{margin}    {item}," for item in items), f"\n{margin}{after}"])


class _CompiledTemplates(jinja2.BytecodeCache):
    """Kept on disk, as compiling the templates takes longer than generating a small library."""

    def _name(self, bucket: Bucket) -> str:
        return cache.digest(bucket.key, bucket.checksum, jinja2.__version__, sys.version, _OPTIONS)

    def load_bytecode(self, bucket: Bucket) -> None:
        if content := cache.read(self._name(bucket)):
            bucket.bytecode_from_string(content)

    def dump_bytecode(self, bucket: Bucket) -> None:
        cache.write(self._name(bucket), bucket.bytecode_to_string())


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        bytecode_cache=_CompiledTemplates(),
        **_OPTIONS,
    )
    # Plans are records, so the slower lookup that falls back on items is not needed.
    vars(environment)["getattr"] = getattr
    environment.filters.update(literal=literal, listed=_listed)
    environment.filters.update(targets=targets, tuple_of=tuple_of)
    return environment


def _render(template: str, **values: object) -> str:
    text = _environment().get_template(f"{template}.jinja").render(**values)
    return text.strip("\n") + "\n"


def render_package(plan: PackagePlan) -> dict[str, bytes]:
    """Every file of the package, by its path inside it."""
    package = plan.table.library.package
    files = {f"_topics/{each.topic.name}.py": _topic(package, each) for each in plan.topics}
    deferred = not plan.table.uses  # the built-in topics are many, so they load on first use
    files["_topics/__init__.py"] = _render("topics.py", topics=plan.topics, deferred=deferred)
    files["_methods.py"] = _render("methods.py", methods=plan.methods, deferred=deferred)
    files["_methods.pyi"] = _render("methods.pyi", methods=plan.methods, results=plan.results)
    for namespace, symbols in plan.namespaces.items():
        children = [each.rpartition(".") for each in plan.namespaces if each]
        for kind in ("py", "pyi"):
            files["/".join([*filter(None, namespace.split(".")), f"__init__.{kind}"])] = _render(
                f"namespace.{kind}",
                package=package,
                namespace=namespace,
                symbols=symbols,
                signatures=plan.signatures,
                children=sorted(child for parent, _, child in children if parent == namespace),
                deferred=deferred,
            )
    if plan.modules:
        files[f"{SUBMODULE}.py"] = _render("modules.py", package=package, modules=plan.modules)
    files["py.typed"] = ""
    if not plan.table.uses:  # the built-in package ships with its runtime
        files[INDEX] = index_of(plan.table)
        formulas = plan_formulas(plan.table)
        files["_formulas.py"] = laid_out(_render("formulas.py", plan=formulas))
        files[ARITIES] = formulas.arities
        return {path: text.encode() for path, text in files.items()}
    for topic in plan.topics:
        _check_syntax(plan, topic, files[f"_topics/{topic.topic.name}.py"])
    taken = {*plan.namespaces, *plan.namespaces.get("", ())}
    for framework in sorted({"torch", "jax"} - taken):
        for kind in ("py", "pyi"):
            text = _render(f"exported.{kind}", package=package, framework=framework)
            files[f"{framework}.{kind}"] = text
    files["_exports.py"] = files["__init__.py"]
    files["__init__.py"] = _render("entry.py", package=package, internals=internals_version())
    return {path: text.encode() for path, text in files.items()} | _sources(plan)


def _sources(plan: PackagePlan) -> dict[str, bytes]:
    """All that it takes to generate the package again."""
    folder = plan.table.library.folder
    paths = {name: folder / name for each in plan.topics for name in each.topic.files}
    for source in plan.local_modules.values():
        inside = sorted(source.rglob("*")) if source.is_dir() else [source]
        inside += filter(is_shared_library, sorted(source.parent.iterdir()))
        kept = [file for file in inside if file.is_file() and not is_cache(file)]
        paths |= {file.relative_to(source.parent).as_posix(): file for file in kept}
    sources = {"__init__.py": b""} | {name: path.read_bytes() for name, path in paths.items()}
    return {f"{SOURCE_FOLDER}/{name}": content for name, content in sources.items()}


def _check_syntax(plan: PackagePlan, topic: TopicPlan, text: str) -> None:
    """Some mistakes, such as `break` outside a loop, parse but do not compile."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, topic.topic.name, "exec", dont_inherit=True)
    except SyntaxError as error:
        above = "\n".join(text.split("\n")[: error.lineno])
        file, line = [(topic.topic.files[0], "1"), *_ORIGIN.findall(above)][-1]
        origin = Origin(plan.table.library.folder, file, int(line))
        raise DeclarationError([Mistake(origin, f"not valid Python: {error.msg}")]) from None


def _topic(package: str, plan: TopicPlan) -> str:
    body = _render("topic_body.py", plan=plan, package=package)
    return _render("topic.py", plan=plan, body=laid_out(body), builtins=_BUILTINS, runtime=_SUPPORT)
