"""Formulas as syntax trees, with each name resolved."""
