"""Which Python state a traced call depends on, and the guards that check it at later calls.

`watcher` sees each line before it first runs, `bytecode` says which names that line uses, `reach`
follows those names from the function and its arguments, and `guards` turns the values into code.
"""
