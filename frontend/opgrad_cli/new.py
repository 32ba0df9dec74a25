"""`opgrad new`."""

from __future__ import annotations

import importlib.util
import keyword
import re
import string
import sys
from pathlib import Path

from opgrad_cli import schema
from opgrad_codegen.generate import generate
from opgrad_codegen.parse.json_schema import SCHEMAS


def run(folder: Path) -> int:
    package = re.sub(r"\W+", "_", folder.resolve().name.lower(), flags=re.ASCII).strip("_")
    if not package.isidentifier() or keyword.iskeyword(package) or _is_taken(package):
        package = f"ops_{package}".rstrip("_")
    files = {f".schemas/{file}.json": schema.text_of(file) for file in SCHEMAS}
    for template in Path(__file__).with_name("starter").glob("*.in"):
        name = template.stem.replace("dot-", ".")
        files[name] = string.Template(template.read_text("utf-8")).safe_substitute(package=package)
    if existing := sorted(name for name in files if (folder / name).exists()):
        print(f"{folder} already has {', '.join(existing)}; nothing was written", file=sys.stderr)
        return 1
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    generate(folder)
    print(f"Made the library {package} in {folder}. Edit its two YAML files, then run there:")
    print("  opgrad check\n  pip install .")
    print(f"Users import {package}, {package}.torch or {package}.jax.")
    return 0


def _is_taken(package: str) -> bool:
    spec = importlib.util.find_spec(package)
    return spec is not None and spec.origin is not None
