"""The work done so far, in memory or in a folder.

In: features and links, under keys that hash their input, the weights and the settings. Out: the same.
"""
