"""The trial of the published camera layer, on figures whose depth and camera are known."""
