"""Labelled clips.

In: CSV lists, folders and streams of frames. Out: `Clip`s and evenly timed samples. May import `media`.
"""
