"""Two images: features -> tentative -> refine -> geometry, run by `search.py`; and `dense`.

In: images. Out: verified matches. May import `nn`, `media` and `weights`.
"""
