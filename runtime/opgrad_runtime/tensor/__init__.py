"""The tensor, with its views, promotion, creation and printing."""
