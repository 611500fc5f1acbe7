"""The descriptor networks, all behind `protocol.Descriptor`.

In: pictures and points. Out: descriptors and group features. May import `sampling` and `group`.
"""
