"""The pose of a new image in a finished model."""
