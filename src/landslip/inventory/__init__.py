"""From probability to landslides: components, outlines, measures, and the files that hold them."""
