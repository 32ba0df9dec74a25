"""Every built-in operator's compiled loops against their NumPy twins. Compiling takes minutes."""

import pytest

from opgrad.testing import operator_tests

pytest.importorskip("llvmlite")

test_operator = operator_tests()
