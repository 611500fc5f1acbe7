"""Many photos: pair choice, the store, hloc and COLMAP. Needs the collections extra."""
