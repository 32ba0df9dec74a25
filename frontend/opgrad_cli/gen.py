"""`opgrad gen`."""

from __future__ import annotations

import gc
import sys
from pathlib import Path

from opgrad_codegen.generate import generate


def run(folder: Path, check: bool) -> int:
    gc.disable()  # nearly all that it makes lives to the end, so collecting only takes time
    try:
        package, stale = generate(folder, write=not check)
    finally:
        gc.enable()
    if stale and check:
        print(f"{package} is stale; run `opgrad gen`", file=sys.stderr)
        return 1
    print(f"{'Generated' if stale else 'Up to date:'} {package}")
    return 0
