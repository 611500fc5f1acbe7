"""Dense multi-view stereo on the CPU, from a finished model to a coloured cloud with normals.

`run` drives the stages. `scene` opens the model and finds its `photos`, and `neighbours` pairs the `views`.
`sweep` gives rough depth, `rectification` and `matching` the fine depth that one pair sees, and `depth_maps`
merges them. `fusion` keeps what other views confirm. `clouds` holds the files.
"""
