"""The base of all modules. It lives here so that generated modules can derive from it."""
