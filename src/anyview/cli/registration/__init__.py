"""`align`, `warp`, `stack` and `mosaic`."""
