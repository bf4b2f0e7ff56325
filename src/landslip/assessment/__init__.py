"""The work of `score`, `evaluate` and `inspect`."""
