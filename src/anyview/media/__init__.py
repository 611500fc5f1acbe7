"""Images, video and tables. No other package knows their formats.

In: files, PIL images and arrays. Out: upright arrays, and files. May import `output` and `errors`.
"""
