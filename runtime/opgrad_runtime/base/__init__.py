"""What every layer shares: dtypes, backends, state, signatures and the graph."""
