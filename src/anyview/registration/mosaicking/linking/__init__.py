"""Which images of a mosaic overlap, and at which points: by correlation first, and else by keypoints."""
