"""The generator: parse YAML, analyse it, render Python. Internal: programs use `opgrad`."""
