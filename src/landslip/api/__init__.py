"""The operations. Each takes paths and options, and returns what its command prints as JSON."""
