"""From a scene to its landslide probability: windows, engines, blocks and their fusion."""
