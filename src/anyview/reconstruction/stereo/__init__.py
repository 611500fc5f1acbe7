"""Dense multi-view stereo on the CPU, from a finished model to a coloured cloud with normals.

`run` drives the stages. `scene` opens the model and finds its `photos`, and `neighbours` pairs the `views`.
`depth` makes each image's depth map, and `fusion` keeps what other views confirm. `clouds` holds the file.
"""
