"""The action jobs that write files: tracks, predictions, an evaluation's report and the demo.

In: videos and models. Out: tables, overlays and pages. May import `action`, `report` and `output`.
"""
