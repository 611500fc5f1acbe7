"""Two pictures: features -> tentative -> refine -> geometry, run by `search.py`; and `dense`.

In: pictures. Out: verified matches. May import `nn`, `media` and `weights`.
"""
