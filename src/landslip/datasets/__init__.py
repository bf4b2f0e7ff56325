"""Labels, raster or vector, and the pairing of images with them."""
