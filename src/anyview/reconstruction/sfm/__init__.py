"""Structure from motion through pycolmap, from one connected group of a view graph to its sparse models.

`solve` runs the stages: `pairs` selects the matches, `cameras` gives the initial intrinsics, `mapper`
registers the images, `tracks` refines the observations, `bundle` and `intrinsics` adjust the model, and
`validation` rejects what cannot be believed.
"""
