"""The tensor, with its views, promotion and creation."""
