"""Quicker forms of operators and formulas, for the cases that allow them."""
