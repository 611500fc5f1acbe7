"""Resumable training runs, for descriptors and actions. Needs the train extra.

In: a Lightning module and its batches. Out: checkpoints and validation.json. May import `media` and `output`.
"""
