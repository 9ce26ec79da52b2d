"""The built-in data sets. Each is an entry point and uses only ssbench's public API."""
