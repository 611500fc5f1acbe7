"""Keeping hold of each person, and of their number, from frame to frame."""
