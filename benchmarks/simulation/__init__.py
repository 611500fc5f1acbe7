"""Pairs of images with a known answer, made from a folder of photos: for fitting and checking the verdict."""
