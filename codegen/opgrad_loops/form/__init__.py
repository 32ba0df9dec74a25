"""The typed form that every pass reads and writes."""
