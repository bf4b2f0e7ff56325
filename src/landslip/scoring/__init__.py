"""How well a result agrees with a reference, by pixel and by landslide."""
