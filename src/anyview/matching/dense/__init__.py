"""Dense matching: a correspondence and a confidence for every pixel.

`anchors` finds subpixel matches all over the overlap, `interpolate` carries them to the pixels between, and
`flow` corrects that by optical flow and rates it. The package may import the rest of `matching`.
"""
