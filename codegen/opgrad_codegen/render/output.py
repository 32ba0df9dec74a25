"""Putting a package in place: whole or not at all, and keeping files that are not ours."""

from __future__ import annotations

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

MANIFEST = "_files.txt"  # lists what the generator wrote


def is_cache(path: Path) -> bool:
    """Whether Python or Numba left this file beside a module."""
    return path.parent.name == "__pycache__"


def is_shared_library(path: Path) -> bool:
    return re.fullmatch(r".+\.(so(\.\d+)*|dylib|dll|pyd)", path.name) is not None


def with_manifest(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {**files, MANIFEST: "".join(f"{name}\n" for name in sorted(files)).encode()}


def is_current(target: Path, files: Mapping[str, bytes]) -> bool:
    return all(
        (target / name).is_file() and (target / name).read_bytes() == content
        for name, content in files.items()
    )


def replace_package(target: Path, files: Mapping[str, bytes]) -> None:
    """Build beside `target`, then rename. A run that is killed is tidied up by the next."""
    from filelock import FileLock

    target.parent.mkdir(parents=True, exist_ok=True)
    fresh, old = (target.with_name(f".{target.name}.{age}") for age in ("new", "old"))
    with FileLock(target.with_name(".lock")):
        if old.exists() and not target.exists():
            old.rename(target)
        for leftover in (fresh, old):
            shutil.rmtree(leftover, ignore_errors=True)
        if is_current(target, files):
            return
        foreign = _foreign_files(target, files)
        try:
            for name, content in files.items():
                (fresh / name).parent.mkdir(parents=True, exist_ok=True)
                (fresh / name).write_bytes(content)
            for name in foreign:
                (fresh / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(target / name, fresh / name, follow_symlinks=False)
            if target.exists():
                target.rename(old)
            fresh.rename(target)
        finally:
            shutil.rmtree(fresh, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)


def _foreign_files(target: Path, files: Mapping[str, bytes]) -> list[str]:
    manifest = target / MANIFEST
    ours = {MANIFEST, *manifest.read_text("utf-8").splitlines()} if manifest.is_file() else set()
    paths = [path for path in target.rglob("*") if path.is_symlink() or not path.is_dir()]
    names = [path.relative_to(target).as_posix() for path in paths if not is_cache(path)]
    foreign = [name for name in names if name not in ours]
    if in_the_way := sorted(set(foreign).intersection(files)):
        raise FileExistsError(f"{target / in_the_way[0]} was not generated; move it away")
    return foreign
