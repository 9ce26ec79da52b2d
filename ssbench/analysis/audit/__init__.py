"""Looks in a data set for what would make its scores mislead."""
