"""The code for reverse and forward mode."""
