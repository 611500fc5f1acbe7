"""Point correspondences between two images, from keypoints or from patterns of stars."""
