"""Writing COLMAP's own files through pycolmap, so that a failed write is noticed."""
