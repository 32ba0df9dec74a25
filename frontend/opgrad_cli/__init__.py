"""The `opgrad` command."""
