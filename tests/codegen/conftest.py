import shutil
import textwrap
from pathlib import Path

import pytest

from opgrad_cli.main import main


@pytest.fixture
def sciops(tmp_path):
    """A folder with a small, whole library."""
    return shutil.copytree(Path(__file__).with_name("sciops"), tmp_path / "sciops")


@pytest.fixture
def library(tmp_path):
    """Writes a library from the text under `ops:` and that of derivatives.yaml."""

    def write(ops, derivatives="", top="", package="mine"):
        folder = tmp_path / package
        folder.mkdir(exist_ok=True)
        text = f"package: {package}\n{top}\nops:\n{textwrap.dedent(ops).strip()}\n"
        (folder / "ops.yaml").write_text(text, "utf-8")
        (folder / "derivatives.yaml").write_text(textwrap.dedent(derivatives).strip(), "utf-8")
        return folder

    return write


@pytest.fixture
def command(capsys):
    """Runs `opgrad`, and gives its status and all that it printed."""

    def run(*words):
        status = main([str(word) for word in words])
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def edit():
    def replace(path, old, new):
        """Replace `old` once, and return the number of its line."""
        text = path.read_text("utf-8")
        path.write_text(text.replace(old, new, 1), "utf-8")
        return text[: text.index(old)].count("\n") + 1

    return replace
