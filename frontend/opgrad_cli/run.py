"""`opgrad run`: Python, with `import torch` meaning opgrad."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

# It holds a package called `torch`. PYTHONPATH takes it to every process that the program starts.
_FOLDER = Path(__file__).with_name("run_path")


def run(words: list[str]) -> int:
    path = os.pathsep.join(filter(None, [str(_FOLDER), os.environ.get("PYTHONPATH")]))
    command, environment = [sys.executable, *words], os.environ | {"PYTHONPATH": path}
    if sys.platform == "win32":  # where `exec` does not wait for the program
        return subprocess.call(command, env=environment)
    os.execve(sys.executable, command, environment)
