"""TIFF through tifffile, which is imported only when a TIFF is met, since it loads imagecodecs."""
