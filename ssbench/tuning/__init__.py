"""Chooses settings on validation data, with the same effort for every method and control."""
