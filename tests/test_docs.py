"""The manual's code runs, prints what it says, and its links lead somewhere."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FILE = re.compile(r"(?:#|//) (\w+/\S+\.(?:yaml|py|c))\n")  # a block that names the file it is


def blocks(page, language):
    return [code for kind, code in BLOCK.findall(page.read_text("utf-8")) if kind == language]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_a_pages_code_runs(page, tmp_path, monkeypatch):
    for framework in re.findall(r"^import (torch|jax)$", page.read_text("utf-8"), re.MULTILINE):
        pytest.importorskip(framework)
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples" / "scilib", "mylib", ignore=lambda *_: ["generated"])
    for _, code in BLOCK.findall(page.read_text("utf-8")):
        if name := FILE.match(code):
            Path(name[1]).parent.mkdir(exist_ok=True)
            Path(name[1]).write_text(code, "utf-8")
    program = "\n".join(code for code in blocks(page, "python") if not FILE.match(code))
    Path("manual.py").write_text(program, "utf-8")
    done = subprocess.run(
        [sys.executable, "manual.py"], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    for promised in re.findall(r"^print\(.*\)  # (tensor\(.*\))$", program, re.MULTILINE):
        assert promised in done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
