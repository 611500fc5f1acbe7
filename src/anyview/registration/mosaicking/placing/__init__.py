"""Where the images of a mosaic lie: by their links, by a stage or a map, or by the grid that they form."""
