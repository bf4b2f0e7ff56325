"""The operations. Each takes paths and options, and returns what its command prints as JSON.

Their signatures are also the commands', which must show their help without loading GDAL or
PyTorch. So an operation imports what it needs when it is called.
"""
