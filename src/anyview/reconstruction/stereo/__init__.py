"""Dense multi-view stereo on the CPU, from a finished model to a coloured cloud with normals.

`run` drives the stages. `scene` opens the model and finds its `photos`, and `neighbours` pairs the `views`.
`rectification` and `matching` give the depth that one pair sees, `depth_maps` merges each image's pairs, and
`fusion` keeps what other views confirm. `clouds` holds the files.
"""
