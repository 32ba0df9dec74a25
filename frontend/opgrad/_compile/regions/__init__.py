"""Calls that hold graphs of their own: loops, branches and compiled functions."""
