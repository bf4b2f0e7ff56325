"""The model file: its card, saving and loading, and conversion to a graph."""
