"""Scoring a model, and the Parquet store that keeps the scores."""
