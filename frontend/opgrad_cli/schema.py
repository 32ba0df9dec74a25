"""`opgrad schema`."""

from __future__ import annotations

import json

from opgrad_codegen.parse.json_schema import SCHEMAS


def text_of(file: str) -> str:
    return json.dumps(SCHEMAS[file](), indent=2) + "\n"


def run(file: str) -> int:
    print(text_of(file), end="")
    return 0
