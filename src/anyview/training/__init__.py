"""Training, scoring and exporting descriptors.

In: a folder of photos. Out: a model file. May import `matching`, `runs` and all below them.
"""
