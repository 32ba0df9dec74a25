"""Every built-in operator, against what its declaration promises. See docs/testing.md."""

from opgrad.testing import operator_tests

test_operator = operator_tests(compiled=False)  # tests/slow compiles them
