"""The built-in methods. Each is an entry point and uses only ssbench's public API."""
