"""Comparing tensors, and testing operators from their declarations."""

from opgrad.testing._close import assert_close
from opgrad.testing._suites import check_ops, operator_tests

__all__ = ["assert_close", "check_ops", "operator_tests"]
