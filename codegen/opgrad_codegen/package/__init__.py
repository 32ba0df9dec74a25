"""Everything that is generated, by operator and by topic."""
