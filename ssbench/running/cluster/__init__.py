"""Runs the pool's workers on other machines, which a Dask cluster lends."""
