"""Rewrites that keep a program's meaning."""
