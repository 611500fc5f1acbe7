"""Putting a model on the map, by GPS or control points."""
