"""Random programs, on which all ways of differentiating must agree."""
