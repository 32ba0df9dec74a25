"""The base of all modules. It lies below `opgrad_ops`, so that generated ones derive from it."""
