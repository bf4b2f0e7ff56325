"""Aerial and satellite imagery in, landslide inventory out."""

__version__ = "0.1.0"
