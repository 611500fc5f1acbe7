"""`match`, `dense` and `demo`."""
