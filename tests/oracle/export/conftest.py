import importlib
import shutil
from pathlib import Path

import pytest

import opgrad


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    copy = tmp_path_factory.mktemp("export") / "library"
    return shutil.copytree(Path(__file__).with_name("library"), copy)


@pytest.fixture(scope="session")
def own(folder):
    return opgrad.load_ops(folder)


@pytest.fixture
def calls(own):
    """The argument of each run of a kernel since the test began."""
    found = importlib.import_module("exported_ops._source.kernels").calls
    found.clear()
    return found
