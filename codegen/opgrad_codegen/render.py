"""From a package's plan to the text of its files. Templates only arrange what is decided."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from pathlib import Path

import jinja2

from opgrad_codegen.analyse.package import PackagePlan, TopicPlan
from opgrad_codegen.analyse.syntax import literal
from opgrad_runtime import support

WIDTH = 100
_IDENTIFIER = re.compile(r"(?<![\w.])[^\W\d]\w*")
_NOT_CODE = re.compile(r'^ *#.*$|^ *"""(?s:.*?)"""$', re.MULTILINE)


def _listed(items: Sequence[str], before: str, after: str, indent: int = 0) -> str:
    """The items between `before` and `after`: on one line if they fit, and else one to a line."""
    line = f"{before}{', '.join(items)}{after}"
    if indent + len(line) <= WIDTH:
        return line
    margin = " " * indent
    return "".join([before, *(f"\n{margin}    {item}," for item in items), f"\n{margin}{after}"])


def _unshadowed(definition: str) -> str:
    """In the class of methods, `bool`, `int` and `float` are methods, so types go by other names."""
    return re.sub(r"(?<!def )\b(bool|int|float)\b(?![\"'])", r"_\1", definition)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(literal=literal, listed=_listed, unshadowed=_unshadowed)
    return environment


def _render(template: str, **values: object) -> str:
    text = _environment().get_template(f"{template}.jinja").render(**values)
    return text.strip("\n") + "\n"


def render_package(plan: PackagePlan) -> dict[str, bytes]:
    """Every file of the package, by its path inside it."""
    package = plan.table.library.package
    files = {f"_topics/{each.topic.name}.py": _topic(package, each) for each in plan.topics}
    files["_topics/__init__.py"] = _render("topics.py", topics=plan.topics)
    used = sorted({method.target.partition(".")[0] for method in plan.methods})
    files["_methods.py"] = _render("methods.py", methods=plan.methods, topics=used)
    files["_methods.pyi"] = _render("methods.pyi", methods=plan.methods)
    for namespace, symbols in plan.namespaces.items():
        children = [each.rpartition(".") for each in plan.namespaces if each]
        files["/".join([*filter(None, namespace.split(".")), "__init__.py"])] = _render(
            "namespace.py",
            package=package,
            namespace=namespace,
            symbols=symbols,
            children=sorted(child for parent, _, child in children if parent == namespace),
        )
    files["py.typed"] = ""
    contents = {path: text.encode() for path, text in files.items()}
    for name, source in plan.local_modules.items():
        contents["_modules/__init__.py"] = b""
        for file in sorted(source.rglob("*.py")) if source.is_dir() else [source]:
            inside = (
                f"{name}/{file.relative_to(source).as_posix()}" if source.is_dir() else file.name
            )
            contents[f"_modules/{inside}"] = file.read_bytes()
    return contents


def _topic(package: str, plan: TopicPlan) -> str:
    body = _render("topic_body.py", plan=plan, package=package)
    used = set(_IDENTIFIER.findall(_NOT_CODE.sub("", body)))
    imports = [line for name, line in plan.imports.items() if name in used]
    used.update(_IDENTIFIER.findall(" ".join(imports)))
    runtime = sorted(used.intersection(support.__all__))
    return _render("topic.py", plan=plan, body=body, used=used, imports=imports, runtime=runtime)
