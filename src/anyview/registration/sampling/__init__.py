"""Reading an image's pixels at other places and scales: grey patches for matching, and warps of all bands."""
